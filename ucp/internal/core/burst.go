package core

import (
	"sync/atomic"

	"github.com/ucxgo/ucxgo/internal/cpu/word"
	"github.com/ucxgo/ucxgo/uct"
)

// burst lets non-blocking operations travel together. One that starts before the previous
// one was waited for tells its transport that more may follow. The transport may then
// hold it back until its next poll, which the next Wait makes.
type burst struct {
	// heldBack is 1 while a transport may be holding a send back. It is read without the lock.
	heldBack    atomic.Uint64
	lastStarted Handle
}

// HeldBack reports whether a transport may be holding a send back. It needs no lock.
func (w *Worker) HeldBack() bool { return w.burst.heldBack.Load() != 0 }

// HoldBack notes that a transport may, and returns the flags that let it.
func (w *Worker) HoldBack() uct.Flags {
	word.Release(&w.burst.heldBack, 1)
	return uct.More
}

// BurstFlags returns the flags of a non-blocking send.
func (w *Worker) BurstFlags() uct.Flags {
	if w.InRequestBurst() || w.InTicketBurst() {
		return w.HoldBack()
	}
	return 0
}

// PostFlags returns the flags of an operation that has no request. The first after a poll
// leaves at once, and the rest may wait for each other.
func (w *Worker) PostFlags() uct.Flags {
	if w.HeldBack() {
		return uct.More
	}
	w.HoldBack()
	return 0
}

// InRequestBurst and InTicketBurst are the tests of BurstFlags, for callers that inline them.
func (w *Worker) InRequestBurst() bool { return w.burst.lastStarted.unclaimed() }

// InTicketBurst holds while sends leave at once.
func (w *Worker) InTicketBurst() bool { return w.tickets.open(w.burst.lastStarted.id) }

// SetLastStarted notes the request of a non-blocking operation.
func (w *Worker) SetLastStarted(h Handle) { w.burst.lastStarted = h }

// endBurst takes the lock, and sends what was held back.
func (w *Worker) endBurst() {
	w.Lock()
	defer w.Unlock()
	if w.HeldBack() {
		w.Progress()
	}
}
