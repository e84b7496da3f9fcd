package wireup

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/settings"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
)

// maxOffered is more lanes than C takes to one device on its default settings.
const maxOffered = 4

// These are worse than any real path's, in seconds and in bytes a second.
const decoyLatency, decoyBandwidth = 0.01, 1e6

var shunnedCure = fmt.Sprintf("if others would, leave those out of its %s", settings.Devices.Name())

// foreseeC marks the links that a C peer would use. We choose which of our ports it learns of,
// and it then chooses among its own by their attributes alone: the widest for data, and the
// quickest for its wireup messages. Both must therefore answer.
func (p *Plan) foreseeC() {
	p.emulatesAtomics = true
	byDevice := map[string][]*Pair{}
	for _, pair := range p.pairs {
		if pair.Caps.Adapter {
			byDevice[pair.Device], pair.link.shunned = append(byDevice[pair.Device], pair), true
		}
	}
	for _, pairs := range byDevice {
		widest, quickest := slices.MinFunc(pairs, widerForC).link, slices.MinFunc(pairs, quickerForC).link
		widest.shunned, quickest.shunned = false, false
		if widest != quickest {
			widest.companion, quickest.companion = quickest, widest
		}
	}
	isShunned := func(pair *Pair) bool { return pair.link.shunned }
	last := slices.DeleteFunc(slices.Clone(p.Dialable), func(pair *Pair) bool { return !isShunned(pair) })
	p.Dialable = append(slices.DeleteFunc(p.Dialable, isShunned), last...)
}

func (p *Plan) shuns() bool {
	return slices.ContainsFunc(p.pairs, func(pair *Pair) bool { return pair.link.shunned })
}

func quickerForC(a, b *Pair) int {
	x, y := &a.Remote, &b.Remote
	return cmp.Or(cmp.Compare(x.Latency+x.Overhead, y.Latency+y.Overhead),
		cmp.Compare(y.Caps.Priority(), x.Caps.Priority()), cmp.Compare(a.Target, b.Target))
}

func widerForC(a, b *Pair) int {
	return cmp.Or(cmp.Compare(b.link.bandwidth, a.link.bandwidth), quickerForC(a, b))
}

// CPath is what a Request to a C peer is made from.
type CPath struct {
	// Carrier takes the Request, and the messages too unless C takes a paired lane.
	Carrier *Pair
	// Offer has the paired lanes. They share an interface, so that C cannot mistake which of our
	// keys serves a lane. There is one for each of C's devices, as it takes for granted that
	// it gets all it chooses.
	Offer []*Pair

	plan *Plan
	data *Pair // on the device that C is to choose
}

// pathToC needs a selection that has a first pair.
func (p *Plan) pathToC(sel *selection) *CPath {
	path := &CPath{plan: p, Carrier: sel.first, data: cmp.Or(sel.messages, sel.first)}
	if !path.data.Caps.Paired {
		path.Carrier = path.data
	}
	if len(sel.rails) > 0 {
		path.data = sel.rails[0]
	}
	for _, pair := range slices.SortedStableFunc(slices.Values(p.pairs), path.dataFirst) {
		alike := len(path.Offer) == 0 || pair.Iface == path.Offer[0].Iface
		if pair.Caps.Paired && pair.Data && pair.Device == path.data.Device && alike && len(path.Offer) < maxOffered {
			path.Offer = append(path.Offer, pair)
		}
	}
	return path
}

func (c *CPath) dataFirst(a, b *Pair) int {
	switch isA, isB := a.link == c.data.link, b.link == c.data.link; {
	case isA == isB:
		return wider(a, b)
	case isA:
		return -1
	}
	return 1
}

// Entry returns what the Request says of an interface, or false if it leaves that out.
//
// C chooses its lanes anew from the Request. If it has an endpoint already, and cannot change
// that, it aborts unless it finds its old choice again. So the paths that have not been chosen
// are listed too, as far slower than they are. Only where there is RC can adapters be left out,
// since such an endpoint then sends a Request of its own, and ignores ours.
//
// inUse says that C may be sending to the interface already. It is then given no cause to
// change lanes in the middle of a message. Nor is it if it may have a lane there for its puts.
func (c *CPath) Entry(w *core.Worker, iface *core.Iface, inUse bool) (_ wire.Entry, listed bool) {
	pairs := slices.DeleteFunc(slices.Clone(c.plan.pairs), func(p *Pair) bool { return p.Iface != iface })
	if len(pairs) == 0 {
		return wire.Entry{}, false
	}
	entry := iface.EntryForC()
	entry.Caps |= putsOffered(w, iface)
	entry.Device = iface.DeviceFor(&slices.MinFunc(pairs, c.dataFirst).Remote)
	switch {
	case iface.Device == c.data.Device, iface == c.Carrier.Iface && len(c.data.link.dialable) == 0:
		return entry, true
	case iface.Caps.Adapter && firstOf(c.plan.pairs, func(p *Pair) bool { return p.Caps.Paired }) != nil:
		return entry, false
	}
	if !inUse && putsOffered(w, iface) == 0 {
		entry.Latency, entry.Bandwidth = decoyLatency, decoyBandwidth
	}
	return entry, true
}

// AnswerC finds our side of each paired lane in a C peer's request. Each Remote of
// the result has that lane's endpoint address alone.
//
// The request does not say which of our devices C has in mind, so this follows C's
// own choice: the widest first, and none twice while another is free.
func AnswerC(ifaces []*core.Iface, request *wire.Address) ([]*Pair, error) {
	plan := newPlan(ifaces, &wire.WorkerAddress{Address: *request}, noHistory)
	candidates := slices.SortedStableFunc(slices.Values(plan.pairs), wider)
	var lanes []*Pair
	for i, entry := range request.Entries {
		if len(entry.Endpoints) == 0 {
			continue
		}
		var best *Pair
		for _, pair := range candidates {
			taken := func(p *Pair) bool { return slices.ContainsFunc(lanes, p.sameLocalDevice) }
			if pair.Target == i && pair.Caps.Paired && (best == nil || taken(best) && !taken(pair)) {
				best = pair
			}
		}
		if best == nil {
			return nil, plan.Absent.Explain(errors.New("no interface leads to it"), "")
		}
		for n := range entry.Endpoints {
			lane := *best
			lane.Remote.Endpoints = entry.Endpoints[n : n+1]
			lanes = append(lanes, &lane)
		}
		if len(lanes) >= wire.MaxLanes {
			return nil, fmt.Errorf("there are more than %d", wire.MaxLanes-1)
		}
	}
	return lanes, nil
}
