// Package mem holds a context's memory regions, their keys, and the leases on callers'
// buffers.
//
// It owns one rule: nothing touches a buffer after its operation has ended, and no
// region closes under one. Queued work reaches a caller's bytes only through a [Lease],
// and serves a peer only between [Registry.BeginServing] and [Registry.EndServing].
package mem

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/internal/cpu/race"
	"github.com/ucxgo/ucxgo/internal/cpu/word"
	"github.com/ucxgo/ucxgo/internal/kernel/mmap"
	"github.com/ucxgo/ucxgo/internal/uctext/pinning"
	"github.com/ucxgo/ucxgo/ucp/internal/spans"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// Domains are the memory domains that regions are registered with.
type Domains []uct.Domain

// Number is a domain's number in addresses and keys.
func (all Domains) Number(d uct.Domain) uint8 {
	if i := slices.Index(all, d); i >= 0 {
		return wire.FirstDomain + uint8(i)
	}
	return wire.NoDomain
}

// Config is what a [Registry] knows of its context.
type Config struct {
	ContextID    uint64
	Domains      Domains
	DomainsOfC   []uint8 // the numbers of those whose keys C UCX can read
	AtomicDomain uint8
	// Adapters is set if one of the domains is an RDMA adapter.
	Adapters bool
	// FirstAdapter is the number of the adapter that every region is registered with.
	FirstAdapter uint8
	// Emulation is set if the program allows it. A region may then do without adapters.
	Emulation bool
	// WithholdKeys is set if no message may carry a region's key; see [Region.Lends].
	WithholdKeys bool
	// Timeout bounds each wait for an operation or a peer to let go of a region.
	Timeout time.Duration
	Clock   ucs.Clock
	Log     *zap.Logger
}

// Registry holds the regions of one context. It is safe for concurrent use.
type Registry struct {
	Config

	quarantine  mmap.Quarantine
	temporaries temporaries
	copies      copies

	lockedLimit uint64 // 0 if unknown
	// further is what regions lock through the adapters other than the first.
	further atomic.Int64

	// mu is held for reading while a peer's emulated operation touches a region, so
	// that taking it revokes one. It is taken after a worker's lock, never before.
	mu        sync.RWMutex
	closed    bool
	pinned    map[*Region]struct{} // revoked or not
	byAddress spans.Index[*Region] // the live ones, by where they lie
	byBase    spans.Index[*Region] // the live ones, by the addresses that peers use
	leases    map[*Leases]struct{} // one for each worker
}

// NewRegistry returns a registry with no regions.
func NewRegistry(c Config) *Registry {
	g := &Registry{Config: c, pinned: map[*Region]struct{}{}, leases: map[*Leases]struct{}{}}
	for _, d := range c.Domains {
		if adapter, ok := d.(pinning.Domain); ok {
			g.lockedLimit = adapter.LockedMemoryLimit()
		}
	}
	return g
}

// Close closes all regions, and refuses new ones. If some stay pinned, it says why, and
// may be called again.
func (g *Registry) Close() (err error) {
	g.mu.Lock()
	g.closed = true
	regions := slices.Collect(maps.Keys(g.pinned))
	g.mu.Unlock()
	for _, r := range regions {
		err = errors.Join(err, r.Close())
	}
	return err
}

// Bytes returns the sum of the sizes of the regions that have not been closed.
func (g *Registry) Bytes() (sum uint64) {
	g.mu.RLock()
	defer g.mu.RUnlock()
	for r := range g.pinned {
		sum += uint64(len(r.spec.Data))
	}
	return sum
}

// RegionOf returns the live region that buf lies in, or nil. Its registrations stay open
// only under a lease that was taken before the call, so to use them call [Lease.Region].
func (g *Registry) RegionOf(buf []byte) *Region {
	g.mu.RLock()
	r := g.containing(buf)
	g.mu.RUnlock()
	return r
}

// containing is RegionOf for a caller that holds g.mu.
func (g *Registry) containing(buf []byte) *Region {
	r, _ := g.byAddress.Find(uint64(word.Address(buf)), uint64(len(buf)))
	return r
}

// BeginServing keeps all regions from being closed, until [Registry.EndServing].
func (g *Registry) BeginServing() {
	g.mu.RLock()
	race.SyncIO()
}

// EndServing undoes [Registry.BeginServing].
func (g *Registry) EndServing() {
	race.SyncIO()
	g.mu.RUnlock()
}

// Target returns the region and the bytes that a peer names, or nil if the peer lacks
// the rights. The bytes may be used until [Registry.EndServing].
func (g *Registry) Target(address, length uint64, need uct.Access) (*Region, []byte) {
	r, ok := g.byBase.Find(address, length)
	if !ok || r.spec.Access&need != need {
		return nil, nil
	}
	return r, r.spec.Data[address-r.spec.Base:][:length]
}

// inUse reports whether an operation has a buffer that overlaps data.
func (g *Registry) inUse(data []byte) bool {
	g.mu.RLock()
	workers := slices.Collect(maps.Keys(g.leases))
	g.mu.RUnlock()
	return g.copies.overlap(data) || slices.ContainsFunc(workers, func(s *Leases) bool { return s.overlap(data) })
}

// awaitUnused returns when no operation has a buffer that overlaps data.
func (g *Registry) awaitUnused(data []byte) error {
	end := g.Clock.Now().Add(g.Timeout)
	for pause := 50 * time.Microsecond; g.inUse(data); pause = min(2*pause, 5*time.Millisecond) {
		if g.Clock.Now().After(end) {
			return fmt.Errorf("%w: an operation still has a buffer in the memory; wait for it or give it up, then close again",
				ucs.ErrTimeout)
		}
		time.Sleep(pause)
	}
	return nil
}
