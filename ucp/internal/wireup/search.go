package wireup

import (
	"math"
	"slices"
	"time"
)

// A search counts ticks and reads no clock, so that a time when this process did not run is
// not held against a path. 144 links are all dialed by the 7th tick.
const (
	searchTick = 20 * time.Millisecond
	// patience is how many ticks a better path has, once a worse one has answered and every
	// link has been dialed. It covers several lost packets, and resolving a MAC address.
	patience = 20
	// shortPatience is for a path that is no faster, or that was dead lately.
	shortPatience = 2
	// maxPatience is the most that a peer gets which was slow to answer at all.
	maxPatience = 3 * patience
	// headStart is how many ticks the other paths have before the listener's connection is tried.
	headStart = 4
)

// probeState is how far a dialable pair has been tried.
type probeState uint8

const (
	untried probeState = iota
	dialed
	answered
	failed
)

// search decides which pairs of a plan to dial, and when to stop waiting for answers. An
// active port says nothing of who is on its fabric, so only an answer shows that a path works.
//
// It begins with just the pairs that the endpoint would use if all worked. With each tick it
// adds twice as many others, of the adapters and of the rest alike.
type search struct {
	plan   *Plan
	rails  int
	states map[*Pair]probeState
	// spare, if it is set, keeps a pair out of the waves.
	spare func(*Pair) bool
	// patience is the constant of that name, or more.
	patience int

	ticks int
	// sinceAnswer counts the ticks after the first answer, and quiet those of them after the
	// last dial of a new link.
	sinceAnswer, quiet int
	// dialedAt is the tick of each dial, and lag how many the quickest answer took.
	dialedAt map[*Pair]int
	lag      int
}

func newSearch(plan *Plan, rails int) *search {
	return &search{plan: plan, rails: rails, patience: patience, states: map[*Pair]probeState{}, dialedAt: map[*Pair]int{}, lag: math.MaxInt}
}

func (s *search) hasAnswered(p *Pair) bool { return s.states[p] == answered }

func (s *search) mayWork(p *Pair) bool { return s.states[p] != failed }

// selectFrom selects among the pairs whose probes are in a state that counts.
func (s *search) selectFrom(counts func(*Pair) bool) selection {
	usable := slices.DeleteFunc(slices.Clone(s.plan.pairs), func(p *Pair) bool {
		switch {
		case !p.Caps.Network: // it either works or fails at once
			return s.states[p] == failed
		case p.link.shunned, p.link.companion != nil && !p.link.companion.passes(counts):
			return true
		case !p.Caps.Paired:
			return !counts(p)
		}
		return !p.link.passes(counts)
	})
	sel := choose(firstOf(s.plan.Dialable, counts), usable, s.rails, s.plan.atomicDomain)
	for _, p := range []*Pair{sel.first, sel.messages} {
		if p != nil && p.carried { // which serves alone
			return selection{first: p, messages: p}
		}
	}
	if s.plan.emulatesAtomics {
		sel.atomics, sel.ownAtomics = nil, nil
	}
	return sel
}

// passes reports whether one of the link's probes counts. A link on which nothing can be dialed
// has to be taken on trust.
func (l *link) passes(counts func(*Pair) bool) bool {
	return len(l.dialable) == 0 || slices.ContainsFunc(l.dialable, counts)
}

// proven is the selection among the paths that have answered.
func (s *search) proven() selection {
	return s.selectFrom(s.hasAnswered)
}

// possible is the selection if all paths work that have not failed.
func (s *search) possible() selection {
	return s.selectFrom(s.mayWork)
}

// likely is possible without the paths that were dead lately, and have not answered now.
func (s *search) likely() selection {
	return s.selectFrom(func(p *Pair) bool {
		return s.hasAnswered(p) || s.mayWork(p) && p.link.record != dead
	})
}

// probeOf returns the pair whose answer p waits for, or nil.
func (s *search) probeOf(p *Pair) *Pair {
	if !p.Caps.Paired {
		if s.hasAnswered(p) {
			return nil
		}
		return p
	}
	return s.probeOfLink(p.link)
}

// probeOfLink is probeOf for a link, which may be nil.
func (s *search) probeOfLink(l *link) *Pair {
	if l == nil || l.passes(s.hasAnswered) {
		return nil
	}
	return s.firstLeft(l)
}

// firstLeft returns the best dialable pair of a link that has not failed, or nil.
func (s *search) firstLeft(l *link) *Pair { return firstOf(l.dialable, s.mayWork) }

// awaited returns the pairs whose answers would prove a selection.
func (s *search) awaited(sel selection) (probes []*Pair) {
	for _, p := range sel.pairs() {
		if probe := s.probeOf(p); probe != nil && (p.Caps.Network || p == sel.first) {
			probes = append(probes, probe)
		}
		if probe := s.probeOfLink(p.link.companion); probe != nil {
			probes = append(probes, probe)
		}
	}
	return probes
}

// needed returns the pairs to dial without waiting for a tick, and notes them as dialed.
func (s *search) needed() []*Pair {
	return s.take(slices.Concat(s.awaited(s.possible()), s.awaited(s.likely())))
}

func (s *search) take(pairs []*Pair) (taken []*Pair) {
	for _, p := range pairs {
		if s.states[p] == untried {
			s.states[p], s.dialedAt[p] = dialed, s.ticks
			taken = append(taken, p)
		}
	}
	return taken
}

// awaitsHost reports whether a path within the host has yet to answer. Its silence is the
// peer's, so a worse path would not help.
func (s *search) awaitsHost() bool {
	first := firstOf(s.plan.Dialable, s.mayWork)
	return first != nil && !first.Caps.Network && !s.hasAnswered(first)
}

// tick returns further pairs to dial, and notes them as dialed.
func (s *search) tick() []*Pair {
	if s.awaitsHost() {
		return nil
	}
	s.ticks++
	proven := s.proven()
	if proven.first != nil {
		s.sinceAnswer++
		s.quiet++
		if possible := s.possible(); !proven.worseThan(&possible) {
			return nil
		}
	}
	wave := s.take(s.nextLinks(1 << min(s.ticks, 10)))
	if len(wave) > 0 {
		s.quiet = 0
	}
	return wave
}

// lastResort returns the further transports of the silent links, and notes them as dialed.
// They may have another service level.
func (s *search) lastResort() []*Pair {
	if s.awaitsHost() {
		return nil
	}
	return s.take(slices.DeleteFunc(slices.Clone(s.plan.Dialable), func(p *Pair) bool {
		return !p.Caps.Network || !s.silent(p.link)
	}))
}

func (s *search) noteAnswer(p *Pair) {
	s.states[p], s.lag = answered, min(s.lag, s.ticks-s.dialedAt[p])
}

// allowance is a patience for this peer. One that is slow on every path may be losing packets too.
func (s *search) allowance(ticks int) int { return max(ticks, min(2*s.lag, maxPatience)) }

// nextLinks returns a probe for each of the next n links of adapters, and of the next n others.
func (s *search) nextLinks(n int) (probes []*Pair) {
	count := map[bool]int{}
	for _, p := range s.plan.Dialable {
		next := p.Caps.Network && s.states[p] == untried && p == s.firstLeft(p.link)
		if next && p.carried {
			proven := s.proven()
			next = s.ticks > headStart && (proven.first == nil || proven.messages == nil)
			// No socket can be passed over the connection once it has been dialed.
			if local := firstOf(s.plan.Dialable, s.undecidedInHost); local != nil {
				p = local
			}
		}
		if next && count[p.Caps.Adapter] < n && (s.spare == nil || !s.spare(p)) {
			count[p.Caps.Adapter]++
			probes = append(probes, p)
		}
	}
	return probes
}

func (s *search) undecidedInHost(p *Pair) bool {
	return !p.Caps.Network && s.mayWork(p) && !s.hasAnswered(p)
}

// silent reports whether a link has been dialed, and has not answered.
func (s *search) silent(l *link) bool {
	tried := func(p *Pair) bool { return s.states[p] != untried }
	return slices.ContainsFunc(l.dialable, tried) && !slices.ContainsFunc(l.dialable, s.hasAnswered)
}

// exhausted reports whether every pair has failed.
func (s *search) exhausted() bool { return firstOf(s.plan.Dialable, s.mayWork) == nil }

// result returns the selection, and whether to wait no longer for a better one.
func (s *search) result() (sel selection, final bool) {
	sel = s.proven()
	switch {
	case sel.first == nil || s.awaitsHost():
		return sel, false
	case len(s.awaited(s.possible())) == 0:
		return sel, true
	case sel.worseThan(new(s.likely())):
		return sel, s.quiet >= s.allowance(s.patience)
	}
	return sel, s.sinceAnswer >= s.allowance(shortPatience)
}
