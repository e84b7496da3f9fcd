package ucp

import (
	"sync/atomic"

	"github.com/ucxgo/ucxgo/internal/cpu/word"
)

// tickets stand in for the ops of operations that were done at once, so that
// those need no lock and can still be waited for only once.
//
// A slot holds the id that it gave out last, or will give out next. Ids count up
// through the generations of a slot, and those that are out are odd ones.
type tickets struct {
	// The lock's holder issues from the first half with no atomic instruction, and
	// anybody from the second. A cursor is only a hint.
	slots        [2 * ticketsEach]atomic.Uint64
	locked, free atomic.Uint64
}

const (
	ticketsEach = 512
	generation  = 2 * ticketsEach // the lowest bit of an id above its slot
	ticketBit   = 1 << 63
)

// next returns the ticket that the lock's holder may take, or 0 if its slot is busy.
func (t *tickets) next() uint64 {
	i := t.locked.Load() % ticketsEach
	if old := t.slots[i].Load(); old&generation == 0 {
		return old | ticketBit | generation | i
	}
	word.Release(&t.locked, i+1)
	return 0
}

func (t *tickets) take(id uint64) {
	word.Release(&t.locked, id+1)
	word.Release(&t.slots[id%ticketsEach], id)
}

// issue is next and take for any goroutine.
func (t *tickets) issue() uint64 {
	i := t.free.Load()%ticketsEach + ticketsEach
	word.Release(&t.free, i+1)
	old := t.slots[i].Load() &^ generation
	if id := old | ticketBit | generation | i; t.slots[i].CompareAndSwap(old, id) {
		return id
	}
	return 0
}

func (t *tickets) redeem(id uint64) bool {
	return t.slots[id%generation].CompareAndSwap(id, id+generation)
}

func (t *tickets) open(id uint64) bool {
	return id&ticketBit != 0 && t.slots[id%generation].Load() == id
}

// finished returns a request for an operation that has succeeded. A [Future] must
// hold the result too.
func (w *Worker) finished(word uint64) Request {
	if id := w.tickets.issue(); id != 0 {
		return Request{w, id}
	}
	w.mu.Lock()
	req := w.finishedOp(result{word: word})
	w.mu.Unlock()
	return req
}

// finishedLocked is finished under the lock, with no result.
func (w *Worker) finishedLocked() Request {
	if id := w.tickets.next(); id != 0 {
		w.tickets.take(id)
		return Request{w, id}
	}
	return w.finishedOp(result{})
}

func (w *Worker) finishedOp(res result) Request {
	o := w.newOp(nil, kindFlush, "")
	o.done, o.result = true, res
	return o.request()
}

// unwaited reports whether a request is still out.
func (w *Worker) unwaited(id uint64) bool {
	o := w.ops.find(id)
	return w.tickets.open(id) || o != nil && !o.claimed
}
