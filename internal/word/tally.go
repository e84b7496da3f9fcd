package word

import (
	"sync/atomic"

	"github.com/ucxgo/ucxgo/internal/race"
)

// Tally counts events and adds up their sizes, exactly and from any goroutine, and
// mostly with no atomic instruction. The zero value is empty.
//
// A slot belongs for good to the first block of stack that used it. Only one
// goroutine at a time has that block, and a stack does not move between two calls,
// so the owner needs no lock.
type Tally struct {
	slots [8]struct {
		owner            atomic.Uintptr
		count, sum       atomic.Uint64 // the owner's
		anyCount, anySum atomic.Uint64
		_                [24]byte // a cache line each
	}
}

// stackBlock is the size and alignment of the smallest goroutine stack.
const stackBlock = 2 << 10

// Add counts one event.
func (t *Tally) Add(size int) {
	var here [1]byte
	block := Address(here[:]) / stackBlock
	s := &t.slots[(block^block>>3^block>>6)%uintptr(len(t.slots))]
	switch owner := s.owner.Load(); {
	case owner == block && !race.Enabled: // whose atomics are calls
		Release(&s.count, s.count.Load()+1)
		Release(&s.sum, s.sum.Load()+uint64(size))
		return
	case owner == 0:
		s.owner.CompareAndSwap(0, block)
	}
	s.anyCount.Add(1)
	s.anySum.Add(uint64(size))
}

// Totals returns the number of events, and the sum of their sizes.
func (t *Tally) Totals() (count, sum uint64) {
	for i := range t.slots {
		s := &t.slots[i]
		count += s.count.Load() + s.anyCount.Load()
		sum += s.sum.Load() + s.anySum.Load()
	}
	return count, sum
}
