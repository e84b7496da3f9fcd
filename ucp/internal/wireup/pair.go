package wireup

import (
	"cmp"
	"slices"

	"github.com/ucxgo/ucxgo/internal/uctext/topology"
	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/uct"
)

// Pair is a possible lane: one of our interfaces and one of the peer's.
type Pair struct {
	*core.Iface
	Remote wire.Entry
	Target int  // the index of Remote in the peer's address
	Data   bool // both sides allow more than wireup on it

	link *link
	// latency is that of the slower end, so that a peer's bridge comes after all its real
	// devices. All pairs of adapters get the same, so that bandwidth decides among them.
	latency float32
}

// link is one of our devices and one of the peer's. If packets pass between them on one
// transport, they are taken to pass on all.
type link struct {
	linkID
	distance  topology.Distance
	bandwidth float32 // of its widest pair
	dialable  []*Pair // best first
	record    record
}

// linkID is the same for all of a host's workers.
type linkID struct{ device, remotePort string }

// Peer is the address of the remote interface.
func (p *Pair) Peer() uct.Address {
	return uct.Address{Device: p.Remote.Device, Interface: p.Remote.Interface}
}

// reach says why the peer's interface cannot be reached. If only its second device address
// can be, that takes the first's place.
func (p *Pair) reach() error {
	err := p.Reachable(p.Peer())
	second := uct.Address{Device: p.Remote.SecondDevice, Interface: p.Remote.Interface}
	if err == nil || second.Device == nil || p.Reachable(second) != nil {
		return err
	}
	p.Remote.Device = second.Device
	return nil
}

func (p *Pair) place() topology.Place {
	if locator, ok := p.Interface.(topology.Locator); ok {
		return locator.Locate(p.Remote.Device)
	}
	return topology.Place{Port: string(p.Remote.Device), Distance: topology.SameSubnet}
}

func (p *Pair) sameLocalDevice(q *Pair) bool { return p.Device == q.Device }

// bandwidth is that of puts and gets.
func (p *Pair) bandwidth() float32 { return min(float32(p.Caps.RMA.Bandwidth), p.Remote.Bandwidth) }

func wider(a, b *Pair) int { return cmp.Compare(b.bandwidth(), a.bandwidth()) }

// faster orders pairs by the differences that are worth waiting for.
func faster(a, b *Pair) int {
	return cmp.Or(cmp.Compare(a.latency, b.latency), cmp.Compare(b.link.bandwidth, a.link.bandwidth))
}

// better orders equally fast pairs by how likely they are to work, and then by our own cost.
func better(a, b *Pair) int {
	return cmp.Or(faster(a, b), cmp.Compare(a.link.record, b.link.record),
		cmp.Compare(a.link.distance, b.link.distance), cheaper(a, b))
}

func cheaper(a, b *Pair) int {
	return cmp.Compare(a.Caps.Message.Seconds(0), b.Caps.Message.Seconds(0))
}

// firstOf returns the first pair that suits, or nil.
func firstOf(pairs []*Pair, suits func(*Pair) bool) *Pair {
	if i := slices.IndexFunc(pairs, suits); i >= 0 {
		return pairs[i]
	}
	return nil
}
