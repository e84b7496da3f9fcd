package uct

import "time"

// Caps is what a resource can do and what that costs. Protocol selection reads
// nothing else. The zero value is a dialed resource that carries messages within
// one host, and wins over all others because it costs nothing: fill in Message.
type Caps struct {
	// Network is set if the resource can reach other hosts. Such resources
	// compete for a limited number of rails.
	Network bool
	// Breakable is set if a connection can fail while both workers live, and a new one may
	// work. ucp then replaces such a connection behind its endpoint, also to take a buffer back.
	// For that it keeps a copy of each message until the peer has it. [Endpoint.Close] must
	// stop the peer's puts and gets on the connection too.
	Breakable bool
	// Paired is set if endpoints are connected by exchanging their addresses
	// over another transport. The interface is then a [Pairer], else a [Dialer].
	Paired bool
	// Paths is how many endpoints to one peer it takes to fill a Paired resource. They
	// share large transfers. 0 means 1.
	Paths int
	// UCXWire is set if addresses, keys and framing are those of C UCX's
	// transport of the same name. Otherwise C peers never see the resource.
	UCXWire bool

	// Adapter is set if the ranks on a node should spread over such devices.
	// NUMANode is where the device is attached, or nil if that is unknown.
	Adapter  bool
	NUMANode *int
	// EndpointUses is the [Usage.Kind] of which each endpoint takes one from a
	// [Limited] domain, or is empty.
	EndpointUses string

	// Message is the cost of [Endpoint.Send].
	Message Cost
	// ZeroCopySend is set if the endpoints are [ZeroCopySender]s.
	ZeroCopySend bool

	// Mapped is set if the endpoints are [Importer]s whose keys are [MappedKey]s.
	Mapped bool
	// Transfer describes put and get.
	Transfer TransferCaps
	// Atomic32 and Atomic64 are the operations of an [AtomicEndpoint].
	Atomic32, Atomic64 AtomicOps
	// DeviceAtomics is set if an adapter performs those operations, so that they
	// are atomic only against others through the same [Domain] of the target.
	// Otherwise they are atomic against the target's CPU.
	DeviceAtomics bool
	// FaultSafe is set if a put, get, atomic or registration gives an error on memory
	// that it cannot access, and never a signal. See Faults in the package's comment.
	FaultSafe bool
	// RMA is the cost of a mapped access, a transfer or an atomic.
	RMA Cost
}

// HasRMA reports whether the endpoints are [Importer]s.
func (c *Caps) HasRMA() bool {
	return c.Mapped || c.Transfer.Max > 0 || c.Atomic32|c.Atomic64 != 0
}

// TransferCaps describes a [TransferEndpoint].
type TransferCaps struct {
	// Max is the largest put or get, or 0 if there is none.
	Max int
	// NeedsKey is set if a local buffer must be registered, unless it is small
	// enough for MaxCopy.
	NeedsKey bool
	// MaxCopy is the largest buffer that the transport stages through memory of
	// its own when it gets no local key.
	MaxCopy int
	// Posted is set if the target's CPU and other lanes may not see a completed
	// put or atomic until [Endpoint.Flush] has completed too.
	Posted bool
	// Register is the cost of registering and releasing a local buffer.
	Register Cost
}

// Cost estimates the time of an operation as Overhead + Latency + size/Bandwidth.
type Cost struct {
	Overhead  time.Duration // CPU time of the caller
	Latency   time.Duration // one way
	Bandwidth float64       // bytes a second; 0 if size makes no difference
}

// Seconds returns the estimate for size bytes.
func (c Cost) Seconds(size int) float64 {
	s := (c.Overhead + c.Latency).Seconds()
	if c.Bandwidth > 0 {
		s += float64(size) / c.Bandwidth
	}
	return s
}
