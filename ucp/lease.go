package ucp

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/ucxgo/ucxgo/internal/cpu/fault"
	"github.com/ucxgo/ucxgo/internal/cpu/word"
	"github.com/ucxgo/ucxgo/ucs"
)

// lease lists the caller's buffers that an op may touch until it is done. It names no
// Memory: a buffer may overlap several, or one that is registered later, so it is
// [Memory.Close] that compares addresses.
type lease struct {
	link   link[lease]
	data   vector
	header []byte
	blocks []Block
}

// takeLease comes before the op looks for its Memory. So either that finds the Memory
// closed, or its Close finds the lease.
func (o *op) takeLease() {
	o.worker.leases.push(&o.lease.link, &o.lease)
	word.Release(&o.worker.leasing, 1)
}

func (o *op) endLease() {
	o.lease.link.leave()
	if o.worker.leases.empty() {
		word.Release(&o.worker.leasing, 0)
	}
}

// leaseData takes the lease of a send, a receive or a stream's op.
func (o *op) leaseData() {
	o.lease.data, o.lease.header = o.data, o.Header
	o.takeLease()
}

func overlap(a, b []byte) bool {
	x, y := word.Address(a), word.Address(b)
	return len(a) > 0 && len(b) > 0 && x < y+uintptr(len(b)) && y < x+uintptr(len(a))
}

func (l *lease) overlaps(region []byte) bool {
	inRegion := func(buf []byte) bool { return overlap(buf, region) }
	return inRegion(l.data.single) || inRegion(l.header) || slices.ContainsFunc(l.data.parts, inRegion) ||
		slices.ContainsFunc(l.blocks, func(b Block) bool { return inRegion(b.Data) })
}

func (w *Worker) uses(region []byte) bool {
	if w.leasing.Load() == 0 {
		return false
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for n := w.leases.head; n != nil; n = n.next {
		if n.item.overlaps(region) {
			return true
		}
	}
	return false
}

// minLeasedCopy is the size from which a put or get that takes no lock is listed in
// [copies]. A shorter one is over in microseconds, and listing it would cost too much.
const minLeasedCopy = 64 << 10

// copies holds the caller's buffers of the long puts and gets that take no lock.
type copies struct {
	mu      sync.Mutex
	buffers [][]byte
}

func (c *copies) copy(dst, src, local []byte) error {
	c.mu.Lock()
	c.buffers = append(c.buffers, local)
	c.mu.Unlock()
	err := fault.Copy(dst, src)
	c.mu.Lock()
	defer c.mu.Unlock()
	i := slices.IndexFunc(c.buffers, func(b []byte) bool { return &b[0] == &local[0] && len(b) == len(local) })
	c.buffers = slices.Delete(c.buffers, i, i+1)
	return err
}

func (c *copies) uses(region []byte) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.ContainsFunc(c.buffers, func(b []byte) bool { return overlap(b, region) })
}

func (c *Context) uses(region []byte) bool {
	c.mu.RLock()
	workers := slices.Collect(maps.Keys(c.workers))
	c.mu.RUnlock()
	return c.copies.uses(region) || slices.ContainsFunc(workers, func(w *Worker) bool { return w.uses(region) })
}

// awaitUnused returns when no operation has a buffer in region.
func (c *Context) awaitUnused(region []byte) error {
	end := c.clock.Now().Add(c.peerTimeout)
	for pause := 50 * time.Microsecond; c.uses(region); pause = min(2*pause, 5*time.Millisecond) {
		if c.clock.Now().After(end) {
			return fmt.Errorf("%w: an operation still has a buffer in the memory; wait for it or give it up, then close again",
				ucs.ErrTimeout)
		}
		time.Sleep(pause)
	}
	return nil
}
