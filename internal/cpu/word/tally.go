package word

import (
	"sync"
	"sync/atomic"
)

// Tally counts events and adds up their sizes with one atomic instruction, on a cache
// line that other goroutines mostly leave alone. The zero value is empty.
type Tally struct {
	slots [8]struct {
		packed atomic.Uint64 // the sum above the count
		_      [56]byte
	}

	mu         sync.Mutex
	count, sum uint64
}

const (
	countBits = 20
	halfFull  = 1<<63 | 1<<(countBits-1)
	// stackBits is the logarithm of the usual size of a goroutine's stack.
	stackBits = 13
)

// Add counts one event. If it returns true, call Totals, which makes room. That is
// left to the caller so that Add is inlined.
func (t *Tally) Add(size int) (full bool) {
	var here [1]byte
	return t.slots[Address(here[:])>>stackBits%8].packed.Add(uint64(size)<<countBits|1)&halfFull != 0
}

// Totals returns the number of events, and the sum of their sizes.
func (t *Tally) Totals() (count, sum uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for i := range t.slots {
		packed := t.slots[i].packed.Swap(0)
		t.count += packed % (1 << countBits)
		t.sum += packed >> countBits
	}
	return t.count, t.sum
}
