package proto

import "math"

// maxEager is where rendezvous takes over whatever the costs say, as a receiver
// may have to hold all of an eager message.
const maxEager = 256 << 10

// rendezvousSeconds is the bookkeeping of one, on both sides.
const rendezvousSeconds = 1.5e-6

// Send is a kind of message.
type Send struct {
	// Registered is set if the payload is one slice in a live Memory, and Exported
	// if the peer may be given its key to read it. Mappable is set if, besides, shm maps it.
	Registered, Exported, Mappable bool
	// Rendezvous rules the eager protocols out.
	Rendezvous bool
}

// SelectSend builds the table for a kind of message. It has no gaps.
func (r *Route) SelectSend(q Send) Table {
	caps := r.Lanes[r.Message].Caps
	message := r.messageCost()
	handshake := line{fixed: 2*message.fixed + rendezvousSeconds}
	lanes := []int{r.Message}

	choices := []Choice{{Protocol: RendezvousData, Lanes: lanes, Max: math.MaxInt, cost: message.plus(handshake)}}
	for i, l := range r.Lanes {
		if l.Caps == nil || !l.Caps.Mapped && l.Caps.Transfer.Max == 0 {
			continue
		}
		cost, least := costOf(l.Caps.RMA).plus(handshake), 1
		switch {
		case q.Exported && r.endsInMessages(&l, q):
			least = maxEager + 1
		case q.Exported:
		case l.Caps.Transfer.NeedsKey: // a device lets go of a buffer at once, where a peer's CPU may not
			cost = cost.plus(costOf(l.Caps.Transfer.Register))
		default:
			continue
		}
		choices = append(choices, Choice{Protocol: Rendezvous, Lanes: []int{i}, Min: least, Max: math.MaxInt, cost: cost})
	}
	if q.Rendezvous {
		return tabulate(choices, nil)
	}
	eager := Choice{Protocol: Eager, Lanes: lanes, Max: maxEager, cost: message}
	if t := r.RendezvousFrom; t != Auto {
		eager.Max, eager.cost = t-1, line{}
	}
	if q.Registered && caps.ZeroCopySend {
		direct := eager
		direct.Protocol, direct.Min = EagerZeroCopy, r.ZeroCopyFrom
		if r.ZeroCopyFrom == Auto {
			direct.Min = MaxStaged / 2
		}
		eager.Max = min(eager.Max, direct.Min-1)
		choices = append(choices, direct)
	}
	return tabulate(append(choices, eager), nil)
}

// endsInMessages reports whether, within a host, the receiver would ask for the payload rather
// than read it on l. A rendezvous that the costs alone call for then only adds its handshake.
func (r *Route) endsInMessages(l *Lane, q Send) bool {
	if q.Mappable || q.Rendezvous || r.RendezvousFrom != Auto || l.Caps.Network {
		return false
	}
	return l.Caps.Mapped || costOf(l.Caps.RMA).perByte > r.fragmentCost().perByte
}

// messageCost includes the receiver's copy.
func (r *Route) messageCost() line {
	return costOf(r.Lanes[r.Message].Caps.Message).plus(line{perByte: copySeconds})
}

// fragmentCost is for a payload in many messages. Within a host the transport is
// the sender's copy, and the receiver's runs beside it.
func (r *Route) fragmentCost() line {
	if caps := r.Lanes[r.Message].Caps; !caps.Network {
		return costOf(caps.Message)
	}
	return r.messageCost()
}

// Beats reports whether c moves size bytes sooner than messages would.
func (r *Route) Beats(c *Choice, size int) bool {
	messages := r.fragmentCost()
	return c.Protocol != Emulated && c.cost.at(size) <= messages.at(size)+messages.fixed
}
