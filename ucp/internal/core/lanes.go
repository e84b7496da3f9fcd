package core

import (
	"cmp"
	"iter"
	"slices"

	"github.com/ucxgo/ucxgo/ucp/internal/proto"
)

// LaneSet has bit n for lane n.
type LaneSet uint32

// Has reports whether a lane is in the set.
func (s LaneSet) Has(index int) bool { return s>>index&1 != 0 }

// NewLane returns a lane that has no connection, and that [Endpoint.AddLane] would put
// behind the others. remoteDomain is the slot of the peer's keys that serves it.
func (e *Endpoint) NewLane(iface *Iface, remoteDomain uint8) *Lane {
	return &Lane{endpoint: e, index: len(e.lanes), Iface: iface, RemoteDomain: remoteDomain}
}

// AddLane adds the lane that NewLane has returned last.
func (e *Endpoint) AddLane(l *Lane) { e.lanes = append(e.lanes, l) }

// RemoveLane leaves the place of l empty, and l open.
func (e *Endpoint) RemoveLane(l *Lane) {
	if l.index < len(e.lanes) && e.lanes[l.index] == l {
		e.lanes[l.index] = nil
	}
}

// DropLane closes a lane that the endpoint can do without, and leaves its place empty.
func (e *Endpoint) DropLane(l *Lane) {
	l.Close()
	e.RemoveLane(l)
}

// KeepOnly closes all other lanes, and makes l lane 0.
func (e *Endpoint) KeepOnly(l *Lane) {
	for other := range e.OpenLanes() {
		if other != l {
			other.Close()
		}
	}
	e.lanes, l.index = []*Lane{l}, 0
}

// ReplaceLane closes old, and puts l in its place, with its role and with the control
// messages that have not left. l may come from another place, or from another endpoint.
// Nothing may be in flight on old. Call [Endpoint.LanesChanged] afterwards.
func (e *Endpoint) ReplaceLane(old, l *Lane) {
	l.endpoint.RemoveLane(l)
	l.endpoint, l.index = e, old.index
	e.lanes[l.index] = l
	if e.messages == old {
		e.attributeMessages()
		e.messages = l
	}
	l.outbox.takeOver(&old.outbox)
	old.Close()
}

// LanesChanged makes the protocols work out their routes and keys again.
func (e *Endpoint) LanesChanged() {
	e.notify(LanesChanged)
	if e.Paused() {
		e.worker.Later(e.applyPause)
	}
}

// Lanes returns the lanes by index, with nil where one was dropped.
func (e *Endpoint) Lanes() []*Lane { return e.lanes }

// OpenLanes yields the lanes that have a connection.
func (e *Endpoint) OpenLanes() iter.Seq[*Lane] {
	return func(yield func(*Lane) bool) {
		for _, l := range e.lanes {
			if l != nil && l.conn != nil && !yield(l) {
				return
			}
		}
	}
}

// OpenLaneSet is OpenLanes as a set.
func (e *Endpoint) OpenLaneSet() (set LaneSet) {
	for l := range e.OpenLanes() {
		set |= l.Set()
	}
	return set
}

// Messages returns the lane on which we send messages. It is nil early in a handshake.
func (e *Endpoint) Messages() *Lane { return e.messages }

// SetMessages chooses that lane.
func (e *Endpoint) SetMessages(l *Lane) { e.messages = l }

// Route returns what the choice of a protocol needs to know of the lanes and the settings.
func (e *Endpoint) Route() proto.Route {
	s := e.worker.Settings
	r := proto.Route{
		Lanes: make([]proto.Lane, len(e.lanes)), Message: e.messages.index, Emulation: s.EmulationBan == "",
		MinStripe: s.MinStripe, ZeroCopyFrom: s.ZeroCopyFrom, RendezvousFrom: s.RendezvousInHost,
	}
	if e.messages.Iface.Caps.Network {
		r.RendezvousFrom = s.RendezvousOnNetwork
	}
	rails := e.rails()
	for i, l := range e.lanes {
		if l != nil {
			onRail := slices.ContainsFunc(rails, func(rail *Lane) bool { return rail.Iface == l.Iface && rail.RemoteDomain == l.RemoteDomain })
			r.Lanes[i] = proto.Lane{Name: l.Iface.String(), Caps: &l.Iface.Caps, Spare: l.Iface.Caps.Network && !onRail}
		}
	}
	return r
}

// rails returns the first lane of each network path that puts and gets may use. There can be
// more paths, for atomics or because the peer allows itself more.
func (e *Endpoint) rails() (rails []*Lane) {
	bandwidth := func(l *Lane) float32 { return float32(min(l.Iface.Caps.RMA.Bandwidth, l.RemoteBandwidth)) }
	widest := slices.SortedStableFunc(e.OpenLanes(), func(a, b *Lane) int { return cmp.Compare(bandwidth(b), bandwidth(a)) })
	for _, l := range widest {
		taken := slices.ContainsFunc(rails, func(rail *Lane) bool { return rail.Iface == l.Iface })
		if caps := &l.Iface.Caps; caps.Network && caps.Transfer.Max > 0 && !taken && len(rails) < e.worker.Settings.Rails {
			rails = append(rails, l)
		}
	}
	return rails
}
