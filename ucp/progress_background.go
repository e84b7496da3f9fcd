package ucp

import (
	"time"

	"github.com/ucxgo/ucxgo/ucp/internal/spin"
)

const (
	// nap is how long peers may go unserved after a waiter has left. It paces a
	// goroutine and is no timeout, so it runs on real time.
	nap = time.Millisecond
	// eagerDrives is for how many waits the background goroutine stays up, after
	// a nap has kept a peer waiting.
	eagerDrives = 4096
)

// serve is the background goroutine. It polls when no waiter does, and keeps out
// of the way while waiters come and go.
func (w *Worker) serve() {
	defer close(w.stopped)
	timer := time.NewTimer(nap)
	defer timer.Stop()
	var (
		pace   spin.Pacer
		seen   uint64 // w.visits() when we last looked
		eager  uint64 // stay up until it gets here
		napped bool
	)
	w.mu.Lock()
	defer w.mu.Unlock()
	for !w.closed {
		visited := w.visits() != seen
		seen = w.visits()
		needed := w.parked > 0 || seen < eager
		var alarm <-chan time.Time
		switch {
		case needed && w.driving:
			pace.SkipPolls()
			if w.breathe(&pace, visited) {
				continue
			}
			fallthrough
		case !needed && (visited || w.driving):
			// A visitor that only sends does not poll.
			if neglected := napped && !w.polled; !w.driving && (w.gathered.Load() != 0 || neglected) && w.progress() && neglected {
				eager, napped = seen+eagerDrives, false
				continue
			}
			w.polled = false
			timer.Reset(nap)
			alarm = timer.C
		default:
			worked := w.progress()
			if worked && napped {
				eager = seen + eagerDrives
			}
			napped = false
			if w.breathe(&pace, worked || visited) || !w.arm() {
				continue
			}
		}
		w.mu.Unlock()
		select {
		case <-w.wake:
			napped = false
		case <-alarm:
			napped = true
		}
		w.mu.Lock()
		w.armed, pace = false, spin.Pacer{}
	}
}

// arm prepares for sleep, and reports whether nothing is left to do.
func (w *Worker) arm() bool {
	// The lock was free since the last poll, so look again.
	if w.closed || w.driving || w.progress() {
		return false
	}
	for _, l := range w.locals {
		if !l.Arm() {
			return false
		}
	}
	w.armed, w.untidy = true, true
	return true
}

// rouse wakes the background goroutine. It needs no lock.
func (w *Worker) rouse() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// disarm follows any use of a transport outside the background goroutine: that
// may have voided the request for a wake-up.
func (w *Worker) disarm() {
	if w.armed {
		w.armed = false
		w.rouse()
	}
}
