package ucp

import (
	"context"
	"errors"

	"github.com/ucxgo/ucxgo/ucp/internal/grace"
	"github.com/ucxgo/ucxgo/ucs"
)

// The calls that wait on sockets, or on several ops in turn, get their non-blocking
// twins from a goroutine. That ends with the call, at the latest with the worker.

// StartDial starts a [Worker.Dial].
func (w *Worker) StartDial(address string) (Future[*Endpoint], error) {
	return w.startTask("dial", func(ctx context.Context) (*Endpoint, error) { return w.Dial(ctx, address) })
}

// StartAccept starts a [Listener.Accept]. Several that are pending get their
// endpoints in any order.
func (l *Listener) StartAccept() (Future[*Endpoint], error) {
	return l.worker.startTask("accept", l.Accept)
}

// StartShutdown starts an [Endpoint.Shutdown]. New operations are refused from its
// return on.
func (e *Endpoint) StartShutdown() (Request, error) {
	e.worker.mu.Lock()
	e.refuseMore()
	closed := e.worker.closed
	e.worker.unlock()
	if closed { // and the endpoint with it
		return e.worker.finished(0), nil
	}
	future, err := e.worker.startTask("close", func(ctx context.Context) (*Endpoint, error) { return nil, e.Shutdown(ctx) })
	return future.request, err
}

// startTask runs call in a goroutine, as an op. Giving that up ends call's context.
func (w *Worker) startTask(name string, call func(context.Context) (*Endpoint, error)) (Future[*Endpoint], error) {
	w.mu.Lock()
	defer w.unlock()
	if err := w.usable(); err != nil {
		return Future[*Endpoint]{}, w.wrap(name, err)
	}
	o := w.newOp(nil, kindTask, name)
	ctx, cancel := context.WithCancelCause(context.Background())
	o.interrupt = cancel
	go func() {
		defer cancel(nil)
		e, err := call(ctx)
		w.mu.Lock()
		defer w.unlock()
		o.result.endpoint, o.err = e, err
		o.finish()
	}()
	return Future[*Endpoint]{request: o.request()}, nil
}

// cancelTask waits for the call, so that an endpoint which it made after all is not lost.
func (w *Worker) cancelTask(ctx context.Context, o *op) {
	o.interrupt(grace.Cause(ctx))
	w.await(context.Background(), o)
	if errors.Is(o.err, context.Canceled) {
		o.err = &ucs.OpError{Op: o.name, Err: ctx.Err()}
	}
}
