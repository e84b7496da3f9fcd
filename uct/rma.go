package uct

import "sync/atomic"

// RemoteRegion is a peer's region as its exported key describes it.
type RemoteRegion struct {
	Base, Length uint64
	Access       Access
	Key          []byte // [Registration.Key]; untrusted
}

// Importer is an endpoint of a resource whose [Caps.HasRMA] is true.
type Importer interface {
	// Import returns a key that can be used once the import has completed. The
	// caller closes it whatever the outcome, and before the endpoint; that also
	// cancels the completion. An error wraps ucs.ErrAccess if the owner has
	// closed the region. Any other says why this path cannot serve it.
	Import(r RemoteRegion, c Completion) (key RemoteKey, done bool, err error)
}

// RemoteKey is an imported region. Operations on it need no help from the
// target's software, and the caller has checked their range and rights.
type RemoteKey interface {
	// Close is called when no operation is pending on the key, or the endpoint
	// is about to be closed.
	Close() error
}

// MappedKey is the key of a resource with [Caps.Mapped].
type MappedKey interface {
	RemoteKey
	Mapping() *Mapping
}

// Mapping is a peer's region in our address space, for use from any goroutine
// with no lock. Data and Guard stay addressable for as long as the Mapping is
// reachable, even after its key is closed, when they no longer lead to the peer.
type Mapping struct {
	// Data is read-only unless the region has RemoteWrite.
	Data []byte
	// Guard holds Live until the owner closes the region, or the endpoint fails
	// or is closed.
	Guard *atomic.Uint64
	Live  uint64
	// MayFault is set if an access to Data can fault, as when it maps a file that can shrink.
	MayFault bool
}

// Valid reports whether the region is still there.
func (m *Mapping) Valid() bool { return m.Guard.Load() == m.Live }

// Transfer is a put or get. The transport keeps Local until the operation
// completes, and the struct itself only during the call.
type Transfer struct {
	Local []byte // 1 to [TransferCaps.Max] bytes
	// LocalKey covers Local in this resource's domain. It may be nil as
	// [TransferCaps] allows.
	LocalKey Registration
	Key      RemoteKey
	Address  uint64 // counted from [Region.Base]
	Flags    Flags
}

// TransferEndpoint is an endpoint of a resource with [Caps.Transfer].
// Outstanding operations are unordered.
type TransferEndpoint interface {
	// Put completes when later operations on this endpoint would see the bytes.
	Put(t *Transfer, c Completion) (done bool, err error)
	Get(t *Transfer, c Completion) (done bool, err error)
}

// AtomicOp is a read-modify-write. The values are those of UCX's wire format.
type AtomicOp uint8

// The atomic operations.
const (
	AtomicAdd AtomicOp = iota
	AtomicAnd
	AtomicOr
	AtomicXor
	AtomicSwap
	AtomicCompareSwap
)

// AtomicOps is a set of operations, with bit n for AtomicOp n.
type AtomicOps uint32

// AllAtomics holds AtomicAdd to AtomicCompareSwap. It will not grow with [AtomicOp].
const AllAtomics AtomicOps = 1<<(AtomicCompareSwap+1) - 1

// Has reports whether op is in the set.
func (s AtomicOps) Has(op AtomicOp) bool { return s>>op&1 != 0 }

// Atomic is an operation on a word in the target's byte order. The transport
// keeps the struct until it completes.
type Atomic struct {
	Op      AtomicOp
	Size    int // 4 or 8; Address is a multiple of it
	Operand uint64
	Compare uint64 // for AtomicCompareSwap
	Key     RemoteKey
	Address uint64
	Old     uint64 // the result
	Flags   Flags
}

// AtomicEndpoint is an endpoint of a resource with [Caps.Atomic32] or
// [Caps.Atomic64].
type AtomicEndpoint interface {
	Atomic(a *Atomic, c Completion) (done bool, err error)
}
