package core

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ucxgo/ucxgo/ucp/internal/grace"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
)

// shutdownState says how far our side has got in closing an endpoint.
type shutdownState uint8

const (
	open shutdownState = iota
	// closing: new operations are refused, and those that were started are being delivered.
	closing
	// parting: nothing is left to deliver, so a failure from here on is none.
	parting
)

// Shutdown refuses new operations, delivers those that were started, and ends the
// endpoint. If ctx ends first, what is left fails. It takes the lock.
func (e *Endpoint) Shutdown(ctx context.Context) error { return e.worker.shutdown(ctx, e) }

// StartShutdown starts a Shutdown, and refuses new operations before it returns. It takes
// the lock.
func (e *Endpoint) StartShutdown() (Handle, error) {
	w := e.worker
	w.Lock()
	e.beginClosing()
	closed := w.Closed()
	w.Unlock()
	if closed { // and the endpoint with it
		return w.Succeeded(), nil
	}
	return w.StartCall("close", func(ctx context.Context) (*Endpoint, error) { return nil, e.Shutdown(ctx) })
}

// Close is Shutdown bounded by the peer timeout, and reports nothing but that timeout.
func (e *Endpoint) Close() error { return e.worker.closeEndpoints(e) }

func (w *Worker) closeEndpoints(endpoints ...*Endpoint) error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	defer w.Clock.AfterFunc(w.Settings.PeerTimeout, cancel).Stop()
	if err := w.shutdown(ctx, endpoints...); errors.Is(err, context.Canceled) {
		return &ucs.OpError{
			Op:  "close",
			Err: fmt.Errorf("%w: operations were still pending after %s", ucs.ErrTimeout, w.Settings.DescribeTimeout()),
		}
	}
	return nil
}

// shutdown closes endpoints side by side, so that their waits do not add up.
func (w *Worker) shutdown(ctx context.Context, endpoints ...*Endpoint) error {
	w.Lock()
	defer w.Unlock()
	for _, e := range endpoints {
		e.beginClosing()
		if !e.wiredUp && !e.Undelivered() {
			e.Fail(ucs.ErrClosed)
		}
		e.PostPending() // replies that were held back must not come after the goodbye
	}
	err := w.drainAll(ctx, endpoints, (*Endpoint).Undelivered)
	for _, e := range endpoints {
		if e.err == nil {
			e.shutdown = parting
		}
		if unreported := e.Status().Unreported; unreported != nil {
			err = errors.Join(err, e.Describe("close", unreported))
		}
	}

	// Without the goodbye the peer learns later, or sees a failure in place of a close.
	w.Graces.Wait(ctx, grace.Goodbye, func(bounded context.Context) {
		_ = w.drainAll(bounded, endpoints, (*Endpoint).sayGoodbye) // best effort
	})
	w.Graces.Wait(ctx, grace.HangUp, func(bounded context.Context) { w.hangUp(bounded, endpoints) })
	for _, e := range endpoints {
		e.Fail(ucs.ErrClosed)
	}
	return err
}

func (e *Endpoint) beginClosing() {
	if e.shutdown == open {
		e.shutdown = closing
		e.notify(Refusing)
	}
}

// Undelivered reports whether ending the endpoint now would lose something that a caller
// has started.
func (e *Endpoint) Undelivered() bool {
	return e.unflushed != 0 || e.draining() || e.Status().Undelivered
}

// Idle reports whether nothing of ours is on the wire or waiting for it.
func (e *Endpoint) Idle() bool { return e.drains.Empty() && !e.Status().Busy }

// drainAll drains the live endpoints that prepare picks.
func (w *Worker) drainAll(ctx context.Context, endpoints []*Endpoint, prepare func(*Endpoint) bool) (err error) {
	var drains []*drain
	for _, e := range endpoints {
		if e.err == nil && prepare(e) {
			drains = append(drains, e.startDrain())
		}
	}
	for _, d := range drains {
		w.runDeferred()
		// ErrClosed is the work of a Close beside this one.
		if failed := d.Consume(ctx); !errors.Is(failed, ucs.ErrClosed) {
			err = errors.Join(err, failed)
		}
	}
	return err
}

// sayGoodbye queues the endpoint's last message, and reports whether a flush should follow.
func (e *Endpoint) sayGoodbye() bool {
	switch {
	case !e.Idle():
		return false
	case e.Can(Probes):
		e.messages.QueueControl(wire.Control{Kind: wire.Goodbye})
	case !e.liveness.hadData || e.refusal != nil || e.socket.staysOpen():
		return false
	}
	// A peer that is told no goodbye may still be waiting for an acknowledgement.
	e.unflushed |= e.messages.Set()
	return true
}

// hangUp closes our half of each endpoint's socket, and waits for the peer to follow. So
// the peer does not see its lanes break first.
func (w *Worker) hangUp(ctx context.Context, endpoints []*Endpoint) {
	endpoints = slices.DeleteFunc(slices.Clone(endpoints), func(e *Endpoint) bool {
		return !e.socket.staysOpen() || e.err != nil || e.Undelivered()
	})
	if len(endpoints) == 0 {
		return
	}
	_ = w.drainAll(ctx, endpoints, func(e *Endpoint) bool { // best effort, for the acknowledgements that we owe
		e.unflushed |= e.messages.Set()
		return true
	})
	for _, e := range endpoints {
		e.socket.CloseWrite()
	}
	w.Unlock()
	defer w.Lock()
	for _, e := range endpoints {
		select {
		case <-e.done:
		case <-ctx.Done():
		}
	}
}
