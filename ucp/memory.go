package ucp

import (
	"os"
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

// Register makes buf a Memory, and pins it until that is closed.
//
// A Memory made of part of an Alloc or a RegisterFile is closed with that. Peers cannot map
// it, since a mapping would give them the whole, so they reach it as they do any slice. For
// them to map a part and no more, make each part an Alloc or a file of its own.
func (c *Context) Register(buf []byte, access Access) (*Memory, error) {
	r, err := c.node.Memory.Register(buf, access)
	return (*Memory)(r), err
}

// RegisterFile makes a Memory of length bytes of a regular file or a memfd, from offset on.
// Neither need be aligned, and the file must hold the range. It must be open for reading, and
// with RemoteWrite for writing too. The caller may close it afterwards. Peers on this host map
// the range, whatever their user, and reach it as fast as an Alloc. Adapters reach it if the
// kernel pins the file.
//
// The range does not confine a peer on this host. One that has the key gets a descriptor of the
// file. Its library keeps to the range, but its own code can read the whole file, and with
// RemoteWrite change or resize it, also after [Memory.Close]. Keep what it must not have in
// another file.
//
// Without RemoteWrite the descriptor is read-only. Only root, the file's owner and those whom its
// permissions allow can reopen it to write. So a memfd or another file without a name loses its
// write permission for group and others, and a file that anybody could still write is refused.
//
// If the file shrinks, operations on the pages that it has lost give ucs.ErrAccess, here and in
// peers, and never a signal; an adapter keeps the pages that it has pinned. The program's own
// access to the lost pages of [Memory.Bytes] faults. The manual's docs/memory.md has the details.
func (c *Context) RegisterFile(file *os.File, offset int64, length int, access Access) (*Memory, error) {
	r, err := c.node.Memory.RegisterFile(file, offset, length, access)
	return (*Memory)(r), err
}

// Bytes returns the memory. That of a file is a shared mapping, which is read-only
// if the file was opened or sealed so. After an Alloc or a RegisterFile is closed,
// the slice reads as zeros for a minute, or until 4096 later ones or 1 TiB have been
// closed, and must then no longer be used.
func (m *Memory) Bytes() []byte { return m.region().Bytes() }

// Export returns the key that a peer passes to [Endpoint.Import]. Whoever holds
// it and the address of one of this context's workers has the region's rights.
func (m *Memory) Export() []byte { return slices.Clone(m.region().Key()) }

// Close revokes the region. Once it has returned nil, no peer changes the
// memory. It waits for the context's pending operations that have a buffer in it,
// receives that nothing has matched included. If one of them or a stopped peer outlasts
// the peer timeout, Close returns an error, the memory stays pinned, and Close may be
// called again.
//
// A file keeps its contents. Peers' later operations fail, but a put or an atomic that a
// peer on this host has begun may still land in the file after Close has returned.
func (m *Memory) Close() error { return m.region().Close() }
