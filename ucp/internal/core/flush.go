package core

import (
	"cmp"
	"errors"
	"math/bits"

	"github.com/ucxgo/ucxgo/ucp/internal/list"
	"github.com/ucxgo/ucxgo/uct"
)

// MarkUnflushed makes the next flush cover some lanes.
func (e *Endpoint) MarkUnflushed(lanes LaneSet) { e.unflushed |= lanes }

// Unflushed returns the lanes with messages or puts that the peer's CPU may not see yet.
func (e *Endpoint) Unflushed() LaneSet { return e.unflushed }

// FlushKind says what a [LaneFlush] covers, and whether it takes the lanes out of
// [Endpoint.Unflushed]. Those that do must run one after the other, as the next would
// otherwise find nothing to flush, and end before the one that is in flight.
type FlushKind uint8

// The kinds.
const (
	// FlushAside covers what the transports have taken, and may run beside any other.
	FlushAside FlushKind = iota
	// FlushInTurn covers the same, and takes out the lanes whose outboxes are empty.
	FlushInTurn
	// flushWithOutbox is FlushInTurn after waiting for the outboxes, which a stopped peer can block.
	flushWithOutbox
)

// LaneFlush flushes some lanes of an endpoint, for an operation that embeds it.
type LaneFlush struct {
	endpoint *Endpoint
	then     Continuation // nil unless it is running
	entry    Entry
	kind     FlushKind
	unposted LaneSet
	inFlight int
	err      error

	link list.Link[*LaneFlush] // in the endpoint's repair, if it has one
	// replaceable is the part of inFlight on such lanes.
	replaceable int
	// void is set once the flush proves nothing, as lanes are replaced under it.
	void bool
}

// ErrStartOver ends a [LaneFlush] when its endpoint has been repaired. The old lanes are closed
// at both ends by then, and what they have lost is back in the queues.
var ErrStartOver = errors.New("the lanes have been replaced")

// Start begins to flush, and calls then when nothing of that is left on the wire.
func (f *LaneFlush) Start(e *Endpoint, kind FlushKind, lanes LaneSet, then Continuation) {
	if e.flushes == nil {
		e.flushes = new(Queue)
		e.AddQueue(e.flushes, OneSided)
	}
	f.endpoint, f.then, f.kind, f.unposted, f.err = e, then, kind, lanes, nil
	f.void = false
	if e.repair != nil {
		e.repair.flushes.Push(&f.link, f)
	}
	e.flushes.Push(&f.entry, f)
}

// Running reports whether the continuation has yet to be called.
func (f *LaneFlush) Running() bool { return f.then != nil }

// Stop posts no more. Unless something is in flight, the flush ends with no call of the
// continuation.
func (f *LaneFlush) Stop() {
	f.entry.Leave()
	if f.inFlight == 0 {
		f.then = nil
		f.link.Leave()
	}
}

// Drop is Stop for when the lanes are closed, so that nothing will complete.
func (f *LaneFlush) Drop() {
	f.inFlight, f.replaceable = 0, 0
	f.Stop()
}

// Post implements [Work].
func (f *LaneFlush) Post(*Budget) error {
	e := f.endpoint
	for f.unposted &= e.OpenLaneSet(); f.unposted != 0; {
		l := e.lanes[bits.TrailingZeros32(uint32(f.unposted))]
		sentAll := l.SendQueued()
		if !sentAll && (f.kind == flushWithOutbox || l.log != nil && l.log.held) {
			return uct.ErrBusy
		}
		var completion uct.Completion = f
		if l.replaceable {
			completion = (*replaceableFlush)(f)
		}
		done, err := l.posted(l.conn.Flush(completion))
		if err != nil {
			return err
		}
		if !done {
			f.inFlight++
		}
		if !done && l.replaceable {
			f.replaceable++
		}
		f.unposted &^= l.Set()
		if sentAll && f.kind != FlushAside {
			e.unflushed &^= l.Set()
		}
	}
	return nil
}

// Posted implements [Work].
func (f *LaneFlush) Posted(err error) {
	f.err = cmp.Or(f.err, err)
	f.endIfIdle()
}

// Complete implements [uct.Completion], for each lane.
func (f *LaneFlush) Complete(err error) {
	f.err = cmp.Or(f.err, err)
	f.endpoint.worker.Defer(f)
}

// Run implements [Task].
func (f *LaneFlush) Run() {
	f.inFlight--
	f.endIfIdle()
}

func (f *LaneFlush) endIfIdle() {
	if f.err != nil && f.endpoint.Repairing() {
		f.void, f.err = true, nil
	}
	if f.inFlight > 0 || f.entry.Listed() || f.void && !f.endpoint.Established() {
		return
	}
	if f.void {
		f.err = ErrStartOver
	}
	then := f.then
	f.then = nil
	f.link.Leave()
	then.Continue(f.err)
}

// replaceableFlush is a LaneFlush as the completion of a replaceable lane.
type replaceableFlush LaneFlush

// Complete implements [uct.Completion].
func (f *replaceableFlush) Complete(err error) {
	f.replaceable--
	(*LaneFlush)(f).Complete(err)
}

func (f *LaneFlush) lanesLeft() {
	f.inFlight, f.replaceable, f.void = f.inFlight-f.replaceable, 0, true
}

// startOver follows the end of a repair. The continuation of another flush may have stopped this one.
func (f *LaneFlush) startOver() {
	if f.Running() {
		f.entry.Leave()
		f.void = true
		f.endpoint.unflushed |= f.endpoint.OpenLaneSet()
		f.endIfIdle()
	}
}
