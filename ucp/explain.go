package ucp

import (
	"strings"

	"github.com/ucxgo/ucxgo/ucp/internal/proto"
	"github.com/ucxgo/ucxgo/uct"
)

// Plan says how an operation would travel. Its texts are for people.
type Plan struct {
	Protocol string   // empty if there is no path
	Lanes    []string // as transport/device
	Emulated bool     // the target's software would have to run
	// RuledOut says why each other transport and protocol is not used.
	RuledOut []string
}

// String is a line such as "zero-copy over rc_mlx5/mlx5_0:1".
func (p Plan) String() string {
	text := p.Protocol + " over " + strings.Join(p.Lanes, "+")
	switch {
	case p.Protocol == "":
		return "no path"
	case p.Emulated:
		return text + " (emulated)"
	}
	return text
}

// Explain says how op would travel now, with local as its buffer. For an atomic
// only len(local) counts, which is 4 or 8. If the operation would be refused, the
// error is the same as its own; ucs.ErrNoZeroCopy still comes with RuledOut.
func (r *Remote) Explain(op Op, local []byte) (Plan, error) {
	e := r.endpoint
	e.worker.mu.Lock()
	defer e.worker.mu.Unlock()
	plan, err := r.explain(op, local)
	if err != nil {
		err = e.describe(op.String(), err)
	}
	return plan, err
}

func (r *Remote) explain(op Op, buf []byte) (Plan, error) {
	var (
		choice *proto.Choice
		q      proto.Query
		err    = r.endpoint.usable()
	)
	if err != nil {
		return Plan{}, err
	}
	if op == OpPut || op == OpGet {
		if err = r.check(op.needs(), 0, len(buf)); err != nil {
			return Plan{}, err
		}
		var local *Memory
		choice, local, err = r.choose(buf)
		q.Registered = local != nil
	} else {
		a := uct.Atomic{Op: op.atomic(), Size: len(buf)}
		if err = r.checkAtomic(&a); err != nil {
			return Plan{}, err
		}
		choice, err = r.chooseAtomic(&a)
		q = proto.Query{AtomicSize: a.Size, Atomic: a.Op}
	}
	plan := Plan{RuledOut: r.ruledOut(q, len(buf), choice)}
	if choice != nil {
		plan.Protocol, plan.Lanes = choice.Protocol.String(), r.route.Names(choice)
		plan.Emulated = choice.Protocol == proto.Emulated
	}
	return plan, err
}

// ExplainSend says how a tagged message with this payload would travel, while the
// peer has room for it.
func (e *Endpoint) ExplainSend(payload []byte) (Plan, error) {
	e.worker.mu.Lock()
	defer e.worker.mu.Unlock()
	if err := e.usable(); err != nil {
		return Plan{}, e.describe("send", err)
	}
	m, local := e.mailbox(), e.worker.context.memoryOf(payload)
	choice := m.table(local, false).Find(len(payload))
	return Plan{Protocol: choice.Protocol.String(), Lanes: m.route.Names(choice), RuledOut: e.reasons()}, nil
}
