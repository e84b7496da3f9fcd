package ucp

import (
	"context"

	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/rma"
)

// MaxPost is the most that [Remote.PostPut] takes.
const MaxPost = rma.MaxPost

// PostPut starts a put that needs no waiting for, which makes it the cheapest. src is free
// again on return, and may hold up to [MaxPost] bytes.
//
// What can be checked at once is. After that, the next [Endpoint.Flush] or [Worker.Flush]
// completes the put and reports its error, as does [Endpoint.Shutdown]. Until then it may be
// held back, as a send may; see [Endpoint.StartSendTag]. Only [Endpoint.Fence] orders it with
// other operations.
//
// If the transports are far behind, PostPut is a [Remote.Put] instead. Only then does ctx count.
func (r *Remote) PostPut(ctx context.Context, offset uint64, src []byte) error {
	return (*rma.Remote)(r).PostPut(ctx, offset, src)
}

// PostAtomic64 is [Remote.Atomic64] without the old value, and is posted as by [Remote.PostPut].
func (r *Remote) PostAtomic64(ctx context.Context, offset uint64, op Op, operand uint64) error {
	return (*rma.Remote)(r).PostUnary(ctx, 8, offset, rma.Op(op), operand)
}

// PostAtomic32 is [Remote.PostAtomic64] for 4 bytes.
func (r *Remote) PostAtomic32(ctx context.Context, offset uint64, op Op, operand uint32) error {
	return (*rma.Remote)(r).PostUnary(ctx, 4, offset, rma.Op(op), uint64(operand))
}

// Flush is [Endpoint.Flush] for all the worker's endpoints at once. If an endpoint has failed
// with posted operations that no flush had completed, the next call reports that too.
func (w *Worker) Flush(ctx context.Context) error { return w.node.RMA.Flush(ctx) }

// StartFlush starts a [Worker.Flush].
func (w *Worker) StartFlush() (Request, error) {
	return request(w.node.Core.StartCall("flush", func(ctx context.Context) (*core.Endpoint, error) { return nil, w.Flush(ctx) }))
}
