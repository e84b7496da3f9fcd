package rma

import (
	"context"

	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/uct"
)

// Put writes src at offset.
func (r *Remote) Put(ctx context.Context, offset uint64, src []byte) error {
	m := r.mapped(uct.RemoteWrite, offset, len(src))
	if m != nil && ctx.Err() == nil && r.copyMapped(m, m.Data[offset:][:len(src)], src, src) {
		return nil
	}
	return r.transfer(ctx, OpPut, offset, src)
}

// Get fills dst from offset.
func (r *Remote) Get(ctx context.Context, offset uint64, dst []byte) error {
	m := r.mapped(uct.RemoteRead, offset, len(dst))
	if m != nil && ctx.Err() == nil && r.copyMapped(m, dst, m.Data[offset:][:len(dst)], dst) {
		return nil
	}
	return r.transfer(ctx, OpGet, offset, dst)
}

// StartPut starts a Put.
func (r *Remote) StartPut(offset uint64, src []byte) (core.Handle, error) {
	m := r.mapped(uct.RemoteWrite, offset, len(src))
	if m != nil && r.copyMapped(m, m.Data[offset:][:len(src)], src, src) {
		return r.worker.Succeeded(), nil
	}
	return r.startTransfer(OpPut, offset, src)
}

// StartGet starts a Get.
func (r *Remote) StartGet(offset uint64, dst []byte) (core.Handle, error) {
	m := r.mapped(uct.RemoteRead, offset, len(dst))
	if m != nil && r.copyMapped(m, dst, m.Data[offset:][:len(dst)], dst) {
		return r.worker.Succeeded(), nil
	}
	return r.startTransfer(OpGet, offset, dst)
}

func (r *Remote) transfer(ctx context.Context, op Op, offset uint64, local []byte) error {
	ce := r.endpoint.core
	if err := ctx.Err(); err != nil {
		return ce.Wrap(op.String(), err)
	}
	r.worker.Lock()
	request, err := r.startDirect(op, offset, local, 0), error(nil)
	if request == nil {
		request, err = r.submitTransfer(op, offset, local)
	}
	if err == nil {
		err = request.Consume(ctx)
	}
	r.worker.Unlock()
	return err
}

func (r *Remote) startTransfer(op Op, offset uint64, local []byte) (h core.Handle, err error) {
	w := r.worker
	w.Lock()
	w.PollIfDue()
	request := r.startDirect(op, offset, local, w.BurstFlags())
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
