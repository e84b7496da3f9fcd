package ucp

import (
	"context"
	"errors"

	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/msg"
	"github.com/ucxgo/ucxgo/ucp/internal/rma"
	"github.com/ucxgo/ucxgo/ucs"
)

// Request is an operation that was started. Wait for each one exactly once;
// until then its buffers belong to the library.
type Request struct{ handle core.Handle }

func request(h core.Handle, err error) (Request, error) { return Request{h}, err }

// Wait returns the operation's outcome, and uses the request up. If ctx ends
// first, the operation is given up and may be partly applied. Should a device
// not let go of the buffer promptly, its connection is replaced.
func (r Request) Wait(ctx context.Context) error { return r.handle.Wait(ctx) }

// Ready reports whether Wait would return at once. It polls the transports if not, and
// leaves the request to be waited for.
func (r Request) Ready() bool { return r.handle.Ready() }

// Done returns a channel that is closed once Wait would return at once, for a select. It
// leaves the request to be waited for.
func (r Request) Done() <-chan struct{} { return r.handle.Done() }

// WaitAny returns the index of a [Request] or [Future] that is done, which is left to be waited
// for. If ctx ends first, it gives none of them up. It takes 1 to 65,535 of them, and one that
// has been waited for counts as done.
func WaitAny[R interface{ Done() <-chan struct{} }](ctx context.Context, requests ...R) (int, error) {
	return core.WaitAny(ctx, requests)
}

// Future is a [Request] that has a result.
type Future[T any] struct {
	handle core.Handle
	early  T // the result, if the operation has succeeded at its start
}

func future[T any](h core.Handle, err error) (Future[T], error) { return Future[T]{handle: h}, err }

// Wait is [Request.Wait]. With an error the value is zero, unless that is ucs.ErrTruncated.
func (f Future[T]) Wait(ctx context.Context) (value T, err error) {
	if redeemed := f.handle.Redeem(); redeemed {
		return f.early, nil
	}
	op, err := f.handle.Claim(ctx)
	if op == nil {
		value = f.early
	} else {
		if info, isTag := any(&value).(*TagInfo); isTag { // the commonest, without a call
			*info = TagInfo(op.(*msg.Receive).Info())
		} else {
			value = resultOf[T](op)
		}
		f.handle.ReleaseAndUnlock()
	}
	if err != nil && !errors.Is(err, ucs.ErrTruncated) {
		var zero T
		return zero, err
	}
	return value, err
}

// Ready is [Request.Ready].
func (f Future[T]) Ready() bool { return f.handle.Ready() }

// Done is [Request.Done].
func (f Future[T]) Done() <-chan struct{} { return f.handle.Done() }

// resultOf returns the result of an operation that was started for a Future[T], unless T is TagInfo.
func resultOf[T any](op core.Operation) (value T) {
	switch v := any(&value).(type) {
	case *uint64:
		*v = op.(*rma.Atomic).Result()
	case *uint32:
		*v = uint32(op.(*rma.Atomic).Result())
	case **Remote:
		*v = (*Remote)(op.(*rma.Import).Result)
	case *Message:
		*v = messageOf(op.(*msg.Receive).Result())
	case **Endpoint:
		*v = (*Endpoint)(op.(core.EndpointMaker).Made())
	}
	return value
}
