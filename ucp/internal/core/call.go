package core

import (
	"context"
	"errors"

	"github.com/ucxgo/ucxgo/ucp/internal/grace"
	"github.com/ucxgo/ucxgo/ucs"
)

// Call is the non-blocking twin of a call that waits on a socket, or for several requests
// in turn. A goroutine makes the call, and ends with it, at the latest with the worker.
type Call struct {
	Request
	made      *Endpoint
	interrupt context.CancelCauseFunc
}

// StartCall runs call as a request, and giving that up ends call's context. call names and
// counts its own errors. StartCall takes the lock.
func (w *Worker) StartCall(name string, call func(context.Context) (*Endpoint, error)) (Handle, error) {
	w.Lock()
	defer w.Unlock()
	if err := w.Usable(); err != nil {
		return Handle{}, w.Wrap(name, err)
	}
	ctx, cancel := context.WithCancelCause(context.Background())
	c := &Call{interrupt: cancel}
	w.Start(&c.Request, c, name, nil)
	c.Uncounted()
	go func() {
		defer cancel(nil)
		e, err := call(ctx)
		w.Lock()
		defer w.Unlock()
		c.made = e
		c.Complete(err)
	}()
	return c.Handle(), nil
}

// Made implements [EndpointMaker].
func (c *Call) Made() *Endpoint { return c.made }

// GiveUp implements [Operation]. It waits for the call, so that an endpoint which that
// has made after all is not lost.
func (c *Call) GiveUp(ctx context.Context) {
	c.interrupt(grace.Cause(ctx))
	c.worker.poller.wait(context.Background(), &c.Request)
	if errors.Is(c.err, context.Canceled) {
		c.err = &ucs.OpError{Op: c.name, Err: ctx.Err()}
	}
}

// Recycle implements [Operation].
func (*Call) Recycle() {}
