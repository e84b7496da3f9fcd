// Package orphans accounts for the unreceived messages of endpoints that have ended,
// and chooses which of them to discard when they keep new peers waiting.
//
// Nothing says whether a program will ever receive a message. So the choice goes by
// what it has been receiving: only messages of a kind that it leaves alone are discarded.
package orphans

import (
	"cmp"
	"slices"
	"time"

	"github.com/ucxgo/ucxgo/ucs"
)

// Kind is what a receive selects a message by.
type Kind struct {
	Active bool
	Tag    uint64 // or the id of an active message
}

// Sender is an endpoint that has ended.
type Sender struct {
	serial   uint64 // counts the senders in the order of their ends
	ended    time.Time
	overhead int // what the endpoint itself holds while its messages refer to it
	weight   int // of its messages
}

// Group is all the messages of one kind from one sender. They are discarded together,
// so that no receive finds a gap between two of them.
type Group struct {
	Sender *Sender
	Kind   Kind
}

type kindState struct {
	weight    int
	lastTaken time.Time
}

// maxRemembered bounds the kinds that are known to have been discarded.
const maxRemembered = 1024

// Ledger holds the weights of one worker's orphans, in bytes.
type Ledger struct {
	clock ucs.Clock
	limit int
	// A kind is in use for this long after a receive has taken one of it.
	inUse time.Duration

	weight    int
	senders   uint64
	groups    map[Group]int
	kinds     map[Kind]*kindState
	discarded map[Kind]struct{}

	// The last receive of a tagged orphan, and the last one with a partial mask.
	tagSender   uint64
	tagTaken    time.Time
	wild, mask  uint64
	wildMatched time.Time
	// The last receive of an active message of any id.
	anyActiveTaken time.Time
}

// NewLedger returns an empty ledger. Its times are fractions of the peer timeout.
func NewLedger(clock ucs.Clock, limit int, peerTimeout time.Duration) *Ledger {
	return &Ledger{
		clock: clock, limit: limit, inUse: peerTimeout / 2,
		groups: map[Group]int{}, kinds: map[Kind]*kindState{}, discarded: map[Kind]struct{}{},
	}
}

// Patience is how long a program gets to start receiving a sender's messages.
func (l *Ledger) Patience() time.Duration { return l.inUse / 4 }

// Excess returns by how much the orphans exceed the limit. It is 0 or less if they do not.
func (l *Ledger) Excess() int { return l.weight - l.limit }

// NewSender returns the sender for an endpoint that ends now.
func (l *Ledger) NewSender(overhead int) *Sender {
	l.senders++
	return &Sender{serial: l.senders, ended: l.clock.Now(), overhead: overhead}
}

// Add counts a message, whose weight is above 0.
func (l *Ledger) Add(g Group, weight int) {
	if g.Sender.weight == 0 {
		l.weight += g.Sender.overhead
	}
	if l.kinds[g.Kind] == nil {
		l.kinds[g.Kind] = new(kindState)
	}
	l.change(g, weight)
}

// Remove undoes Add.
func (l *Ledger) Remove(g Group, weight int) {
	l.change(g, -weight)
	if g.Sender.weight == 0 {
		l.weight -= g.Sender.overhead
	}
	if l.groups[g] == 0 {
		delete(l.groups, g)
	}
	if l.kinds[g.Kind].weight == 0 {
		delete(l.kinds, g.Kind)
	}
}

func (l *Ledger) change(g Group, by int) {
	l.weight += by
	l.groups[g] += by
	l.kinds[g.Kind].weight += by
	g.Sender.weight += by
}

// Taken notes that a receive with this mask has taken a message that was waiting. The
// sender is nil if its endpoint lives.
func (l *Ledger) Taken(g Group, mask uint64) {
	if l.weight == 0 {
		return
	}
	now := l.clock.Now()
	if state := l.kinds[g.Kind]; state != nil {
		state.lastTaken = now
	}
	delete(l.discarded, g.Kind)
	if !g.Kind.Active && g.Sender != nil {
		l.tagSender, l.tagTaken = g.Sender.serial, now
	}
	if ^mask != 0 && g.Kind.Active {
		l.anyActiveTaken = now
	} else if ^mask != 0 {
		l.wild, l.mask, l.wildMatched = g.Kind.Tag, mask, now
	}
}

// wanted reports whether the program may yet receive the group.
func (l *Ledger) wanted(g Group, now time.Time) bool {
	recent := func(t time.Time) bool { return !t.IsZero() && now.Sub(t) < l.inUse }
	_, discardedBefore := l.discarded[g.Kind]
	switch {
	case recent(l.kinds[g.Kind].lastTaken), g.Kind.Active && recent(l.anyActiveTaken):
		return true
	case !g.Kind.Active && recent(l.wildMatched) && (g.Kind.Tag^l.wild)&l.mask == 0:
		return true
	case !g.Kind.Active && recent(l.tagTaken) && l.tagSender <= g.Sender.serial:
		// Tags may differ for each message, and the program has yet to get to this sender.
		return true
	}
	return !discardedBefore && now.Sub(g.Sender.ended) < l.Patience()
}

// ChooseDiscards returns unwanted groups whose removal leaves three quarters of the
// limit, or as near to that as there are. It returns none if they would not end the
// excess. Heavy kinds of heavy senders go first.
func (l *Ledger) ChooseDiscards() map[Group]bool {
	now := l.clock.Now()
	var unwanted []Group
	for g := range l.groups {
		if !l.wanted(g, now) {
			unwanted = append(unwanted, g)
		}
	}
	rank := func(g Group) float64 { return float64(l.kinds[g.Kind].weight) * float64(g.Sender.weight) }
	slices.SortFunc(unwanted, func(a, b Group) int {
		return cmp.Or(cmp.Compare(rank(b), rank(a)), cmp.Compare(a.Sender.serial, b.Sender.serial))
	})
	chosen, lost, left := map[Group]bool{}, map[*Sender]int{}, l.weight
	for _, g := range unwanted {
		if left <= l.limit/4*3 {
			break
		}
		chosen[g] = true
		left -= l.groups[g]
		lost[g.Sender] += l.groups[g]
		if lost[g.Sender] == g.Sender.weight {
			left -= g.Sender.overhead
		}
	}
	if left > l.limit {
		return nil
	}
	for g := range chosen {
		if len(l.discarded) == maxRemembered {
			clear(l.discarded)
		}
		l.discarded[g.Kind] = struct{}{}
	}
	return chosen
}
