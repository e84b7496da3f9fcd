package ucp

import (
	"context"

	"github.com/ucxgo/ucxgo/ucp/internal/rma"
)

// Put writes src at offset. When it returns nil, the target has accepted the
// bytes and later operations on the endpoint see them. Call [Endpoint.Flush]
// before telling the target by other means.
//
// If ctx ends first, it is given up as in [Request.Wait], which on an adapter can
// cost the endpoint, for all who share it. That holds for gets, atomics and batches too.
func (r *Remote) Put(ctx context.Context, offset uint64, src []byte) error {
	return (*rma.Remote)(r).Transfer(ctx, rma.OpPut, offset, src)
}

// Get fills dst from offset.
func (r *Remote) Get(ctx context.Context, offset uint64, dst []byte) error {
	return (*rma.Remote)(r).Transfer(ctx, rma.OpGet, offset, dst)
}

// StartPut starts a [Remote.Put]. Leave src untouched until the request has been
// waited for. Like a send, it may be held back behind another operation; see
// [Endpoint.StartSendTag].
func (r *Remote) StartPut(offset uint64, src []byte) (req Request, err error) {
	req.handle, err = (*rma.Remote)(r).StartTransfer(rma.OpPut, offset, src)
	return req, err
}

// StartGet starts a [Remote.Get]. Leave dst alone until the request has been
// waited for. It may be held back as a put may.
func (r *Remote) StartGet(offset uint64, dst []byte) (req Request, err error) {
	req.handle, err = (*rma.Remote)(r).StartTransfer(rma.OpGet, offset, dst)
	return req, err
}

// Fence makes puts, gets and atomics that start later wait for those that started earlier.
// Without one, outstanding operations are unordered.
func (e *Endpoint) Fence() { rma.Fence(e.core()) }

// Flush returns when the puts, gets and atomics that started earlier have ended and the
// target's CPU can see their effect. Call it before telling the target by other
// means. It reports the first error of those that were posted, as with [Remote.PostPut].
// The others report their own, and must still be waited for.
func (e *Endpoint) Flush(ctx context.Context) error {
	req, err := e.StartFlush()
	if err != nil {
		return err
	}
	return req.Wait(ctx)
}

// StartFlush starts an [Endpoint.Flush].
func (e *Endpoint) StartFlush() (Request, error) { return request(rma.StartFlush(e.core())) }
