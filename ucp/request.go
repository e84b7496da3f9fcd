package ucp

import (
	"context"
	"errors"
	"fmt"

	"github.com/ucxgo/ucxgo/ucs"
)

// Request is an operation that was started. Wait for each one exactly once;
// until then its buffers belong to the library.
type Request struct {
	worker *Worker
	id     uint64 // of an op, or a ticket
}

// Future is a [Request] that has a result.
type Future[T any] struct {
	request Request
	early   T // the result, if the request is a ticket
}

// result holds whichever of these an operation yields.
type result struct {
	word     uint64
	endpoint *Endpoint
	remote   *Remote
	message  Message
}

// pick returns the part of r that has type T.
func pick[T any](r *result) (value T) {
	switch v := any(&value).(type) {
	case *uint64:
		*v = r.word
	case *uint32:
		*v = uint32(r.word)
	case **Endpoint:
		*v = r.endpoint
	case **Remote:
		*v = r.remote
	case *Message:
		*v = r.message
	case *TagInfo:
		*v = TagInfo{Tag: r.message.Tag, Length: r.message.Length}
	}
	return value
}

var errStale = &ucs.OpError{
	Op:  "wait",
	Err: fmt.Errorf("%w: the request was never started, or has been waited for", ucs.ErrInvalid),
}

// Wait returns the operation's outcome, and uses the request up. If ctx ends
// first, the operation is given up and may be partly applied. Should a device
// not let go of the buffer promptly, that fails the endpoint.
func (r Request) Wait(ctx context.Context) error {
	if r.redeem() {
		return nil
	}
	_, err := r.wait(ctx)
	return err
}

// Ready reports whether Wait would return at once. It polls the transports if not, and
// leaves the request to be waited for.
func (r Request) Ready() bool {
	w := r.worker
	if w == nil || r.id&ticketBit != 0 {
		return true
	}
	w.mu.Lock()
	defer w.unlock()
	if o := w.ops.find(r.id); o != nil && !o.done {
		w.progress()
		return o.done
	}
	return true
}

// Wait is [Request.Wait]. With an error the value is zero, unless that is ucs.ErrTruncated.
func (f Future[T]) Wait(ctx context.Context) (value T, err error) {
	if f.request.redeem() {
		return f.early, nil
	}
	return f.wait(ctx)
}

func (f Future[T]) wait(ctx context.Context) (value T, err error) {
	res, err := f.request.wait(ctx)
	switch {
	case err == nil && f.request.id&ticketBit != 0:
		value = f.early
	case err == nil || errors.Is(err, ucs.ErrTruncated):
		value = pick[T](&res)
	}
	return value, err
}

// Ready is [Request.Ready].
func (f Future[T]) Ready() bool { return f.request.Ready() }

// redeem is all of Wait for a ticket, while no send is held back.
func (r Request) redeem() bool {
	return r.id&ticketBit != 0 && r.worker.gathered.Load() == 0 && r.worker.tickets.redeem(r.id)
}

func (r Request) wait(ctx context.Context) (result, error) {
	w := r.worker
	if w == nil {
		return result{}, errStale
	}
	if w.gathered.Load() != 0 {
		w.endBurst()
	}
	if r.id&ticketBit != 0 {
		if !w.tickets.redeem(r.id) {
			return result{}, errStale
		}
		return result{}, nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	o := w.ops.find(r.id)
	if o == nil || o.claimed {
		return result{}, errStale
	}
	return w.consume(ctx, o)
}

// consume waits for o, and lets go of it.
func (w *Worker) consume(ctx context.Context, o *op) (result, error) {
	o.claimed = true
	if w.await(ctx, o); !o.done {
		w.cancel(ctx, o)
	}
	res, err := o.result, o.err
	switch {
	case err == nil || o.kind == kindTask: // whose call has named and counted it
	case o.uncounted:
		err = o.endpoint.describe(o.name, err)
	case o.endpoint != nil:
		err = o.endpoint.wrap(o.name, err)
	default:
		err = w.wrap(o.name, err)
	}
	o.consumed = true
	o.recycle()
	return res, err
}

// endBurst sends what was held back.
func (w *Worker) endBurst() {
	w.mu.Lock()
	defer w.unlock()
	if w.gathered.Load() != 0 {
		w.progress()
	}
}
