package mem

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ucxgo/ucxgo/internal/cause"
	"github.com/ucxgo/ucxgo/internal/cpu/word"
	"github.com/ucxgo/ucxgo/internal/kernel/mmap"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// Region is memory that is registered with a context's domains. It is ucp.Memory.
type Region struct {
	registry *Registry
	spec     uct.Region
	shared   *mmap.Shared    // nil unless from Alloc
	file     *mmap.FileRange // nil unless from RegisterFile

	registrations atomic.Pointer[registrations]
	// extending guards changes of those. It is apart from mu, since Close holds that while it
	// waits for a transfer, which may be extending the region.
	extending sync.Mutex
	further   int64 // this region's part of [Registry.further]
	final     bool  // no registration may be added

	// Under the registry's lock. A region that lies in a [Region.Mappable] one is its child,
	// and is closed before that is unmapped.
	parent   *Region
	children map[*Region]struct{}

	mu     sync.Mutex // held while opening and closing
	pinner runtime.Pinner
	closed bool
}

// Alloc returns a region of new memory that peers on this host can map.
func (g *Registry) Alloc(size int, access uct.Access) (*Region, error) {
	if err := CheckRegion(size, access); err != nil {
		return nil, &ucs.OpError{Op: "alloc", Err: err}
	}
	alloc := mmap.Alloc
	if g.Adapters {
		alloc = mmap.AllocToPin
	}
	shared, err := alloc(size+g.padding(size, access), access&uct.RemoteWrite != 0)
	if err != nil {
		return nil, &ucs.OpError{Op: "alloc", Err: g.quarantine.Explain(err)}
	}
	r := &Region{registry: g, shared: shared, spec: uct.Region{Data: shared.Data[:size:size], Access: access, File: shared.File}}
	return r.open("alloc")
}

// Register makes buf a region, and pins it until that is closed.
func (g *Registry) Register(buf []byte, access uct.Access) (*Region, error) {
	if err := CheckRegion(len(buf), access); err != nil {
		return nil, &ucs.OpError{Op: "register", Err: err}
	}
	r := &Region{registry: g, spec: uct.Region{Data: slices.Clip(buf), Access: access}}
	r.pinner.Pin(&buf[0])
	return r.open("register")
}

// RegisterFile returns a region that maps a range of a file, as peers on this host can too.
func (g *Registry) RegisterFile(file *os.File, offset int64, length int, access uct.Access) (*Region, error) {
	const op = "register file"
	if err := CheckRegion(length, access); err != nil {
		return nil, &ucs.OpError{Op: op, Err: err}
	}
	mapped, err := mmap.MapFile(file, offset, length, access)
	if err != nil {
		return nil, &ucs.OpError{Op: op, Err: g.quarantine.Explain(err)}
	}
	r := &Region{registry: g, file: mapped, spec: uct.Region{Data: mapped.Data, Access: access}}
	return r.open(op)
}

// CheckRegion says why no region can have this size and these rights.
func CheckRegion(size int, access uct.Access) error {
	if size <= 0 {
		return fmt.Errorf("%w: a region of %d bytes", ucs.ErrInvalid, size)
	}
	if access&^(uct.RemoteRead|uct.RemoteWrite) != 0 {
		return fmt.Errorf("%w: unknown access rights %#x", ucs.ErrInvalid, access)
	}
	return nil
}

func (r *Region) open(op string) (*Region, error) {
	r.mu.Lock()
	err := r.reserve()
	if err == nil {
		err = r.register()
	}
	r.mu.Unlock()
	if err != nil {
		return nil, &ucs.OpError{Op: op, Err: errors.Join(err, r.Close())}
	}
	return r, nil
}

// reserve gives r a base that no other region has, and makes the registry's Close wait for r.
func (r *Region) reserve() error {
	g, spec := r.registry, &r.spec
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		return ucs.ErrClosed
	}
	for spec.Base == 0 || g.byBase.Overlaps(spec.Base, uint64(len(spec.Data))) {
		spec.Base = g.randomBase(spec.Data)
	}
	g.pinned[r] = struct{}{}
	g.byBase.Add(spec.Base, uint64(len(spec.Data)), r)

	switch outer := g.containing(spec.Data); {
	case outer == nil:
	case outer.Mappable():
		r.parent = outer
	default:
		r.parent = outer.parent
	}
	if r.parent != nil {
		if r.parent.children == nil {
			r.parent.children = map[*Region]struct{}{}
		}
		r.parent.children[r] = struct{}{}
	}
	return nil
}

func (r *Region) register() error {
	if err := r.registerFirst(); err != nil {
		return cause.Arrange(err)
	}
	g, spec := r.registry, &r.spec
	g.mu.Lock()
	defer g.mu.Unlock()
	g.byAddress.Add(uint64(word.Address(spec.Data)), uint64(len(spec.Data)), r)
	return nil
}

// Close revokes the region, once no operation has a buffer in it. After an error the
// memory stays pinned, and Close may be called again.
func (r *Region) Close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return nil
	}
	if err := r.revoke(); err != nil {
		return &ucs.OpError{Op: "close memory", Err: err}
	}
	r.pinner.Unpin()
	r.closed = true

	g := r.registry
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.pinned, r)
	if r.parent != nil {
		delete(r.parent.children, r)
	}
	return nil
}

func (r *Region) revoke() (err error) {
	// The region leaves the indexes before the leases are looked at, and an operation takes
	// its lease before it looks in the indexes. So one of the two sees the other.
	g := r.registry
	g.mu.Lock()
	g.byBase.Remove(r)
	g.byAddress.Remove(r)
	children := slices.Collect(maps.Keys(r.children))
	workers := slices.Collect(maps.Keys(g.leases))
	g.mu.Unlock()
	for _, s := range workers {
		s.forget(r)
	}

	for _, child := range children {
		err = errors.Join(err, child.Close())
	}
	if err := g.awaitUnused(r.spec.Data); err != nil {
		return err
	}
	switch err = errors.Join(err, r.deregister()); {
	case err == nil && r.shared != nil:
		return g.quarantine.Retire(r.shared)
	case err == nil && r.file != nil:
		return g.quarantine.RetireFile(r.file)
	}
	return err
}

// Bytes returns the memory.
func (r *Region) Bytes() []byte { return r.spec.Data }

// CRegion is memory as C UCX names it. It is ucp.CRegion.
type CRegion struct {
	Address, Length uint64
	Access          uct.Access
	Key             []byte
}

// ExportC returns what a C peer needs to reach the region.
func (r *Region) ExportC() CRegion {
	// C cannot ask for a key. If they do not all fit, it emulates on the lanes that lack one.
	if deferred := r.registrations.Load().deferred; deferred != 0 && r.spec.Access != 0 {
		_ = r.extend(deferred, Required)
	}
	key, _ := wire.ParseKey(r.Key()) // it is our own
	key.Domains = slices.DeleteFunc(key.Domains, func(d wire.DomainKey) bool {
		return !slices.Contains(r.registry.DomainsOfC, d.Domain)
	})
	return CRegion{Address: key.Base, Length: key.Length, Access: key.Access, Key: key.EncodeC()}
}

// AddressOf is how peers name the start of buf, which lies in r.
func (r *Region) AddressOf(buf []byte) uint64 {
	return r.spec.Base + uint64(word.Address(buf)-word.Address(r.spec.Data))
}

// Allows reports whether peers have a right to r, which may be nil.
func (r *Region) Allows(right uct.Access) bool { return r != nil && r.spec.Access&right != 0 }

// Lends reports whether a message may carry the key of r, which may be nil, so that the peer
// can use a right on a buffer in it.
func (r *Region) Lends(right uct.Access) bool { return r.Allows(right) && !r.registry.WithholdKeys }

// Mappable reports whether the region has a mapping of its own, which peers on this host can map too.
func (r *Region) Mappable() bool { return r.shared != nil || r.file != nil }
