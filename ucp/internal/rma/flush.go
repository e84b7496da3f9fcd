package rma

import (
	"github.com/ucxgo/ucxgo/ucp/internal/core"
)

// flush waits for all earlier operations to retire, and then flushes the lanes. Later
// operations do not wait for it.
type flush struct {
	operation
	lanes core.LaneFlush
	// waiting is set until the earlier operations have retired.
	waiting bool
}

// StartFlush starts a flush.
func StartFlush(ce *core.Endpoint) (core.Handle, error) {
	w := ce.Worker()
	w.Lock()
	defer w.Unlock()
	if err := ce.Usable(); err != nil {
		return core.Handle{}, ce.Wrap("flush", err)
	}
	e := Of(ce)
	s := &e.sequence
	if !s.started.Empty() {
		ce.Watch() // what it waits for may be emulated, and given up
	} else if ce.Unflushed() == 0 && ce.Established() {
		return w.SucceededLocked(), nil
	}
	f := e.worker.flushes.Get()
	f.start(e, f, "flush")
	f.waiting = true
	s.started.Push(&f.order, &f.operation)
	s.advance()
	ce.PostPending()
	return f.Handle(), nil
}

// begin is called while f is the oldest operation.
func (f *flush) begin() {
	if f.waiting {
		f.waiting = false
		ce := f.endpoint.core
		f.lanes.Start(ce, ce.Unflushed(), f)
	}
}

// Continue implements [core.Continuation], for the flush of the lanes.
func (f *flush) Continue(err error) {
	f.Fail(err)
	f.step()
}

func (f *flush) stop() {
	f.waiting = false
	f.lanes.Stop()
}

func (f *flush) forget() { f.lanes.Drop() }

func (f *flush) step() { f.settle(f.lanes.Running()) }

// Recycle implements [core.Operation].
func (f *flush) Recycle() { f.endpoint.worker.flushes.Put(f) }
