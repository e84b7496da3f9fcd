package ucp

import (
	"context"
	"errors"
	"fmt"

	"github.com/ucxgo/ucxgo/ucp/internal/grace"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
)

// Shutdown refuses new operations, delivers the messages and RMA that were
// started, and closes the endpoint with its imports, pending ones included.
// If ctx ends first, what is left fails.
func (e *Endpoint) Shutdown(ctx context.Context) error { return e.worker.shutdown(ctx, e) }

// Close is Shutdown bounded by the peer timeout. That the peer has gone meanwhile is
// no error of Close; the requests that it affects say so. An endpoint that has failed
// has freed what it held, and needs no Close.
func (e *Endpoint) Close() error { return e.worker.closeEndpoints(e) }

func (w *Worker) closeEndpoints(endpoints ...*Endpoint) error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	defer w.context.clock.AfterFunc(w.context.peerTimeout, cancel).Stop()
	if err := w.shutdown(ctx, endpoints...); errors.Is(err, context.Canceled) {
		return &ucs.OpError{Op: "close", Err: fmt.Errorf("%w: operations were still pending after %v (%s)",
			ucs.ErrTimeout, w.context.peerTimeout, peerTimeoutKey.Name())}
	}
	return nil
}

func (w *Worker) shutdown(ctx context.Context, endpoints ...*Endpoint) error {
	w.mu.Lock()
	defer w.unlock()
	for _, e := range endpoints {
		e.refuseMore()
		if e.wiring != nil && (e.paired == nil || !e.owes()) {
			e.fail(ucs.ErrClosed)
		}
		if e.delay > 0 && e.err == nil { // or the goodbye would overtake the answers held back
			e.sendReplies()
		}
	}
	err := w.flushAll(ctx, endpoints, (*Endpoint).owes)
	for _, e := range endpoints {
		e.parting = e.parting || e.err == nil
	}

	// Without the goodbye the peer learns later, or sees a failure in place of a close.
	w.context.graces.Wait(ctx, grace.Goodbye, func(grace context.Context) {
		_ = w.flushAll(grace, endpoints, (*Endpoint).sayGoodbye) // best effort
	})
	w.context.graces.Wait(ctx, grace.HangUp, func(grace context.Context) { w.hangUp(grace, endpoints) })
	for _, e := range endpoints {
		e.fail(ucs.ErrClosed)
	}
	return err
}

func (e *Endpoint) refuseMore() {
	e.closing = true
	e.slow.Store(true)
}

// owes reports whether closing now would lose something that a caller started.
func (e *Endpoint) owes() bool {
	for _, o := range e.started.items() {
		if !o.done {
			return true
		}
	}
	return e.unseen != 0 || e.exchanging()
}

func (e *Endpoint) sayGoodbye() bool {
	if !e.started.empty() || e.exchanging() {
		return false
	}
	if !e.foreign {
		e.messages.control(wire.Control{Kind: wire.Goodbye})
	} else if e.paired == nil || e.paired.nameless || e.mail == nil { // else C may still wait for a receipt
		return false
	}
	e.unseen |= 1 << e.messages.index
	return true
}

// flushAll flushes, side by side, the live endpoints that prepare picks.
func (w *Worker) flushAll(ctx context.Context, endpoints []*Endpoint, prepare func(*Endpoint) bool) (err error) {
	var flushes []*op
	for _, e := range endpoints {
		if e.err == nil && prepare(e) {
			flushes = append(flushes, e.startFlush(true))
		}
	}
	for _, o := range flushes {
		w.tidy()
		// ErrClosed is the work of a Close beside this one.
		if _, failed := w.consume(ctx, o); !errors.Is(failed, ucs.ErrClosed) {
			err = errors.Join(err, failed)
		}
	}
	return err
}
