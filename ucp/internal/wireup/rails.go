package wireup

import (
	"slices"
)

// chooseRails returns up to limit pairs that share no port, widest first. They share an
// adapter, and so its slot's bandwidth, only if too few others are as wide.
func chooseRails(pairs []*Pair, limit int) (rails []*Pair) {
	if limit == 1 && len(pairs) > 0 { // the usual case, which a search asks for many times
		return []*Pair{slices.MinFunc(pairs, wider)}
	}
	pairs = slices.SortedStableFunc(slices.Values(pairs), wider)
	for len(pairs) > 0 && len(rails) < limit {
		alike := 1
		for alike < len(pairs) && wider(pairs[0], pairs[alike]) == 0 {
			alike++
		}
		for _, ends := range []func(*Pair) (local, remote end){adapters, ports} {
			if len(rails) < limit {
				rails = append(rails, newMatching(pairs[:alike], rails, ends).grow(limit-len(rails))...)
			}
		}
		pairs = pairs[alike:]
	}
	// A narrow rail can slow the others by more than it adds.
	best := min(len(rails), 1)
	for n := 2; n <= len(rails); n++ {
		if striped(rails[:n]) > striped(rails[:best]) {
			best = n
		}
	}
	return rails[:best]
}

// striped is the bandwidth of rails that get equal shares, so that the last sets the pace.
func striped(rails []*Pair) float32 {
	if len(rails) == 0 {
		return 0
	}
	return float32(len(rails)) * rails[len(rails)-1].bandwidth()
}

// end is an adapter, or one of its ports, on one side.
type end struct {
	domain uint8
	port   string
}

func adapters(p *Pair) (local, remote end) {
	return end{domain: p.DomainNumber}, end{domain: p.Remote.Domain}
}

func ports(p *Pair) (local, remote end) {
	return end{p.DomainNumber, p.Device}, end{p.Remote.Domain, p.link.remotePort}
}

// matching finds as many pairs as possible that share no end. Taking the best pair each time
// would not do: it may use the only remote end that another local one reaches.
type matching struct {
	ends     func(*Pair) (local, remote end)
	locals   []end // by their best pair
	from     map[end][]*Pair
	byRemote map[end]*Pair
}

// newMatching leaves out the pairs that share an end with one that is taken.
func newMatching(pairs, taken []*Pair, ends func(*Pair) (local, remote end)) *matching {
	m := &matching{ends: ends, from: map[end][]*Pair{}, byRemote: map[end]*Pair{}}
	for _, pair := range pairs {
		local, remote := ends(pair)
		shares := func(t *Pair) bool {
			l, r := ends(t)
			return l == local || r == remote
		}
		if slices.ContainsFunc(taken, shares) {
			continue
		}
		if m.from[local] == nil {
			m.locals = append(m.locals, local)
		}
		m.from[local] = append(m.from[local], pair)
	}
	return m
}

// grow returns up to limit pairs.
func (m *matching) grow(limit int) (matched []*Pair) {
	for _, local := range m.locals {
		if len(m.byRemote) < limit {
			m.place(local, map[end]bool{})
		}
	}
	for _, local := range m.locals {
		for _, pair := range m.from[local] {
			if _, remote := m.ends(pair); m.byRemote[remote] == pair {
				matched = append(matched, pair)
			}
		}
	}
	return matched
}

// place gives a local end a free remote one, or else one whose holder can move.
func (m *matching) place(local end, visited map[end]bool) (placed bool) {
	for _, pair := range m.from[local] {
		if _, remote := m.ends(pair); m.byRemote[remote] == nil {
			m.byRemote[remote] = pair
			return true
		}
	}
	for _, pair := range m.from[local] {
		_, remote := m.ends(pair)
		if visited[remote] {
			continue
		}
		visited[remote] = true
		holder, _ := m.ends(m.byRemote[remote])
		if moved := m.place(holder, visited); moved {
			m.byRemote[remote] = pair
			return true
		}
	}
	return false
}
