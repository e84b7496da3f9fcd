package rma

import (
	"github.com/ucxgo/ucxgo/ucp/internal/proto"
	"github.com/ucxgo/ucxgo/uct"
)

// Explain says how op would travel now, with local as its buffer.
func (r *Remote) Explain(op Op, local []byte) (proto.Plan, error) {
	ce := r.endpoint.core
	ce.Worker().Lock()
	defer ce.Worker().UnlockUnchanged()
	plan, err := r.explain(op, local)
	if err != nil {
		err = ce.Describe(op.String(), err)
	}
	return plan, err
}

func (r *Remote) explain(op Op, local []byte) (proto.Plan, error) {
	ce := r.endpoint.core
	if err := ce.Usable(); err != nil {
		return proto.Plan{}, err
	}
	var q proto.Query
	var choice *proto.Choice
	if op == OpPut || op == OpGet {
		if err := r.check(op.needs(), 0, len(local)); err != nil {
			return proto.Plan{}, err
		}
		region := ce.Worker().Memory.RegionOf(local)
		q.Registered, choice = region != nil, r.route.transfer(region, len(local))
	} else {
		a := uct.Atomic{Op: op.atomic(), Size: len(local)}
		if err := r.checkAtomic(&a); err != nil {
			return proto.Plan{}, err
		}
		q.AtomicSize, q.Atomic, choice = a.Size, a.Op, r.route.atomics[a.Size/8][a.Op]
		if r.needsHostMemory(choice) {
			return proto.Plan{}, errDeviceAtomic
		}
	}
	ruledOut := r.ruledOut(q, len(local), choice)
	if choice == nil {
		return proto.Plan{RuledOut: ruledOut}, r.noZeroCopy(q, len(local))
	}
	return r.route.Plan(choice, ruledOut), nil
}
