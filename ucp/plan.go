package ucp

import (
	"strings"

	"github.com/ucxgo/ucxgo/ucp/internal/msg"
	"github.com/ucxgo/ucxgo/ucp/internal/rma"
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
	plan, err := r.rma().Explain(rma.Op(op), local)
	return Plan(plan), err
}

// ExplainSend says how a tagged message with this payload would travel, while the
// peer has room for it.
func (e *Endpoint) ExplainSend(payload []byte) (Plan, error) {
	plan, err := msg.Explain(e.core(), payload)
	return Plan(plan), err
}
