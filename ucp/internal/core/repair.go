package core

import (
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"strings"

	"github.com/ucxgo/ucxgo/internal/cause"
	"github.com/ucxgo/ucxgo/internal/uctext/recovery"
	"github.com/ucxgo/ucxgo/ucp/internal/list"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// A repair replaces all of an endpoint's replaceable lanes at once, with those of a new
// wireup. Each side closes the old ones before it sends its Resume, and posts nothing before
// it has the other's. So nothing that was on an old lane can land after something on a new one.

// Repairer finds new lanes for an endpoint. No transport is calling us when it is called.
type Repairer interface {
	// Repair follows the loss of a lane, which may be one that it has just brought. It ends
	// with [Endpoint.Resume], or with the failure of the endpoint.
	Repair(cause error)
	// Doubt asks whether the lanes should be replaced although none has failed.
	Doubt(Doubt)
	// OnResume takes the peer's Resume.
	OnResume(m *wire.Control)
	// Close is called when the endpoint ends.
	Close()
}

// Doubt says how long a lane has been stalled.
type Doubt uint8

// The doubts, from the weakest on.
const (
	BriefStall   Doubt = iota + 1 // a port may just be flapping
	LastingStall                  // any other path is better
	FinalStall                    // the peer timeout is about to end the endpoint
)

type repair struct {
	Repairer
	flushes list.List[*LaneFlush] // that are running
	// cause is why the endpoint is repairing, or was last.
	cause error
	// futile counts the repairs in a row that have found the peer's count at stuckAt.
	futile  FutileRepairs
	stuckAt uint64
}

// Repairable reports whether an endpoint with these lanes has any that could be replaced.
func (e *Endpoint) Repairable() bool {
	return e.Can(Repairs) && slices.ContainsFunc(e.lanes, func(l *Lane) bool { return l != nil && l.Iface.Caps.Breakable })
}

// EnableRepair comes right before [Endpoint.Establish]. received is how many messages have
// come that the peer's log has too.
func (e *Endpoint) EnableRepair(r Repairer, received uint64) {
	e.repair = &repair{Repairer: r}
	for l := range e.OpenLanes() {
		l.replaceable = l.Iface.Caps.Breakable
	}
	if l := e.messages; l.replaceable {
		l.carryLog(&messageLog{received: received})
	}
}

// Repairer returns what EnableRepair has set, or nil.
func (e *Endpoint) Repairer() Repairer {
	if e.repair == nil {
		return nil
	}
	return e.repair.Repairer
}

// Repairing reports whether operations are waiting for new lanes.
func (e *Endpoint) Repairing() bool { return e.state == repairing }

// RepairCause returns why the endpoint is repairing, or was last.
func (e *Endpoint) RepairCause() error { return e.repair.cause }

// RepairReason is the text of RepairCause, for when the peer has not failed after all.
func (e *Endpoint) RepairReason() string {
	return strings.Replace(e.repair.cause.Error(), ucs.ErrPeerFailed.Error()+": ", "", 1)
}

// MayRepair reports whether a repair could begin or go on.
func (e *Endpoint) MayRepair() bool { return e.repair != nil && e.err == nil }

// Replaceable reports whether a repair closes the lane.
func (l *Lane) Replaceable() bool { return l.replaceable }

// Refused reports whether the lane has broken because the peer's device refused a request.
func (l *Lane) Refused() bool { return errors.Is(l.broken, recovery.ErrRefused) }

// Lost reports whether err, from a completion, stands for a failure of the lane that is being repaired.
func (l *Lane) Lost(err error) bool { return err != nil && l.broken != nil && l.endpoint.Repairing() }

// repairAfter takes a failure of the lane, and reports whether a repair deals with it. It may
// be called from a handler.
func (l *Lane) repairAfter(err error) (repaired bool) {
	e := l.endpoint
	if !l.replaceable || !e.MayRepair() {
		return false
	}
	if l.broken == nil {
		l.broken = l.PeerFailed(err)
		e.startRepair(l.broken)
	}
	return true
}

func (e *Endpoint) startRepair(cause error) {
	e.suspend(cause)
	e.worker.Later(func() {
		if e.Repairing() && e.hasBrokenLane() { // or new lanes have been adopted meanwhile
			e.repair.Repair(cause)
		}
	})
}

func (e *Endpoint) hasBrokenLane() bool {
	return slices.ContainsFunc(e.lanes, func(l *Lane) bool { return l != nil && l.broken != nil })
}

func (e *Endpoint) suspend(cause error) {
	if e.Repairing() {
		return
	}
	endpointStates.Move(&e.state, repairing)
	e.repair.cause = cause
	if !e.repair.flushes.Empty() {
		e.unflushed |= e.messages.Set() // so that a close waits for the repair
	}
	e.notify(Suspended)
}

// Stalled implements [recovery.Handler].
func (l *Lane) Stalled(lasting bool) {
	if lasting {
		l.doubt(LastingStall)
	} else {
		l.doubt(BriefStall)
	}
}

func (l *Lane) doubt(d Doubt) {
	if e := l.endpoint; l.replaceable {
		e.worker.Later(func() {
			if e.Established() && e.MayRepair() {
				e.repair.Doubt(d)
			}
		})
	}
}

// breakLanes closes the replaceable lanes at once, to stop all that they are doing.
func (e *Endpoint) breakLanes(why string) {
	e.startRepair(cause.Also(fmt.Errorf("%w: the lanes were closed to %s", ucs.ErrPeerFailed, why), recovery.ErrReset))
	e.leaveLanes()
}

// leaveLanes closes the replaceable lanes. They keep their places until others take those.
func (e *Endpoint) leaveLanes() {
	w := e.worker
	var leaving []*Lane
	for l := range e.OpenLanes() {
		if _, left := l.conn.(vacancy); !l.replaceable || left {
			continue
		}
		leaving = append(leaving, l)
		if l.broken == nil {
			l.broken = e.repair.cause
			if errors.Is(l.broken, recovery.ErrRefused) { // by another lane
				l.broken = recovery.ErrReset
			}
		}
		if halter, ok := l.conn.(recovery.Halter); ok {
			halter.Halt()
		}
	}
	if len(leaving) == 0 {
		return
	}
	w.deferred.runTasks()
	e.notify(LanesLeaving)
	for _, l := range leaving {
		if retainer, retains := l.conn.(recovery.Retainer); retains && l.log != nil {
			l.log.takeBack(retainer.Undelivered())
		}
		vacant, outbox := vacancy{l.MaxMessage()}, l.outbox
		l.Close()
		l.conn, l.outbox, l.splitter = vacant, outbox, nil
	}
	for _, f := range e.repair.flushes.Snapshot() {
		f.lanesLeft()
	}
	e.notify(LanesLeft)
}

// vacancy is the connection of a lane that has been left. It takes nothing.
type vacancy struct{ maxMessage int }

func (v vacancy) MaxMessage() int                           { return v.maxMessage }
func (vacancy) Send(uint8, []byte, []byte, uct.Flags) error { return uct.ErrBusy }
func (vacancy) Flush(uct.Completion) (bool, error)          { return false, uct.ErrBusy }
func (vacancy) Close() error                                { return nil }

// Adopts reports whether Adopt would take a lane of a new wireup.
func (e *Endpoint) Adopts(l *Lane) bool {
	if l == l.endpoint.messages && e.messages.replaceable {
		return true
	}
	return l.Iface.Caps.Breakable && l.Iface.Caps.HasRMA()
}

// Adopt follows [Endpoint.Quiesce]. It closes the replaceable lanes, takes those of from
// instead, ends from, and sends the Resume of a generation.
func (e *Endpoint) Adopt(from *Endpoint, generation uint64) {
	e.leaveLanes()
	old := e.messages
	for i, l := range e.lanes {
		if l != nil && l.replaceable {
			l.conn, e.lanes[i] = nil, nil
		}
	}
	for l := range from.OpenLanes() {
		// Both sides keep the same lanes, so they leave out the same if there are too many.
		if e.Adopts(l) && bits.OnesCount32(uint32(e.OpenLaneSet())) < wire.MaxLanes {
			from.RemoveLane(l)
			e.place(l)
		}
	}
	e.absent = from.absent
	from.Fail(ucs.ErrClosed)

	resume := wire.Control{Kind: wire.Resume, Request: generation, Revocations: e.writes.revoked}
	g := old.log
	if g == nil {
		old.QueueControl(resume)
		return
	}
	resume.Messages = g.received
	g.held, g.resume, g.awaitsResume, g.piecesSent, g.pieces = true, resume.Append(nil), true, 0, nil
	e.attributeMessages()
	e.messages, e.liveness.meter, e.liveness.beforeProbes = from.messages, uct.Meter{}, 0
	g.takeOver(&old.outbox)
	e.messages.carryLog(g)
	e.schedule()
}

// place gives a lane the first empty place.
func (e *Endpoint) place(l *Lane) {
	l.endpoint, l.replaceable, l.index = e, true, slices.Index(e.lanes, nil)
	if l.index < 0 {
		l.index, e.lanes = len(e.lanes), append(e.lanes, nil)
	}
	e.lanes[l.index] = l
}

// resumeLater is apart so that other control messages stay off the heap.
//
//go:noinline
func (e *Endpoint) resumeLater(m wire.Control) {
	e.worker.Later(func() { e.repair.OnResume(&m) })
}

// Resume follows Adopt and the peer's Resume. It reports whether operations run again, which
// they do not if a new lane has been lost already.
func (e *Endpoint) Resume(m *wire.Control) (resumed bool) {
	if !e.Repairing() || e.hasBrokenLane() {
		return false
	}
	if g := e.messages.log; g != nil {
		if !g.sent.Rewind(m.Messages) {
			e.Fail(fmt.Errorf("%w; the messages that the peer says it lacks are gone", e.repair.cause))
			return false
		}
		g.awaitsResume = false
		if e.stuck(m.Messages, g.sent.Behind()) {
			e.Fail(e.repair.cause)
			return false
		}
		g.sent.Forget(m.Messages)
	}
	e.writes.announced = m.Revocations
	e.counters.repairs++
	endpointStates.Move(&e.state, established)
	e.unflushed &= e.OpenLaneSet()
	if e.unflushed != 0 || e.messages.log != nil && e.messages.log.sent.Behind() {
		e.unflushed |= e.messages.Set()
	}
	e.Heard()
	e.notify(Resumed)
	for _, f := range e.repair.flushes.Snapshot() {
		f.startOver()
	}
	e.schedule()
	return true
}

// stuck reports whether new lanes keep failing before they have delivered a message.
func (e *Endpoint) stuck(received uint64, behind bool) bool {
	r := e.repair
	if !behind || received != r.stuckAt {
		r.futile, r.stuckAt = FutileRepairs{}, received
		return false
	}
	return r.futile.Add(e)
}
