package uct

// Poster is an endpoint that can start a small put or an atomic with no completion, which
// costs much less than one with. It is optional, for a resource with [Caps.Transfer].
//
// Such an operation has ended once a later put, get or atomic on the endpoint has completed,
// and [Endpoint.Flush] covers it. If it fails, so does the endpoint.
type Poster interface {
	// MaxPost is the most that PostPut takes. It does not change once the endpoint is connected.
	MaxPost() int
	// PostPut copies data, which is not empty, before it returns. If reading that faults, the
	// panic leaves the endpoint as it was.
	PostPut(key RemoteKey, address uint64, data []byte, flags Flags) error
	// PostAtomic is [AtomicEndpoint.Atomic] without the result. It keeps nothing of a.
	PostAtomic(a *Atomic) error
}
