package mem

import (
	"slices"
	"sync"

	"github.com/ucxgo/ucxgo/internal/cpu/fault"
)

// MinListedCopy is the size from which a put or get that takes no lock must go through
// [Registry.Copy]. A shorter one is over in microseconds, and listing it would cost too much.
const MinListedCopy = 64 << 10

// copies stands in for the leases of the long puts and gets that take no worker's lock.
type copies struct {
	mu      sync.Mutex
	buffers [][]byte
}

// Copy copies src to dst. One of them is the caller's buffer local, and no region that
// overlaps that closes meanwhile. A fault is an error.
func (g *Registry) Copy(dst, src, local []byte) error {
	c := &g.copies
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

func (c *copies) overlap(data []byte) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.ContainsFunc(c.buffers, func(b []byte) bool { return overlap(b, data) })
}
