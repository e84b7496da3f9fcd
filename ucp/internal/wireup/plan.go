package wireup

import (
	"errors"
	"math"
	"slices"

	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/reasons"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
)

// Plan holds the ways to reach one peer, as far as the addresses tell.
type Plan struct {
	// Dialable can carry a wireup, best first.
	Dialable []*Pair
	// Absent says why the other interfaces do not lead to the peer.
	Absent reasons.List

	pairs        []*Pair // best first
	atomicDomain uint8
	entries      []wire.Entry // the peer's
	// emulatesAtomics says that no lane is needed for them.
	emulatesAtomics bool
}

// newPlan pairs our interfaces with those in a peer's address.
func newPlan(ifaces []*core.Iface, peer *wire.WorkerAddress, recordOf func(linkID) record) *Plan {
	p := &Plan{atomicDomain: peer.AtomicDomain, entries: peer.Entries}
	for _, l := range ifaces {
		p.match(l, peer)
	}
	p.findLinks(recordOf)
	if !peer.Native { // C's choice of its port could not be foreseen among them
		p.pairs = withoutLastResorts(p.pairs)
	}
	p.rateLatency()
	slices.SortStableFunc(p.pairs, better)
	for _, pair := range p.pairs {
		if !pair.Caps.Paired {
			p.Dialable, pair.link.dialable = append(p.Dialable, pair), append(pair.link.dialable, pair)
		}
	}
	if len(p.Dialable) == 0 && len(p.pairs) > 0 {
		p.Absent = append(p.Absent, p.pairs[0].Reason(reasons.Failed, errNoWireup))
	}
	if !peer.Native && !slices.ContainsFunc(sharedWithC, p.peerOffers) {
		p.noteLacking()
	}
	return p
}

func (p *Plan) match(l *core.Iface, peer *wire.WorkerAddress) {
	var refusals reasons.List
	refused, notOffered := reasons.Shared, reasons.Minor
	if l.Caps.Network {
		refused, notOffered = reasons.Mismatch, reasons.Mismatch
	}
	found, name := len(p.pairs), l.WireName()
	if !peer.Native {
		name = l.WireNameForC()
	}
	for i, remote := range peer.Entries {
		if remote.Name != name {
			continue
		}
		pair := &Pair{Iface: l, Remote: remote, Target: i, Data: !l.WireupOnly && !peer.WireupOnly.Has(i)}
		if err := pair.reach(); err != nil {
			refusals = append(refusals, l.Reason(refused, err))
		} else {
			p.pairs = append(p.pairs, pair)
		}
	}
	switch {
	case len(p.pairs) > found:
	case len(refusals) > 0:
		p.Absent = append(p.Absent, refusals...)
	default:
		p.Absent = append(p.Absent, l.Reason(notOffered, reasons.NotOffered(l.Name)))
	}
}

var (
	errNoWireup = errors.New("needs another transport to carry its wireup; add ud or tcp to UCX_TLS on both sides")
	errOnlyInC  = errors.New("the peer is C UCX, and ucxgo lacks its form of this transport; add rc or tcp to the peer's UCX_TLS")
)

// peerOffers reports whether the peer has a transport of this name, in UCX's form or in ours.
func (p *Plan) peerOffers(name string) bool {
	return p.hasEntry(wire.NameChecksum(name)) || p.hasEntry(wire.OwnNameChecksum(name))
}

func (p *Plan) hasEntry(name uint16) bool {
	return slices.ContainsFunc(p.entries, func(e wire.Entry) bool { return e.Name == name })
}

// noteLacking names the transports of a C peer that no setting of ours would match.
func (p *Plan) noteLacking() {
	for _, name := range []string{"dc_mlx5", "gga_mlx5", "srd", "ugni_smsg", "posix", "sysv", "xpmem"} {
		if p.hasEntry(wire.NameChecksum(name)) {
			p.Absent = append(p.Absent, &reasons.Reason{Name: name, Err: errOnlyInC, Weight: reasons.Lacking})
		}
	}
}

var sharedWithC = []string{"tcp", "rc_mlx5", "rc_verbs", "ud_mlx5", "ud_verbs"}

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
		if pair.lastResort() {
			pair.latency = math.Nextafter32(ofAdapters, math.MaxFloat32)
		} else if pair.Caps.Adapter {
			pair.latency = ofAdapters
		}
	}
}

func noHistory(linkID) record { return clean }
