package rma

import (
	"cmp"
	"context"
	"errors"

	"github.com/ucxgo/ucxgo/ucp/internal/core"
)

// flush waits for all earlier operations to retire, and then flushes the lanes. Later
// operations do not wait for it.
type flush struct {
	operation
	lanes core.LaneFlush
	// waiting is set until the earlier operations have retired.
	waiting bool
	// reports is set unless it is a part of a fence. It then reports the errors of the
	// endpoint's posted operations, of which there were posts before it.
	reports bool
	posts   uint64
	// postErr is what an earlier flush reported while this one waited.
	postErr error
}

// StartFlush starts a flush.
func StartFlush(ce *core.Endpoint) (core.Handle, error) {
	w := ce.Worker()
	w.Lock()
	defer w.Unlock()
	if err := ce.Usable(); err != nil {
		return core.Handle{}, ce.Wrap("flush", err)
	}
	if !needsFlush(ce) && ce.Established() {
		return w.SucceededLocked(), nil
	}
	return Of(ce).startFlush(true).Handle(), nil
}

func needsFlush(ce *core.Endpoint) bool {
	e, opened := ce.OpenedProtocol(slot).(*Endpoint)
	return ce.Unflushed() != 0 ||
		opened && (!e.sequence.started.Empty() || e.posts.count != e.posts.flushed || e.unflushedAtomics != 0)
}

// Flush flushes all the worker's endpoints side by side.
func (w *Worker) Flush(ctx context.Context) (err error) {
	w.core.Lock()
	defer w.core.Unlock()
	if err := cmp.Or(w.core.Usable(), ctx.Err()); err != nil {
		return w.core.Wrap("flush", err)
	}
	var flushes []*flush
	for ce := range w.core.Endpoints() {
		if ce.Usable() == nil && needsFlush(ce) {
			flushes = append(flushes, Of(ce).startFlush(true))
		}
	}
	for _, f := range flushes {
		err = errors.Join(err, f.Consume(ctx))
	}
	if w.lostPosts != nil {
		w.core.CountError()
		err, w.lostPosts = errors.Join(err, w.lostPosts), nil
	}
	return err
}

func (e *Endpoint) startFlush(reports bool) *flush {
	s := &e.sequence
	if !s.started.Empty() {
		e.core.Watch() // what it waits for may be emulated, and given up
	}
	f := e.worker.flushes.Get()
	f.start(e, f, "flush")
	f.TakeJobs()
	f.waiting, f.reports, f.posts, f.postErr = true, reports, e.posts.count, nil
	s.started.Push(&f.order, &f.operation)
	s.advance()
	e.core.PostPending()
	return f
}

// begin is called while f is the oldest operation.
func (f *flush) begin() {
	if f.waiting {
		f.waiting = false
		e, ce := f.endpoint, f.endpoint.core
		ce.MarkUnflushed(e.unflushedAtomics)
		e.unflushedAtomics = 0
		f.lanes.Start(ce, core.FlushInTurn, ce.Unflushed(), f)
	}
}

// Continue implements [core.Continuation], for the flush of the lanes.
func (f *flush) Continue(err error) {
	if errors.Is(err, core.ErrStartOver) && f.Active() {
		f.waiting = true
		f.endpoint.sequence.advance()
		return
	}
	f.Fail(err)
	if f.reports && f.Err() == nil {
		f.report(cmp.Or(f.endpoint.posts.takeError(f.posts), f.postErr))
	}
	f.step()
}

// report gives the error of a post to f and to the flushes behind it. They cover that post
// too, and may belong to the goroutine that made it.
func (f *flush) report(err error) {
	if err == nil {
		return
	}
	f.Fail(err)
	for o := range f.endpoint.sequence.started.All() {
		if later, ok := o.self.(*flush); ok && later.reports {
			later.postErr = err
		}
	}
}

func (f *flush) stop() {
	f.waiting = false
	f.lanes.Stop()
}

func (f *flush) forget() { f.lanes.Drop() }

func (f *flush) step() { f.settle(f.lanes.Running()) }

// Recycle implements [core.Operation].
func (f *flush) Recycle() { f.endpoint.worker.flushes.Put(f) }
