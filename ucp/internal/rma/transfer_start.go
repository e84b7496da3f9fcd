package rma

import (
	"context"

	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/uct"
)

// Transfer performs a put or a get.
func (r *Remote) Transfer(ctx context.Context, op Op, offset uint64, local []byte) error {
	if err := ctx.Err(); err != nil {
		return r.endpoint.core.Wrap(op.String(), err)
	}
	if m := r.mappedTransfers.Load(); m != nil && r.copyMapped(m, op, offset, local) {
		return nil
	}
	r.worker.Lock()
	request, err := r.startDirect(op, offset, local, 0, r.worker.Leases.RegionForTransfer(local)), error(nil)
	if request == nil {
		request, err = r.submitTransfer(op, offset, local)
	}
	if err == nil {
		err = request.Consume(ctx)
	}
	r.worker.Unlock()
	return err
}

// StartTransfer starts a Transfer.
func (r *Remote) StartTransfer(op Op, offset uint64, local []byte) (h core.Handle, err error) {
	w := r.worker
	if m := r.mappedTransfers.Load(); m != nil && r.copyMapped(m, op, offset, local) {
		return w.Succeeded(), nil
	}
	w.Lock()
	w.PollIfDue()
	var flags uct.Flags
	if w.InRequestBurst() || w.InTicketBurst() {
		flags = w.HoldBack()
	}
	region := w.Leases.RecentRegion(local)
	if region == nil {
		region = w.Leases.RegionForTransfer(local)
	}
	request := r.startDirect(op, offset, local, flags, region)
	if request == nil {
		request, err = r.submitTransfer(op, offset, local)
	}
	if err == nil {
		h = request.Handle()
		w.SetLastStarted(h)
	}
	w.Unlock()
	return h, err
}

// submitTransfer starts one put or get on the general path, and posts what it can.
func (r *Remote) submitTransfer(op Op, offset uint64, local []byte) (*core.Request, error) {
	t, err := r.newSingleTransfer(op, offset, local)
	if err != nil {
		return nil, r.endpoint.core.Wrap(op.String(), err)
	}
	t.Submit()
	return &t.Request, nil
}

// newSingleTransfer checks one put or get, and chooses its protocol.
func (r *Remote) newSingleTransfer(op Op, offset uint64, local []byte) (*Transfer, error) {
	e := r.endpoint
	if err := e.core.Usable(); err != nil {
		return nil, err
	}
	if err := r.check(op.needs(), offset, len(local)); err != nil {
		return nil, err
	}
	t := e.newTransfer(op)
	r.worker.Leases.TakeContiguous(&t.Lease, local)
	b := &t.current
	b.remote, b.offset, b.length = r, offset, len(local)
	if err := t.choose(b, local); err != nil {
		t.discard()
		return nil, err
	}
	return t, nil
}
