package wireup

import (
	"cmp"
	"fmt"
	"slices"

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
}

// Peer is the address of the remote interface.
func (p *Pair) Peer() uct.Address {
	return uct.Address{Device: p.Remote.Device, Interface: p.Remote.Interface}
}

// faster orders pairs by the cost of a small message.
func faster(a, b *Pair) int {
	return cmp.Compare(a.Caps.Message.Seconds(0), b.Caps.Message.Seconds(0))
}

// likelier orders pairs by the slower of their two ends, so that a peer's bridge
// comes after all its real devices, whichever of ours leads there.
func likelier(a, b *Pair) int {
	latency := func(p *Pair) float32 {
		return float32(p.Caps.Message.Overhead.Seconds()) + max(float32(p.Caps.Message.Latency.Seconds()), p.Remote.Latency)
	}
	return cmp.Or(cmp.Compare(latency(a), latency(b)), faster(a, b))
}

func (p *Pair) sameLocalDevice(q *Pair) bool { return p.Device == q.Device }

func (p *Pair) sameRemoteDevice(q *Pair) bool {
	return p.Remote.Domain == q.Remote.Domain && string(p.Remote.Device) == string(q.Remote.Device)
}

func (p *Pair) sameRoute(q *Pair) bool {
	return p.Caps.Network && q.Caps.Network && p.sameLocalDevice(q) && p.sameRemoteDevice(q)
}

// Plan holds the ways to reach one peer.
type Plan struct {
	// Dialable can carry a wireup, best first.
	Dialable []*Pair
	// Absent says why the other interfaces do not lead to the peer.
	Absent []error

	pairs        []*Pair
	atomicDomain uint8
}

// NewPlan pairs our interfaces with those in a peer's address.
func NewPlan(ifaces []*core.Iface, peer *wire.WorkerAddress) *Plan {
	p := &Plan{atomicDomain: peer.AtomicDomain}
	for _, l := range ifaces {
		p.match(l, peer)
	}
	slices.SortStableFunc(p.pairs, likelier)
	for _, pair := range p.pairs {
		if !pair.Caps.Paired {
			p.Dialable = append(p.Dialable, pair)
		}
	}
	if len(p.Dialable) == 0 && len(p.pairs) > 0 {
		p.Absent = append(p.Absent, fmt.Errorf("%s: needs another transport to carry its wireup", p.pairs[0]))
	}
	return p
}

func (p *Plan) match(l *core.Iface, peer *wire.WorkerAddress) {
	var reasons []error
	found, name := len(p.pairs), l.WireName()
	for i, remote := range peer.Entries {
		if remote.Name != name {
			continue
		}
		pair := &Pair{Iface: l, Remote: remote, Target: i, Data: !l.WireupOnly && !peer.WireupOnly.Has(i)}
		if err := l.Reachable(pair.Peer()); err != nil {
			reasons = append(reasons, fmt.Errorf("%s: %w", l, err))
		} else {
			p.pairs = append(p.pairs, pair)
		}
	}
	switch {
	case len(p.pairs) > found:
	case len(reasons) > 0:
		p.Absent = append(p.Absent, reasons...)
	default:
		p.Absent = append(p.Absent, fmt.Errorf("%s: the peer does not offer %s", l, l.Name))
	}
}

// Lanes chooses the lanes to open once first has answered; it stays lane 0.
// The pairs in silent were dialed and did not answer. paths says how many lanes a rail gets.
func (p *Plan) Lanes(first *Pair, silent []*Pair, rails int, paths func(*uct.Resource) int) []*Pair {
	var usable []*Pair
	for _, pair := range p.pairs {
		dead := slices.ContainsFunc(silent, func(s *Pair) bool {
			return s == pair || s.sameRoute(pair) && !first.sameRoute(pair)
		})
		if pair.Data && !dead {
			usable = append(usable, pair)
		}
	}
	lanes := []*Pair{first}
	add := func(pair *Pair) {
		if !slices.Contains(lanes, pair) && len(lanes) < wire.MaxLanes {
			lanes = append(lanes, pair)
		}
	}
	if len(usable) > 0 {
		add(usable[0]) // for messages
	}
	host, network := rmaLanes(usable, rails)
	for _, pair := range slices.Concat(host, network) {
		add(pair)
	}
	atomics := func(pair *Pair) bool { return pair.Caps.DeviceAtomics && pair.Remote.Domain == p.atomicDomain }
	if i := slices.IndexFunc(usable, atomics); i >= 0 && !slices.ContainsFunc(lanes, atomics) {
		add(usable[i])
	}
	for _, pair := range furtherPaths(network, paths) {
		add(pair)
	}
	return lanes
}

// rmaLanes takes every path within the host, since each serves other kinds of
// memory, and the widest network paths that share no device.
func rmaLanes(usable []*Pair, rails int) (host, network []*Pair) {
	for _, pair := range slices.SortedStableFunc(slices.Values(usable), wider) {
		shares := func(q *Pair) bool { return pair.sameLocalDevice(q) || pair.sameRemoteDevice(q) }
		switch {
		case !pair.Caps.HasRMA():
		case !pair.Caps.Network:
			host = append(host, pair)
		case len(network) < rails && !slices.ContainsFunc(network, shares):
			network = append(network, pair)
		}
	}
	return host, network
}

// furtherPaths returns copies of the pairs, in turn, where one connection does not fill the device.
func furtherPaths(network []*Pair, paths func(*uct.Resource) int) (further []*Pair) {
	wanted := make([]int, len(network))
	for i, pair := range network {
		wanted[i] = paths(pair.Resource)
	}
	for path := 1; path < wire.MaxLanes; path++ {
		for i, pair := range network {
			if path < wanted[i] {
				further = append(further, new(*pair))
			}
		}
	}
	return further
}

func wider(a, b *Pair) int { return cmp.Compare(b.bandwidth(), a.bandwidth()) }

func (p *Pair) bandwidth() float32 { return min(float32(p.Caps.RMA.Bandwidth), p.Remote.Bandwidth) }
