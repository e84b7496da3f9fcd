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
	// dial, if it is set, stands in for the interface's own.
	dial func(uct.Handler) (uct.Endpoint, error)
	// carried is set for the listener's connection.
	carried bool
	// linkLocal is set if Remote.Device is the peer's LinkLocalDevice.
	linkLocal bool
	// latency is that of the slower end, so that a peer's bridge comes after all its real
	// devices. All pairs of adapters get the same, so that bandwidth decides among them, except
	// that the last resorts come after the others.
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

	// A C peer chooses its own end of a lane. It would pass over a shunned link, and use a
	// link's companion along with it.
	shunned   bool
	companion *link
}

// linkID is the same for all of a host's workers.
type linkID struct{ device, remotePort string }

// Peer is the address of the remote interface.
func (p *Pair) Peer() uct.Address {
	return uct.Address{Device: p.Remote.Device, Interface: p.Remote.Interface}
}

// reach says why the peer's interface cannot be reached. If another of its device addresses
// is the one to use, that takes the first's place.
func (p *Pair) reach() error {
	if port, ok := p.Interface.(topology.Multihomed); ok && p.Remote.LinkLocalDevice != nil &&
		port.NeedsLinkLocal(p.Remote.Device) && p.reaches(p.Remote.LinkLocalDevice) {
		p.Remote.Device, p.linkLocal = p.Remote.LinkLocalDevice, true
		return nil
	}
	err := p.Reachable(p.Peer())
	if err == nil || p.Remote.SecondDevice == nil || !p.reaches(p.Remote.SecondDevice) {
		return err
	}
	p.Remote.Device = p.Remote.SecondDevice
	return nil
}

func (p *Pair) reaches(device []byte) bool {
	return p.Reachable(uct.Address{Device: device, Interface: p.Remote.Interface}) == nil
}

func (p *Pair) place() topology.Place {
	locator, ok := p.Interface.(topology.Locator)
	if !ok {
		return topology.Place{Port: string(p.Remote.Device), Distance: topology.SameSubnet}
	}
	place := locator.Locate(p.Remote.Device)
	if p.linkLocal {
		place.Distance = topology.LastResort
	}
	return place
}

func (p *Pair) lastResort() bool { return p.link.distance == topology.LastResort }

// withoutLastResorts leaves those out if there is another pair of adapters for data.
func withoutLastResorts(pairs []*Pair) []*Pair {
	if slices.ContainsFunc(pairs, func(p *Pair) bool { return p.Caps.Adapter && p.Data && !p.lastResort() }) {
		return slices.DeleteFunc(pairs, (*Pair).lastResort)
	}
	return pairs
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
