package ucp

import (
	"context"
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/ucxgo/ucxgo/internal/cpu/race"
	"github.com/ucxgo/ucxgo/internal/cpu/word"
	"github.com/ucxgo/ucxgo/ucp/internal/spin"
)

// engine is the state of a worker's progress: what is due, and who drives it.
type engine struct {
	// Handlers may not call a transport, so they leave their work here.
	landed      []*fragment
	chores      []func()
	mappedParts []mappedPart
	// untidy is set if there may be chores, or the worker may be armed.
	untidy bool
	// busy lists the endpoints that have something to post.
	busy []*Endpoint
	// posted counts what was handed to transports, which is progress too.
	posted int
	// gathered is 1 while a transport may hold back a send, until its next poll.
	// Wait reads it without the lock.
	gathered atomic.Uint64
	lastSend uint64 // the request of the latest non-blocking one
	polled   bool   // since the background goroutine began its nap
	// shortcuts counts the sends and receives since the last poll.
	shortcuts int
	// ending lists failed endpoints whose last messages may still be on their way.
	ending []*Endpoint
	// owing lists those that will grant credit soon.
	owing []*Endpoint

	driving bool   // a waiter is polling
	drives  uint64 // how many have
	parked  int    // waiters that rely on somebody else's polling
	core    spin.Core
	woke    bool // one of those needs a CPU
	armed   bool // the background goroutine sleeps until a transport wakes it
}

// progress polls every interface once, and reports whether anything happened.
func (w *Worker) progress() bool {
	if w.closed {
		return false
	}
	events, before := 0, w.posted
	word.Release(&w.gathered, 0)
	w.polled, w.drives, w.shortcuts = true, w.visits(), 0
	for _, l := range w.locals {
		events += l.Progress()
	}
	if len(w.owing) > 0 {
		w.grantOwed()
	}
	if len(w.ending) > 0 {
		w.endLingering(events == 0)
	}
	if len(w.landed)+len(w.chores)+len(w.mappedParts)+len(w.busy) > 0 {
		w.settle()
	}
	return events > 0 || w.posted != before
}

// endLingering tears down failed endpoints once the transports have no more for
// us, or have had enough polls to empty any queue.
func (w *Worker) endLingering(quiet bool) {
	w.posted++
	w.ending = slices.DeleteFunc(w.ending, func(e *Endpoint) bool {
		if e.linger--; quiet || e.linger <= 0 {
			e.linger = 0
			w.later(e.teardown)
		}
		return e.linger == 0
	})
}

// later runs f outside any call from a transport.
func (w *Worker) later(f func()) { w.chores, w.untidy = append(w.chores, f), true }

// settle does what handlers have left, and gives each busy endpoint a turn.
func (w *Worker) settle() {
	w.tidy()
	kept, served := 0, 0
	for i := 0; i < len(w.busy); i++ { // may grow meanwhile
		e, before := w.busy[i], w.posted
		if e.scheduled = e.pump(); e.scheduled {
			w.busy[kept] = e
			kept++
			if served == 0 && w.posted != before {
				served = kept
			}
		}
	}
	// Endpoints share their interfaces' buffers, so the first that got some goes to the back.
	if served > 0 {
		e := w.busy[served-1]
		copy(w.busy[served-1:], w.busy[served:kept])
		w.busy[kept-1] = e
	}
	clear(w.busy[kept:])
	w.busy = w.busy[:kept]
	w.tidy()
}

// tidy does what handlers have left: completions, copies and chores.
func (w *Worker) tidy() {
	for i, f := range w.landed {
		w.landed[i] = nil
		f.land()
	}
	w.landed = w.landed[:0]
	for len(w.mappedParts)+len(w.chores) > 0 {
		if len(w.mappedParts) > 0 {
			w.copyMapped()
			continue
		}
		chore := w.chores[0]
		w.chores[0], w.chores = nil, w.chores[1:]
		chore()
		w.posted++
	}
}

// unlock ends a call that may have started or ended something.
func (w *Worker) unlock() {
	if w.untidy {
		w.leave()
	}
	w.mu.Unlock()
}

// leave is apart from unlock to keep the usual case short.
func (w *Worker) leave() {
	w.tidy()
	w.disarm()
	w.untidy = false
}

// pollEvery is after how many sends and receives that waited for nothing the
// worker polls once, so that it sees credits and serves other peers.
const pollEvery = 256

// visits counts the callers that have waited or needed not to. While it rises, the
// background goroutine keeps off the lock.
func (w *Worker) visits() uint64 { return w.drives + uint64(w.shortcuts) }

// keepUp goes with a send that may need no poll of its own.
func (w *Worker) keepUp() {
	if w.shortcuts++; w.shortcuts >= pollEvery {
		w.progress()
	}
}

// await returns when o is done or ctx has ended. It gives up the lock meanwhile.
func (w *Worker) await(ctx context.Context, o *op) {
	if !o.done && !w.driving {
		w.drive(ctx, o)
	}
	for !o.done && ctx.Err() == nil {
		o.parked = true
		w.parked++
		if !w.driving {
			w.rouse()
		}
		w.mu.Unlock()
		select {
		case <-o.wake:
		case <-ctx.Done():
		}
		w.mu.Lock()
		if o.parked {
			o.parked = false
			w.parked--
		}
	}
	race.Sync()
}

// drive polls until o is done, ctx has ended, or it is time to sleep.
func (w *Worker) drive(ctx context.Context, o *op) {
	w.disarm()
	w.driving = true
	pace := spin.Pacer{Shared: w.core.Shared()}
	for more := true; more; {
		worked := w.progress()
		if o.done {
			break
		}
		more = w.breathe(&pace, worked) && ctx.Err() == nil
	}
	w.driving = false
	w.core.Learn(&pace)
	w.drives++
	if w.parked > 0 {
		w.rouse()
	}
}

// breathe lets others have the lock and the CPU between two polls, and reports
// whether another poll is worth it.
func (w *Worker) breathe(pace *spin.Pacer, worked bool) bool {
	woke := w.woke
	w.woke = false
	w.mu.Offer()
	if woke {
		runtime.Gosched()
	}
	pace.Crowded = w.context.job.crowded
	more := pace.Step(worked)
	w.mu.Lock()
	return more
}
