package wireup

import (
	"maps"
	"slices"
)

// exclusions are the links whose paired lanes a wireup goes without, since some were silent.
// Each try takes a [patience], so the second silence leaves only the links that have answered.
type exclusions map[linkID]exclusion

// exclusion takes in a link's other lanes too if it drops long packets, which UD sends as well.
type exclusion struct{ allLanes bool }

func (x exclusions) covers(p *Pair) bool {
	of, excluded := x[p.link.linkID]
	return excluded && (p.Caps.Paired || of.allLanes)
}

// after returns x with more links of a plan. tried has the pairs that had lanes.
func (x exclusions) after(plan *Plan, tried, silent []*Pair, dropsLong bool) exclusions {
	isSilent := func(p *Pair) bool { return slices.ContainsFunc(silent, func(s *Pair) bool { return s.link == p.link }) }
	unproven := func(p *Pair) bool {
		return isSilent(p) || !slices.ContainsFunc(tried, func(t *Pair) bool { return t.Caps.Paired && t.link == p.link })
	}
	sharesPort := func(p *Pair) bool {
		return unproven(p) && slices.ContainsFunc(silent, func(s *Pair) bool {
			return s.sameLocalDevice(p) || s.link.remotePort == p.link.remotePort
		})
	}
	suspect := isSilent
	switch {
	case len(x) > 0:
		suspect = unproven
	case slices.ContainsFunc(plan.pairs, func(p *Pair) bool { return p.Caps.Paired && !sharesPort(p) }):
		suspect = sharesPort // the fault may be of either port
	}
	more := exclusions{}
	maps.Copy(more, x)
	for _, p := range plan.pairs {
		if p.Caps.Paired && suspect(p) {
			more[p.link.linkID] = exclusion{allLanes: dropsLong}
		}
	}
	return more
}
