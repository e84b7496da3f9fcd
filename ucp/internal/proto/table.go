package proto

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/ucxgo/ucxgo/ucp/internal/reasons"
	"github.com/ucxgo/ucxgo/ucs"
)

// Table is the best choice for each size.
type Table []sizeRange

type sizeRange struct {
	upTo   int
	choice *Choice // nil if nothing is allowed
}

// Find returns the choice for a size, or nil if only emulation could serve it
// and that is forbidden.
func (t Table) Find(size int) *Choice {
	i := 0
	for t[i].upTo < size {
		i++
	}
	return t[i].choice
}

// Extent returns the largest size that has the same choice as size, as do all between.
func (t Table) Extent(size int) int {
	i := 0
	for t[i].upTo < size {
		i++
	}
	return t[i].upTo
}

// Always reports whether p serves all sizes, and on which lane.
func (t Table) Always(p Protocol) (lane int, ok bool) {
	if c := t[0].choice; len(t) == 1 && c != nil && c.Protocol == p {
		return c.Lanes[0], true
	}
	return 0, false
}

// Select builds the table for a kind of operation. Emulation is never chosen
// for its cost, only where it is allowed and nothing else serves.
func (r *Route) Select(q Query) Table {
	choices, _ := r.offers(q)
	var fallback *Choice
	if r.Emulation {
		fallback = &Choice{Protocol: Emulated, Lanes: []int{r.Message}, Max: math.MaxInt}
	}
	return tabulate(choices, fallback)
}

// Opens returns the size up to which p serves all from 0, or -1.
func (t Table) Opens(p Protocol) int {
	if c := t[0].choice; c != nil && c.Protocol == p {
		return t[0].upTo
	}
	return -1
}

func tabulate(choices []Choice, fallback *Choice) Table {
	var t Table
	for _, upTo := range breakpoints(choices) {
		// No costs cross within a range, so any size in it decides for all. Its
		// first keeps small differences from drowning in rounding.
		size := 0
		if len(t) > 0 {
			size = t[len(t)-1].upTo + 1
		}
		best := cheapest(choices, size)
		if best == nil {
			best = fallback
		}
		if len(t) > 0 && t[len(t)-1].choice == best {
			t = t[:len(t)-1]
		}
		t = append(t, sizeRange{upTo, best})
	}
	return t
}

// breakpoints lists the sizes after which the best choice may change.
func breakpoints(choices []Choice) []int {
	points := []int{math.MaxInt}
	for i, c := range choices {
		points = append(points, max(c.Max, 0), max(c.Min-1, 0))
		for _, d := range choices[:i] {
			if x := (d.cost.fixed - c.cost.fixed) / (c.cost.perByte - d.cost.perByte); x >= 0 && x < 1<<50 {
				points = append(points, int(x), int(x)+1)
			}
		}
	}
	slices.Sort(points)
	return slices.Compact(points)
}

func cheapest(choices []Choice, size int) *Choice {
	var best *Choice
	for i := range choices {
		c := &choices[i]
		if size < c.Min || size > c.Max {
			continue
		}
		if best == nil || c.cost.at(size) < best.cost.at(size) ||
			c.cost.at(size) == best.cost.at(size) && c.cost.perByte < best.cost.perByte {
			best = c
		}
	}
	return best
}

// RuledOut says why each native protocol but the chosen one is not used.
func (r *Route) RuledOut(q Query, size int, chosen *Choice) []string {
	choices, refusals := r.offers(q)
	lines := refusals.Strings()
	for i := range choices {
		c, why := &choices[i], "estimated to be slower"
		switch {
		case chosen != nil && c.Protocol == chosen.Protocol && slices.Equal(c.Lanes, chosen.Lanes):
			continue
		case size < c.Min:
			why = fmt.Sprintf("starts at %d bytes", c.Min)
		case size > c.Max:
			why = fmt.Sprintf("ends at %d bytes", c.Max)
		}
		lines = append(lines, r.describe(c)+": "+why)
	}
	return lines
}

// Names lists the lanes of a choice.
func (r *Route) Names(c *Choice) []string {
	names := make([]string, len(c.Lanes))
	for i, lane := range c.Lanes {
		names[i] = r.Lanes[lane].Name
	}
	return names
}

func (r *Route) describe(c *Choice) string {
	return strings.Join(r.Names(c), "+") + " (" + c.Protocol.String() + ")"
}

// NoZeroCopy is the error of an operation that has no native path. absent says why there are
// no other lanes, and ban what forbids emulation.
func (r *Route) NoZeroCopy(q Query, size int, absent reasons.List, ban string) error {
	_, refusals := r.offers(q)
	all := slices.DeleteFunc(append(refusals, absent...), func(why *reasons.Reason) bool {
		return why.MessagesOnly || why.Name == "self" || r.hasOnlyMessagesOn(why.Name) // these would not have helped
	})
	return fmt.Errorf("%w\n  %s", all.Explain(fmt.Errorf("%w for %d bytes", ucs.ErrNoZeroCopy, size), r.remedy(q)), ban)
}

// hasOnlyMessagesOn reports whether a lane shows that a transport has no RMA.
func (r *Route) hasOnlyMessagesOn(transport string) bool {
	return slices.ContainsFunc(r.Lanes, func(l Lane) bool {
		return l.Caps != nil && !l.Caps.HasRMA() && strings.HasPrefix(l.Name, transport+"/")
	})
}

// remedy says what would give a native path to an operation that has none.
func (r *Route) remedy(q Query) string {
	var mapping, adapter, rdma bool
	for _, l := range r.Lanes {
		if l.Caps != nil {
			mapping, adapter = mapping || l.Caps.Mapped, adapter || l.Caps.DeviceAtomics
			rdma = rdma || l.Caps.Adapter && l.Caps.HasRMA()
		}
	}
	switch {
	case q.AtomicSize != 0 && r.DeviceAtomics && (adapter || mapping):
		return "have the owner give its atomics to an adapter that this side reaches (UCX_NET_DEVICES), or on one host to its CPU (UCX_ATOMIC_MODE=cpu)"
	case q.AtomicSize != 0 && adapter && !mapping:
		return "have the owner give its atomics to an adapter that has them (UCX_ATOMIC_MODE=device)"
	case mapping:
		return "have the owner take the region from Alloc"
	case q.AtomicSize != 0 && rdma:
		return "give both sides an adapter that has atomics (UCX_NET_DEVICES); `ucxgo info -d` marks those with atomic64"
	}
	return "give both sides shared memory or RDMA with reliable connections (see UCX_TLS, UCX_NET_DEVICES and ucxgo doctor)"
}
