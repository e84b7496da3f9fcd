package sm

import (
	"fmt"
	"math/rand/v2"
	"os"
	"sync"
	"sync/atomic"

	"github.com/ucxgo/ucxgo/internal/cpu/word"
	"github.com/ucxgo/ucxgo/internal/kernel/mmap"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/sm/internal/link"
)

// maxRegions is the number of words in a guard table, which is sparse.
const maxRegions = 1 << 20

// registry is the regions of an shm or cma domain. Each has a guard word in a
// table that peers can only read. The word holds the region's serial number
// until it is closed, which tells them nothing of its base.
type registry struct {
	mu      sync.Mutex
	table   *mmap.Shared // nil before the first region
	regions map[uint64]*region
	serial  uint64
	free    []uint32 // guards
}

type region struct {
	uct.Region
	serial uint64
	guard  uint32
	file   *fileRange // nil unless shm offers a program's file in place of File
}

// fileRange is where a region lies in a program's file.
type fileRange struct {
	*os.File
	offset int64
}

func (r *region) Key() []byte {
	if r.file != nil {
		return append(packKey(r.serial), fileMark)
	}
	return packKey(r.serial)
}

func guardAt(table []byte, index uint32) *atomic.Uint64 { return word.At64(table[int(index)*8:]) }

func (g *registry) add(r uct.Region, file *fileRange) (*region, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.table == nil {
		table, err := mmap.Alloc(maxRegions*8, false)
		if err != nil {
			return nil, err
		}
		g.table, g.regions, g.serial = table, map[uint64]*region{}, rand.Uint64()>>1
	}
	if len(g.regions) == maxRegions {
		return nil, fmt.Errorf("%w: a context can have %d regions open; close some", ucs.ErrLimit, maxRegions)
	}
	g.serial++
	added := &region{Region: r, file: file, serial: g.serial, guard: uint32(len(g.regions))}
	if last := len(g.free) - 1; last >= 0 {
		added.guard, g.free = g.free[last], g.free[:last]
	}
	g.regions[added.serial] = added
	guardAt(g.table.Data, added.guard).Store(added.serial)
	return added, nil
}

// revoke clears r's guard before any later read of ours. Twice is harmless.
func (g *registry) revoke(r *region) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.regions[r.serial] == r {
		guardAt(g.table.Data, r.guard).Store(0)
		delete(g.regions, r.serial)
		g.free = append(g.free, r.guard)
	}
}

// serve calls grant with the region that q asks for, which cannot be revoked
// meanwhile, so its file stays open.
func (g *registry) serve(q link.Query, grant func(r *region, table *os.File) error) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	r := g.regions[q.Key]
	if r == nil || !grants(&r.Region, q) {
		return ucs.ErrAccess
	}
	return grant(r, g.table.File)
}

// Close implements [uct.Domain].
func (g *registry) Close() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	table := g.table
	if table == nil {
		return nil
	}
	g.table, g.regions, g.free = nil, nil, nil
	return table.Close()
}
