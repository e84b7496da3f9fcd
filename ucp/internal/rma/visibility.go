package rma

import "github.com/ucxgo/ucxgo/ucp/internal/core"

// Later operations must see a completed put, but an adapter promises that only on the put's
// own lane, until that is flushed. So with lanes of several kinds, each put flushes its own.
//
// Where the lanes are only further paths of one port, all but striped transfers take the
// first. Those alone pay: they flush the first lane before they begin, if a put has completed
// there, and a striped put flushes its lanes before it ends.

func (e *Endpoint) countLanes() {
	var first *core.Lane
	e.severalLanes = false
	for l := range e.core.OpenLanes() {
		if first == nil {
			first = l
		} else if l.Iface != first.Iface || l.RemoteDomain != first.RemoteDomain || first != e.core.Messages() {
			e.severalLanes = true
		}
	}
}

// notePut follows a put that has completed on some lanes, and does not flush them.
func (e *Endpoint) notePut(lanes core.LaneSet) {
	e.core.MarkUnflushed(lanes)
	e.unseenPuts |= lanes
}

// noteAtomic follows an atomic that a lane has taken. Its result may come before its write
// has reached memory.
func (e *Endpoint) noteAtomic(l *core.Lane) {
	if l.Iface.Caps.Transfer.Posted {
		e.unflushedAtomics |= l.Set()
		e.unseenPuts |= l.Set()
	}
}

// notePiece follows a piece of a put that has completed on a lane.
func (t *Transfer) notePiece(lane core.LaneSet) {
	e := t.endpoint
	if t.Err() != nil || !e.severalLanes && !t.striped {
		e.notePut(lane)
		return
	}
	e.core.MarkUnflushed(lane)
	t.unflushed |= lane
}

// followEarlierPuts reports whether t may take several lanes. If not, its queue must wait.
func (t *Transfer) followEarlierPuts() bool {
	if e := t.endpoint; !t.striped && e.unseenPuts != 0 && !e.severalLanes {
		e.unseenPuts, t.awaitsPuts = 0, true
		t.startFlush(e.core.Messages().Set())
	}
	t.striped = true
	return !t.awaitsPuts
}

// stopWaitingForPuts ends that wait, if there is one.
func (t *Transfer) stopWaitingForPuts(unflushed bool) {
	if e := t.endpoint; t.awaitsPuts {
		t.awaitsPuts = false
		if unflushed {
			e.unseenPuts |= e.core.Messages().Set()
		}
		t.queue().Resume()
	}
}

func (t *Transfer) startFlush(lanes core.LaneSet) {
	if t.flush == nil {
		t.flush = new(core.LaneFlush)
	}
	t.flush.Start(t.endpoint.core, core.FlushAside, lanes, t)
}
