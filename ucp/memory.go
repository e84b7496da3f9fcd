package ucp

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"sync"

	"github.com/ucxgo/ucxgo/internal/cpu/word"
	"github.com/ucxgo/ucxgo/internal/kernel/mmap"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// Access is what peers may do to a [Memory].
type Access = uct.Access

// The rights. Atomics need both. Memory with neither serves as a local buffer
// that needs no registering for each operation.
const (
	RemoteRead  = uct.RemoteRead
	RemoteWrite = uct.RemoteWrite
)

// Memory is a region that peers can be given access to.
type Memory struct {
	context *Context
	region  uct.Region
	shared  *mmap.Shared // nil unless from Alloc
	key     []byte

	// Under the context's lock: slices of an Alloc that were registered again.
	parent   *Memory
	children map[*Memory]struct{}

	mu            sync.Mutex // held while opening and closing
	pinner        runtime.Pinner
	registrations []uct.Registration // by domain; nil where there is none
	closed        bool
}

// Alloc returns size zero bytes that peers on this host can map, which makes
// them the fastest to reach.
func (c *Context) Alloc(size int, access Access) (*Memory, error) {
	err := checkRegion(size, access)
	if err != nil {
		return nil, &ucs.OpError{Op: "alloc", Err: err}
	}
	shared, err := mmap.Alloc(size, access&RemoteWrite != 0)
	if err != nil {
		return nil, &ucs.OpError{Op: "alloc", Err: c.quarantine.Explain(err)}
	}
	m := &Memory{context: c, shared: shared, region: uct.Region{Data: shared.Data, Access: access, File: shared.File}}
	return m.open("alloc")
}

// Register makes buf a Memory, and pins it until that is closed. A Memory made
// of part of an Alloc is closed with it.
func (c *Context) Register(buf []byte, access Access) (*Memory, error) {
	if err := checkRegion(len(buf), access); err != nil {
		return nil, &ucs.OpError{Op: "register", Err: err}
	}
	m := &Memory{context: c, region: uct.Region{Data: slices.Clip(buf), Access: access}}
	m.pinner.Pin(&buf[0])
	return m.open("register")
}

func checkRegion(size int, access Access) error {
	if size <= 0 {
		return fmt.Errorf("%w: a region of %d bytes", ucs.ErrInvalid, size)
	}
	if access&^(RemoteRead|RemoteWrite) != 0 {
		return fmt.Errorf("%w: unknown access rights %#x", ucs.ErrInvalid, access)
	}
	return nil
}

// randomBase picks the address by which peers name data. It lies above all real
// addresses, so that one is never taken for the other.
func randomBase(data []byte) uint64 {
	page := uint64(os.Getpagesize())
	return (1<<62|randomID()>>2)&^(page-1) | uint64(word.Address(data))%page
}

func (m *Memory) open(op string) (*Memory, error) {
	m.mu.Lock()
	err := m.enter()
	if err == nil {
		err = m.register()
	}
	m.mu.Unlock()
	if err != nil {
		return nil, &ucs.OpError{Op: op, Err: errors.Join(err, m.Close())}
	}
	return m, nil
}

// enter reserves a base, and makes the context's Close wait for m.
func (m *Memory) enter() error {
	c, r := m.context, &m.region
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return ucs.ErrClosed
	}
	for r.Base == 0 || c.byBase.Overlaps(r.Base, uint64(len(r.Data))) {
		r.Base = randomBase(r.Data)
	}
	c.memories[m] = struct{}{}
	c.byBase.Add(r.Base, uint64(len(r.Data)), m)
	if outer := c.containing(r.Data); outer != nil {
		if m.parent = outer.parent; outer.shared != nil {
			m.parent = outer
		}
	}
	if m.parent != nil {
		if m.parent.children == nil {
			m.parent.children = map[*Memory]struct{}{}
		}
		m.parent.children[m] = struct{}{}
	}
	return nil
}

func (m *Memory) register() error {
	c, r := m.context, m.region
	key := wire.Key{
		Context: c.id, Base: r.Base, Length: uint64(len(r.Data)),
		Access: r.Access, Type: r.Type, AtomicDomain: c.atomicDomain,
	}
	m.registrations = make([]uct.Registration, len(c.domains))
	for i, d := range c.domains {
		registration, err := d.Register(r)
		if errors.Is(err, ucs.ErrUnsupported) {
			continue
		} else if err != nil {
			return err
		}
		m.registrations[i] = registration
		if r.Access != 0 {
			key.Domains = append(key.Domains, wire.DomainKey{Domain: c.domainIndex(d), Key: registration.Key()})
		}
	}
	m.key = key.Encode()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.byAddress.Add(uint64(word.Address(r.Data)), uint64(len(r.Data)), m)
	return nil
}

// Bytes returns the memory. After an Alloc is closed, the slice reads as zeros
// for a minute, or until 4096 later ones or 1 TiB have been closed, and must then
// no longer be used.
func (m *Memory) Bytes() []byte { return m.region.Data }

// Export returns the key that a peer passes to [Endpoint.Import]. Whoever holds
// it and the address of one of this context's workers has the region's rights.
func (m *Memory) Export() []byte { return slices.Clone(m.key) }

// Close revokes the region. Once it has returned nil, no peer changes the
// memory. It waits for the context's pending operations that have a buffer in it,
// receives that nothing has matched included. If one of them or a stopped peer outlasts
// the peer timeout, Close returns an error, the memory stays pinned, and Close may be
// called again.
func (m *Memory) Close() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed {
		return nil
	}
	if err := m.revoke(); err != nil {
		return &ucs.OpError{Op: "close memory", Err: err}
	}
	m.pinner.Unpin()
	m.closed = true

	c := m.context
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.memories, m)
	if m.parent != nil {
		delete(m.parent.children, m)
	}
	return nil
}

func (m *Memory) revoke() (err error) {
	c := m.context
	c.mu.Lock()
	c.byBase.Remove(m)
	c.byAddress.Remove(m)
	children := slices.Collect(maps.Keys(m.children))
	c.mu.Unlock()

	for _, child := range children {
		err = errors.Join(err, child.Close())
	}
	if err := c.awaitUnused(m.region.Data); err != nil {
		return err
	}
	for i, registration := range m.registrations {
		if registration == nil {
			continue
		}
		if failed := registration.Close(c.peerTimeout); failed != nil {
			err = errors.Join(err, failed)
		} else {
			m.registrations[i] = nil
		}
	}
	if err != nil || m.shared == nil {
		return err
	}
	return c.quarantine.Retire(m.shared)
}

// containing finds the live Memory that buf lies in. The caller holds c.mu.
func (c *Context) containing(buf []byte) *Memory {
	m, _ := c.byAddress.Find(uint64(word.Address(buf)), uint64(len(buf)))
	return m
}

// memoryOf finds the live Memory that buf lies in. Its registrations stay open while
// the caller holds a [lease] on buf that it took before.
func (c *Context) memoryOf(buf []byte) *Memory {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.containing(buf)
}

// addressOf is how peers name the start of buf, which lies in m.
func (m *Memory) addressOf(buf []byte) uint64 {
	return m.region.Base + uint64(word.Address(buf)-word.Address(m.region.Data))
}

// registration is nil unless m, which may be nil, is registered with the domain.
func (m *Memory) registration(domain uint8) uct.Registration {
	if m == nil || domain < wire.FirstDomain {
		return nil
	}
	return m.registrations[domain-wire.FirstDomain]
}

// mappable reports whether a peer on this host can write to m through a mapping.
func (m *Memory) mappable() bool {
	return m != nil && m.shared != nil && m.region.Access&RemoteWrite != 0
}

// target returns the bytes that a peer names, or nil if it has no right to
// them. The caller holds c.mu for as long as it uses them.
func (c *Context) target(address, length uint64, need Access) (*Memory, []byte) {
	m, ok := c.byBase.Find(address, length)
	if !ok || m.region.Access&need != need {
		return nil, nil
	}
	return m, m.region.Data[address-m.region.Base:][:length]
}
