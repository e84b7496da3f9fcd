package ucp

import (
	"slices"

	"github.com/ucxgo/ucxgo/ucp/internal/mem"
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
type Memory mem.Region

func (m *Memory) region() *mem.Region { return (*mem.Region)(m) }

// Alloc returns size zero bytes that peers on this host can map, which makes
// them the fastest to reach.
func (c *Context) Alloc(size int, access Access) (*Memory, error) {
	r, err := c.node.Memory.Alloc(size, access)
	return (*Memory)(r), err
}

// Register makes buf a Memory, and pins it until that is closed. A Memory made
// of part of an Alloc is closed with it.
func (c *Context) Register(buf []byte, access Access) (*Memory, error) {
	r, err := c.node.Memory.Register(buf, access)
	return (*Memory)(r), err
}

// Bytes returns the memory. After an Alloc is closed, the slice reads as zeros
// for a minute, or until 4096 later ones or 1 TiB have been closed, and must then
// no longer be used.
func (m *Memory) Bytes() []byte { return m.region().Bytes() }

// Export returns the key that a peer passes to [Endpoint.Import]. Whoever holds
// it and the address of one of this context's workers has the region's rights.
func (m *Memory) Export() []byte { return slices.Clone(m.region().Key()) }

// Close revokes the region. Once it has returned nil, no peer changes the
// memory. It waits for the context's pending operations that have a buffer in it,
// receives that nothing has matched included. If one of them or a stopped peer outlasts
// the peer timeout, Close returns an error, the memory stays pinned, and Close may be
// called again.
func (m *Memory) Close() error { return m.region().Close() }
