package wireup

import (
	"fmt"
	"math"
	"slices"

	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
)

// Plan holds the ways to reach one peer, as far as the addresses tell.
type Plan struct {
	// Dialable can carry a wireup, best first.
	Dialable []*Pair
	// Absent says why the other interfaces do not lead to the peer.
	Absent []error

	pairs        []*Pair // best first
	atomicDomain uint8
}

// newPlan pairs our interfaces with those in a peer's address.
func newPlan(ifaces []*core.Iface, peer *wire.WorkerAddress, recordOf func(linkID) record) *Plan {
	p := &Plan{atomicDomain: peer.AtomicDomain}
	for _, l := range ifaces {
		p.match(l, peer)
	}
	p.findLinks(recordOf)
	p.rateLatency()
	slices.SortStableFunc(p.pairs, better)
	for _, pair := range p.pairs {
		if !pair.Caps.Paired {
			p.Dialable, pair.link.dialable = append(p.Dialable, pair), append(pair.link.dialable, pair)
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

func (p *Plan) findLinks(recordOf func(linkID) record) {
	type key struct {
		linkID
		remoteDomain uint8
	}
	links := map[key]*link{}
	for _, pair := range p.pairs {
		if !pair.Caps.Network {
			pair.link = new(link)
			continue
		}
		place := pair.place()
		k := key{linkID{pair.Device, place.Port}, pair.Remote.Domain}
		if links[k] == nil {
			links[k] = &link{linkID: k.linkID, distance: place.Distance, record: recordOf(k.linkID)}
		}
		pair.link = links[k]
		pair.link.bandwidth = max(pair.link.bandwidth, min(float32(pair.Caps.Message.Bandwidth), pair.Remote.Bandwidth))
	}
}

func (p *Plan) rateLatency() {
	ofAdapters := float32(math.MaxFloat32)
	for _, pair := range p.pairs {
		cost := pair.Caps.Message
		pair.latency = float32(cost.Overhead.Seconds()) + max(float32(cost.Latency.Seconds()), pair.Remote.Latency)
		if pair.Caps.Adapter {
			ofAdapters = min(ofAdapters, pair.latency)
		}
	}
	for _, pair := range p.pairs {
		if pair.Caps.Adapter {
			pair.latency = ofAdapters
		}
	}
}

func noHistory(linkID) record { return clean }
