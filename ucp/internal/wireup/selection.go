package wireup

import (
	"cmp"
	"slices"

	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/uct"
)

// selection is the pairs that an endpoint would use. Each single one is nil if none can serve.
type selection struct {
	first    *Pair // carries the wireup
	messages *Pair
	// host has every path for RMA within the host, since each serves other kinds of memory.
	host       []*Pair
	rails      []*Pair // widest first
	atomics    *Pair   // leads to the peer's atomic domain
	ownAtomics *Pair   // leads the peer to ours
}

// choose makes the best selection from usable, which is in a plan's order. It may change usable.
func choose(first *Pair, usable []*Pair, rails int, atomicDomain uint8) selection {
	s := selection{first: first}
	var data, network []*Pair
	for _, pair := range withoutLastResorts(usable) {
		if !pair.Data {
			continue
		}
		data = append(data, pair)
		switch {
		case !pair.Caps.HasRMA():
		case pair.Caps.Network:
			network = append(network, pair)
		default:
			s.host = append(s.host, pair)
		}
	}
	if len(data) == 0 {
		return s
	}
	slices.SortStableFunc(s.host, wider)
	s.rails = chooseRails(network, rails)

	// Messages and atomics share a rail where that is as good, which saves a connection.
	data = slices.Concat(s.rails, data)
	s.messages = slices.MinFunc(data, func(a, b *Pair) int { return cmp.Or(faster(a, b), cheaper(a, b)) })
	s.atomics = firstOf(data, func(p *Pair) bool { return p.Caps.DeviceAtomics && p.Remote.Domain == atomicDomain })
	if s.ownAtomics = s.atomics; s.atomics == nil || !s.atomics.AtomicDomain {
		s.ownAtomics = firstOf(data, func(p *Pair) bool { return p.AtomicDomain })
	}
	return s
}

// pairs lists the selection in the order of its lanes.
func (s *selection) pairs() (pairs []*Pair) {
	for _, pair := range slices.Concat([]*Pair{s.first, s.messages}, s.host, s.rails, []*Pair{s.atomics, s.ownAtomics}) {
		if pair != nil && !slices.Contains(pairs, pair) {
			pairs = append(pairs, pair)
		}
	}
	return pairs
}

// lanes is pairs, followed by copies of the rails, in turn, where one connection does not
// fill the device. paths says how many lanes a rail gets.
func (s *selection) lanes(paths func(*uct.Resource) int) []*Pair {
	lanes, wanted := s.pairs(), make([]int, len(s.rails))
	for i, pair := range s.rails {
		wanted[i] = paths(pair.Resource)
	}
	for path := 1; path < wire.MaxLanes; path++ {
		for i, pair := range s.rails {
			if path < wanted[i] {
				lanes = append(lanes, new(*pair))
			}
		}
	}
	return lanes[:min(len(lanes), wire.MaxLanes)]
}

// worseThan reports whether s is slower than t for some operation, or lacks one.
func (s *selection) worseThan(t *selection) bool {
	return t.messages != nil && (s.messages == nil || faster(t.messages, s.messages) < 0) ||
		striped(s.rails) < striped(t.rails) || len(s.rails) == 0 && len(t.rails) > 0 ||
		s.atomics == nil && t.atomics != nil || s.ownAtomics == nil && t.ownAtomics != nil
}
