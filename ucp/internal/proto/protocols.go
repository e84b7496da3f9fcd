// Package proto chooses how a put, get, atomic or message travels. Each protocol says
// what it can serve and at what cost; a [Table] holds the cheapest by size.
package proto

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/ucxgo/ucxgo/ucp/internal/reasons"
	"github.com/ucxgo/ucxgo/uct"
)

// MaxStaged is the most that an operation may stage without being emulated.
const MaxStaged = 8 << 10

// minPathStripe is the least that is worth giving to one of a device's several lanes. They
// add less bandwidth than another device does, and cost a put the same flush.
const minPathStripe = 64 << 10

// Protocol is a way to perform an operation.
type Protocol uint8

// The protocols.
const (
	Mapped       Protocol = iota // the CPU accesses a mapping of the region
	ZeroCopy                     // the transport accesses the caller's buffer
	Staged                       // the transport copies a small buffer first
	Registered                   // ZeroCopy, registering the buffer meanwhile
	NativeAtomic                 // the transport performs the atomic
	AtomicLoop                   // it repeats a 64-bit compare-swap, in place of an atomic that it lacks
	Emulated                     // the target's software answers messages

	Eager          // a message travels with its payload
	EagerZeroCopy  // the same, from the caller's buffer
	Rendezvous     // a rendezvous in which the receiver may read the payload itself
	RendezvousData // a rendezvous in which it asks for the payload
)

// Auto is a threshold that the costs decide.
const Auto = -1

// copySeconds is what copying one byte costs.
const copySeconds = 1 / 10e9

func (p Protocol) String() string {
	return [...]string{
		"mapped", "zero-copy", "staged", "register+zero-copy", "atomic", "compare-swap loop", "messages",
		"eager", "eager zero-copy", "rendezvous", "rendezvous fragments",
	}[p]
}

// Lane is an endpoint's lane as it relates to one region.
type Lane struct {
	Name string
	Caps *uct.Caps // the same for all lanes of one interface
	// NoKey says why the region could not be imported here.
	NoKey error
	// AtomicDevice is set if the lane leads to the region's atomic domain.
	AtomicDevice bool
	// Spare is set for a network lane that is none of the rails. It serves puts and gets only
	// if they cannot.
	Spare bool
}

// Route is all that selection knows of an endpoint and a region.
type Route struct {
	Lanes   []Lane
	Message int // the lane of messages
	Memory  uct.MemoryType
	// DeviceAtomics is set if the region's atomic domain is not the CPU.
	DeviceAtomics bool
	// MinStripe is the least that is worth giving to one of several rails.
	MinStripe int
	// The sizes from which the user wants these, or Auto.
	ZeroCopyFrom, RendezvousFrom int
	Emulation                    bool
}

// Query is a kind of operation.
type Query struct {
	// Registered is set if the local buffer of a put or get is in a live Memory.
	Registered bool
	// AtomicSize is 4 or 8, or 0 for a put or get.
	AtomicSize int
	Atomic     uct.AtomicOp
}

// Choice is a protocol on particular lanes, for sizes from Min to Max.
type Choice struct {
	Protocol Protocol
	Lanes    []int // several if the transfer is striped
	Min, Max int
	cost     line
}

// line is a cost in seconds.
type line struct{ fixed, perByte float64 }

func costOf(c uct.Cost) line { return line{c.Seconds(0), c.Seconds(1) - c.Seconds(0)} }

func (l line) plus(m line) line    { return line{l.fixed + m.fixed, l.perByte + m.perByte} }
func (l line) at(size int) float64 { return l.fixed + l.perByte*float64(size) }

// errOther means that a protocol is for another kind of lane or operation, which
// is not worth explaining.
var errOther = errors.New("does not apply")

// An offer fills in what its protocol can do on a lane that has the region's key.
type offer func(r *Route, l *Lane, q Query, c *Choice) error

var native = [...]offer{
	Mapped: offerMapped, ZeroCopy: offerZeroCopy, Staged: offerStaged,
	Registered: offerRegistered, NativeAtomic: offerAtomic, AtomicLoop: offerAtomicLoop,
}

var errDeviceDomain = errors.New("the region's atomics belong to an adapter")

func offerMapped(r *Route, l *Lane, q Query, _ *Choice) error {
	switch {
	case !l.Caps.Mapped:
		return errOther
	case r.Memory != uct.HostMemory:
		return errors.New("the region is not host memory")
	case q.AtomicSize != 0 && r.DeviceAtomics:
		return errDeviceDomain
	}
	return nil
}

func transfers(l *Lane, q Query) bool { return q.AtomicSize == 0 && l.Caps.Transfer.Max > 0 }

func unregistered(l *Lane, q Query) bool {
	return transfers(l, q) && l.Caps.Transfer.NeedsKey && !q.Registered
}

func offerZeroCopy(_ *Route, l *Lane, q Query, _ *Choice) error {
	switch {
	case !transfers(l, q):
		return errOther
	case unregistered(l, q):
		return errors.New("the local buffer is not inside a Memory")
	}
	return nil
}

func offerStaged(r *Route, l *Lane, q Query, c *Choice) error {
	if !unregistered(l, q) || l.Caps.Transfer.MaxCopy == 0 {
		return errOther
	}
	c.Max = min(l.Caps.Transfer.MaxCopy, MaxStaged)
	c.cost.perByte += copySeconds
	if r.ZeroCopyFrom != Auto {
		c.Max, c.cost = min(c.Max, r.ZeroCopyFrom-1), line{}
	}
	return nil
}

func offerRegistered(_ *Route, l *Lane, q Query, c *Choice) error {
	if !unregistered(l, q) {
		return errOther
	}
	c.cost = c.cost.plus(costOf(l.Caps.Transfer.Register))
	return nil
}

func (l *Lane) atomics(size int) uct.AtomicOps {
	if size == 4 {
		return l.Caps.Atomic32
	}
	return l.Caps.Atomic64
}

func loops(l *Lane, q Query) bool {
	return q.AtomicSize != 0 && !l.atomics(q.AtomicSize).Has(q.Atomic) && l.Caps.Atomic64.Has(uct.AtomicCompareSwap)
}

func offerAtomicLoop(r *Route, l *Lane, q Query, c *Choice) error {
	if !loops(l, q) {
		return errOther
	}
	c.cost = c.cost.plus(c.cost) // the first guess mostly fails
	return offerAtomic(r, l, Query{AtomicSize: 8, Atomic: uct.AtomicCompareSwap}, c)
}

func offerAtomic(r *Route, l *Lane, q Query, _ *Choice) error {
	switch ops := l.atomics(q.AtomicSize); {
	case q.AtomicSize == 0 || l.Caps.Mapped && ops == 0 || loops(l, q):
		return errOther
	case l.Caps.Adapter && l.Caps.Atomic32|l.Caps.Atomic64 == 0:
		return errors.New("the adapter has no atomics")
	case !ops.Has(q.Atomic):
		return fmt.Errorf("the transport lacks this %d-bit atomic", 8*q.AtomicSize)
	case !r.DeviceAtomics && l.Caps.DeviceAtomics:
		return errors.New("the region's atomics belong to the owner's CPU")
	case r.DeviceAtomics && !l.Caps.DeviceAtomics:
		return errDeviceDomain
	case r.DeviceAtomics && !l.AtomicDevice:
		return errors.New("the region's atomics belong to another adapter")
	}
	return nil
}

var (
	errOnlyMessages = errors.New("carries only messages")
	errSpare        = errors.New("beyond UCX_MAX_RMA_RAILS")
)

// offers lists the native choices, and why there are no others.
func (r *Route) offers(q Query) (choices []Choice, refusals reasons.List) {
	refuse := func(name string, weight reasons.Weight, why error) {
		refusals = append(refusals, &reasons.Reason{Name: name, Err: why, Weight: weight})
	}
	railServes := slices.ContainsFunc(r.Lanes, func(l Lane) bool {
		return l.Caps != nil && l.Caps.Network && !l.Spare && l.NoKey == nil && transfers(&l, q)
	})
	for i := range r.Lanes {
		l := &r.Lanes[i]
		switch {
		case l.Caps == nil:
			continue
		case !l.Caps.HasRMA():
			refuse(l.Name, reasons.Limited, errOnlyMessages)
			continue
		case l.NoKey != nil:
			refuse(l.Name, reasons.Refused, l.NoKey)
			continue
		case l.Spare && railServes && transfers(l, q):
			refuse(l.Name, reasons.Aside, errSpare)
			continue
		}
		for p, try := range native {
			c := Choice{Protocol: Protocol(p), Lanes: []int{i}, Max: math.MaxInt, cost: costOf(l.Caps.RMA)}
			switch err := try(r, l, q, &c); {
			case err == nil:
				choices = append(choices, c)
			case !errors.Is(err, errOther):
				refuse(r.describe(&c), reasons.Refused, err)
			}
		}
	}
	for _, p := range []Protocol{ZeroCopy, Registered} {
		rails, paths := r.stripe(choices, p, false), r.stripe(choices, p, true)
		if len(rails.Lanes) > 1 {
			choices = append(choices, rails)
		}
		if len(paths.Lanes) > len(rails.Lanes) {
			choices = append(choices, paths)
		}
	}
	return choices, refusals
}

// stripe joins the network lanes on which p works: all of them, or the first of each
// interface. Each gets an equal share, so the slowest sets the pace.
func (r *Route) stripe(choices []Choice, p Protocol, allPaths bool) Choice {
	all, least := Choice{Protocol: p, Max: math.MaxInt}, r.MinStripe
	if allPaths {
		least = max(least, minPathStripe)
	}
	for _, c := range choices {
		caps := r.Lanes[c.Lanes[0]].Caps
		joined := slices.ContainsFunc(all.Lanes, func(lane int) bool { return r.Lanes[lane].Caps == caps })
		if len(c.Lanes) == 1 && c.Protocol == p && caps.Network && (allPaths || !joined) {
			all.Lanes = append(all.Lanes, c.Lanes[0])
			all.cost = line{max(all.cost.fixed, c.cost.fixed), max(all.cost.perByte, c.cost.perByte)}
		}
	}
	all.Min = len(all.Lanes) * least
	all.cost.perByte /= float64(max(len(all.Lanes), 1))
	return all
}
