package memcopy

import (
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Which method is fastest for a size depends on the CPU's caches and microcode, by a factor of
// up to two, and a virtual machine misreports both. So the first copies of each size take turns
// among the methods and are timed. The winner then serves for good.

const (
	// A copy of less than minTimed is too short to time, and fits the first cache of any CPU.
	minTimed = 16 << 10
	// One of less than minStreamed stays in the cache, where its reader finds it.
	minStreamed = 2 << 20
	// A copy to a ring is slower, and so can be timed from minTimedToRing on. Its trial begins
	// after ringWarmUp bytes, when the ring has its pages and the reader has been round.
	minTimedToRing, ringWarmUp = 4 << 10, 8 << 20
	// Each method gets this many turns, of turnCopies each. The first copy of a turn meets the
	// cache as another method has left it, and does not count.
	rounds, turnCopies = 3, 3
	// margin is by what factor a method must beat an earlier one in the list.
	margin = 1.04
)

// choices has two entries for each power of two.
type choices [2 * (bits.UintSize + 1)]choice

// A copy over lines that another core has just read favours other methods than one over our own.
var ownLines, readLines choices

func (t *choices) forSize(size int) *choice {
	n := bits.Len(uint(size))
	return &t[2*n+size>>(n-2)&1]
}

// choice finds the method for a range of sizes.
type choice struct {
	// winner is 0 during the trial, and then the method plus 1.
	winner atomic.Uint32
	// warmed counts the bytes of [ToRing] before the trial.
	warmed atomic.Int64

	mu      sync.Mutex
	methods []method
	// best is the least time for a byte of each, since noise only ever adds time.
	best []float64
	// copies counts the whole copies so far. bytes and took add up the parts of the next.
	copies, bytes int
	took          time.Duration
}

// copyChosen copies a part of whole bytes, or all of them.
func copyChosen(dst, src []byte, whole int) {
	if whole < minTimed || len(cached) == 1 {
		copyBulk(dst, src, cached[0])
		return
	}
	ownLines.forSize(whole).copy(dst, src, whole)
}

func copyToRing(dst, src []byte) {
	c := readLines.forSize(len(src))
	if c.warmed.Load() < ringWarmUp || len(cached) == 1 {
		c.warmed.Add(int64(len(src)))
		Copy(dst, src)
		return
	}
	c.copy(dst[:len(src)], src, len(src))
}

func (c *choice) copy(dst, src []byte, whole int) {
	if winner := c.winner.Load(); winner != 0 {
		copyBulk(dst, src, method(winner-1))
		return
	}
	m, number := c.next(whole)
	start := time.Now()
	copyBulk(dst, src, m)
	if apart(dst, src) {
		c.record(number, len(src), whole, time.Since(start))
	}
}

// next returns the method on trial, and the number of its copy.
func (c *choice) next(whole int) (m method, number int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.methods == nil {
		c.methods = cached
		if canStream && whole >= minStreamed {
			c.methods = append(slices.Clone(cached), stream)
		}
		c.best = make([]float64, len(c.methods))
	}
	return c.methods[c.turn()], c.copies
}

func (c *choice) turn() int { return c.copies / turnCopies % len(c.methods) }

func (c *choice) record(number, bytes, whole int, took time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if number != c.copies { // another goroutine has moved the trial on
		return
	}
	c.bytes, c.took = c.bytes+bytes, c.took+took
	if c.bytes < whole {
		return
	}
	perByte, best := float64(c.took)/float64(c.bytes), &c.best[c.turn()]
	if c.copies%turnCopies != 0 && (*best == 0 || perByte < *best) {
		*best = perByte
	}
	c.copies, c.bytes, c.took = c.copies+1, 0, 0
	if c.copies == rounds*turnCopies*len(c.methods) {
		c.decide()
	}
}

func (c *choice) decide() {
	winner := 0
	for i, perByte := range c.best {
		if perByte*margin < c.best[winner] {
			winner = i
		}
	}
	c.winner.Store(uint32(c.methods[winner]) + 1)
}
