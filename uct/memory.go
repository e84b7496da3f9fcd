package uct

import (
	"os"
	"time"
)

// Access is what peers may do to a region.
type Access uint8

// The rights. Atomics need both.
const (
	RemoteRead Access = 1 << iota
	RemoteWrite
)

// MemoryType says where memory lives. The values are UCX's.
type MemoryType uint8

// HostMemory is memory that the CPU addresses.
const HostMemory MemoryType = 0

// Region is memory to register.
type Region struct {
	// Data is never empty, and stays pinned until the registration is closed.
	Data []byte
	// Base is the address by which peers name Data[0]. It is random, so that
	// knowing it is a proof of holding the key, and has Data's page offset. If a
	// resource of the context is a [Caps.Adapter], it has the low 31 bits of Data's address.
	Base   uint64
	Access Access
	Type   MemoryType
	// File is a sealed memfd whose first bytes Data maps, or nil for memory that
	// cannot be shared. It stays open until the registration is closed.
	File *os.File
}

// Domain registers memory. Its dynamic type must be comparable.
type Domain interface {
	// Register returns an error that wraps [errors.ErrUnsupported] if the region
	// is of a kind that the domain cannot serve. With no rights, the region is
	// only ever a local buffer.
	Register(r Region) (Registration, error)
	// Close is called after all interfaces and registrations are closed.
	Close() error
}

// Registration is a region in one domain. It is also the local key.
type Registration interface {
	// Key is what a peer passes to [Importer.Import], at most [MaxKey] bytes.
	Key() []byte
	// Close revokes the region. Once it has returned nil, new operations give
	// ucs.ErrAccess and none changes Data, except through a mapping of File,
	// which the owner defeats by unmapping it. If that is still unknown after
	// the timeout, Close returns an error, and may be called again.
	Close(timeout time.Duration) error
}
