package core

import (
	"sync/atomic"

	"github.com/ucxgo/ucxgo/internal/cpu/word"
)

// tickets stand in for the requests of operations that succeeded at their start. Waiting
// for one takes no lock, and still works only once.
//
// A slot holds the ticket that it gave out last, or will give out next. A ticket is a
// count of its slot's uses above the slot's index, and the count is odd while it is out.
type tickets struct {
	// The lock's holder issues from the first half with no atomic instruction, and anybody
	// from the second. The two cursors are only hints.
	slots                  [2 * ticketsEach]atomic.Uint64
	lockedNext, anyoneNext atomic.Uint64
}

const (
	ticketsEach = 512
	ticketOut   = 2 * ticketsEach // the lowest bit of the count
	ticketBit   = 1 << 63         // tells a ticket from a request's generation
)

// next returns the ticket that the lock's holder may take, or 0 if its slot is busy.
func (t *tickets) next() uint64 {
	i := t.lockedNext.Load() % ticketsEach
	if old := t.slots[i].Load(); old&ticketOut == 0 {
		return old | ticketBit | ticketOut | i
	}
	word.Release(&t.lockedNext, i+1)
	return 0
}

func (t *tickets) take(id uint64) {
	word.Release(&t.lockedNext, id+1)
	word.Release(&t.slots[id%ticketsEach], id)
}

// issue is next and take for any goroutine.
func (t *tickets) issue() uint64 {
	i := t.anyoneNext.Load()%ticketsEach + ticketsEach
	word.Release(&t.anyoneNext, i+1)
	old := t.slots[i].Load() &^ ticketOut
	id := old | ticketBit | ticketOut | i
	if !t.slots[i].CompareAndSwap(old, id) {
		return 0
	}
	return id
}

func (t *tickets) redeem(id uint64) bool {
	return t.slots[id%ticketOut].CompareAndSwap(id, id+ticketOut)
}

// open reports whether id is a ticket that is out.
func (t *tickets) open(id uint64) bool {
	return id&ticketBit != 0 && t.slots[id%ticketOut].Load() == id
}
