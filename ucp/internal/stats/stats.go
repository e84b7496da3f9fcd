// Package stats holds the counters of an endpoint or a worker. ucp.Stats documents each.
package stats

import (
	"github.com/ucxgo/ucxgo/uct"
)

// Kind is a kind of traffic.
type Kind uint8

// The kinds.
const (
	Mapped Kind = iota
	ZeroCopy
	Staged
	Registered
	Atomic
	Emulated
	Eager
	Rendezvous
	Stream
	Received
	Discarded
	kinds
)

// The kinds below these are those of RMA, and those that an endpoint has.
const (
	RMAKinds      = Emulated + 1
	EndpointKinds = Received + 1
)

// Traffic is a number of operations, and the bytes of their payloads.
type Traffic struct{ Ops, Bytes uint64 }

// Count adds one operation.
func (t *Traffic) Count(bytes int) {
	t.Ops++
	t.Bytes += uint64(bytes)
}

// Add adds other to t.
func (t *Traffic) Add(other Traffic) {
	t.Ops += other.Ops
	t.Bytes += other.Bytes
}

// Counters only ever rise.
type Counters struct {
	Traffic                                                          [kinds]Traffic
	Resends, DroppedGIDs, Errors, FailedEndpoints, Repairs, Rejected uint64
}

// Add adds other to c.
func (c *Counters) Add(other Counters) {
	for kind := range c.Traffic {
		c.Traffic[kind].Add(other.Traffic[kind])
	}
	c.Resends += other.Resends
	c.DroppedGIDs += other.DroppedGIDs
	c.Errors += other.Errors
	c.FailedEndpoints += other.FailedEndpoints
	c.Repairs += other.Repairs
	c.Rejected += other.Rejected
}

// AddTransport adds what an interface or a transport's endpoint has counted.
func (c *Counters) AddTransport(counted uct.Counted) {
	for _, counter := range counted.Counters() {
		switch counter.Name {
		case uct.CounterResends:
			c.Resends += counter.Value
		case uct.CounterDroppedGIDs:
			c.DroppedGIDs += counter.Value
		}
	}
}

// Bytes is the payload that a transport has carried.
type Bytes struct{ Sent, Received, RMA uint64 }

// ByTransport has the transports' names for keys.
type ByTransport map[string]Bytes

// Add adds to a transport's bytes.
func (all ByTransport) Add(transport string, more Bytes) {
	b := all[transport]
	all[transport] = Bytes{b.Sent + more.Sent, b.Received + more.Received, b.RMA + more.RMA}
}
