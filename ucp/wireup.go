package ucp

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucp/internal/wireup"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// A wireup between ucxgo workers, with the initiator on the left:
//
//	first lane     Hello ->                nonces
//	                     <- Challenge
//	               Request ->              proof, lanes, paired endpoints' addresses
//	                     <- Reply          proof, paired endpoints' addresses
//	dialed lanes   Join ->                 proofs for that lane
//	                     <- Joined
//	message lane   Ack ->                  the lanes to keep
//	                     <- Ready
//
// The responder opens nothing for a peer before it has checked the Request.
type stage uint8

const (
	awaitHello stage = iota
	awaitChallenge
	awaitRequest
	awaitReply
	awaitJoined
	awaitAck
	awaitReady
	awaitCReply // see foreign_wireup.go
	awaitCAck
	awaitCGreeting // see foreign_listener.go
	awaitCPreRequest
	awaitCRequest
	awaitCServerReply
	rejected // the peer should read why, and hang up
)

// wiring is the state of an endpoint's wireup.
type wiring struct {
	stage      stage
	admission  wireup.Admission
	stranger   bool        // counted in the worker's strangers
	invitation *invitation // the responder's, if a listener brought the peer

	// The initiator's.
	plan    *wireup.Plan
	dialing []attempt      // candidates for the first lane
	silent  []*wireup.Pair // those that failed or lost
	pairs   []*wireup.Pair // by lane
	joining laneSet
	failure error // the last of a lane
}

type attempt struct {
	*lane
	pair *wireup.Pair
}

func (x *wiring) drain() bool {
	drained := true
	for _, a := range x.dialing {
		drained = a.drain() && drained
	}
	return drained
}

func (x *wiring) end(w *Worker) {
	for _, a := range x.dialing {
		a.close()
	}
	x.dialing = nil
	x.admitted(w)
}

func (x *wiring) admitted(w *Worker) {
	if x.stranger {
		x.stranger = false
		w.strangers--
	}
}

// initiate finds the paths to a peer, and notes why there are no others.
func (e *Endpoint) initiate(first stage, peer *wire.WorkerAddress) {
	x := e.wiring
	x.stage, x.plan = first, wireup.NewPlan(e.worker.locals, peer)
	for _, why := range x.plan.Absent {
		e.absent = append(e.absent, why.Error())
	}
}

// receiveWireup runs inside a transport, and so leaves most to a chore.
func (e *Endpoint) receiveWireup(l *lane, id uint8, data []byte) {
	// Data may follow Ready at once, so that one cannot wait.
	if e.wiring.stage == awaitReady && l == e.messages && id == wire.IDControl &&
		len(data) > 0 && wire.Kind(data[0]) == wire.Ready {
		e.established()
		return
	}
	data = slices.Clone(data)
	e.worker.later(func() {
		// A Join may have moved the lane since.
		if e := l.endpoint; e.err == nil && l.conn != nil && (e.wiring == nil || !e.stepWireup(l, id, data)) {
			e.violation("a bad or untimely wireup message")
		}
	})
}

func (e *Endpoint) stepWireup(l *lane, id uint8, data []byte) bool {
	stage := e.wiring.stage
	if id == wire.IDWireup {
		m, err := wire.ParseWireup(data)
		switch {
		case err != nil:
			return false
		case stage == awaitRequest && m.Step == wire.Request:
			return e.onRequest(m)
		case stage == awaitReply && m.Step == wire.Reply && m.To == e.id && l.index == 0:
			return e.onReply(m)
		case stage == awaitAck && m.Step == wire.Ack && m.To == e.id:
			return e.onAck(l, m)
		}
		return false
	}
	m, ok := wire.ParseControl(data)
	switch {
	case !ok || id != wire.IDControl:
		return false
	case stage == awaitHello && m.Kind == wire.Hello:
		e.onHello(&m)
	case stage == awaitHello && m.Kind == wire.Join:
		e.onJoin(l, &m)
	case stage == awaitChallenge && m.Kind == wire.Challenge:
		e.onChallenge(l, &m)
	case stage == awaitJoined && m.Kind == wire.Joined:
		return e.onJoined(l, &m)
	case m.Kind == wire.Reject && e.wiring.plan != nil:
		e.loseLane(l, fmt.Errorf("%w: the peer says %q", ucs.ErrRejected, m.Text))
	default:
		return false
	}
	return true
}

// openPaired opens a lane whose address the peer must learn.
func (l *lane) openPaired() (wire.Entry, error) {
	conn, err := l.local.Interface.(uct.Pairer).NewEndpoint(l)
	if err != nil {
		return wire.Entry{}, err
	}
	entry := l.local.Entry()
	entry.Endpoints = []wire.LaneAddress{{Lane: uint8(l.index), Address: conn.Address()}}
	return entry, l.attach(conn)
}

// openAffordable is openPaired, unless the rank had better fall back on another lane.
func (l *lane) openAffordable(fallback bool) (wire.Entry, error) {
	if err := l.endpoint.worker.context.job.affords(l.local); fallback && err != nil {
		return wire.Entry{}, err
	}
	return l.openPaired()
}

// fitText gives m as much of text as a message on the lane has room for.
func (l *lane) fitText(m *wire.Wireup, text string) {
	m.Text = text[:min(len(text), max(l.conn.MaxMessage()-len(m.Append(nil)), 0))]
}

func (l *lane) connectPaired(peer *wire.Entry) error {
	address := uct.Address{Device: peer.Device, Interface: peer.Interface}
	if err := l.local.Reachable(address); err != nil {
		return err
	}
	if len(peer.Endpoints) != 1 {
		return fmt.Errorf("%w: the peer sent no endpoint address", ucs.ErrInvalid)
	}
	if err := l.conn.(uct.PairedEndpoint).Connect(address, peer.Endpoints[0].Address); err != nil {
		return err
	}
	l.admit()
	return nil
}

// dropLane closes a lane that the endpoint can do without.
func (e *Endpoint) dropLane(l *lane, why error) {
	if why != nil {
		e.noteAbsent(l.local, why)
	}
	l.close()
	if l.index < len(e.lanes) && e.lanes[l.index] == l {
		e.lanes[l.index] = nil
	}
}

func (e *Endpoint) noteAbsent(local *wireup.Local, why error) {
	e.absent = append(e.absent, fmt.Sprintf("%s: %v", local, why))
	if e.wiring.failure = why; errors.Is(why, ucs.ErrLimit) {
		e.limit = why
	}
	if e.wiring.plan != nil && errors.Is(why, ucs.ErrExhausted) { // or it would keep a worse path for good
		e.fail(fmt.Errorf("%s: %w", local, why))
	}
}

// loseLane handles a lane that fails during the wireup.
func (e *Endpoint) loseLane(l *lane, err error) {
	switch x := e.wiring; {
	case x.stage == awaitChallenge:
		e.loseAttempt(l, err)
	case x.stage == awaitJoined && l.index > 0:
		e.dropLane(l, err)
		e.joined(l)
	case x.stage == awaitReply && l.index > 0,
		// The initiator closes what it does not need, maybe ahead of its Ack.
		x.stage == awaitAck && l != e.messages && e.openLanes() != 1<<l.index:
		e.dropLane(l, err)
	case errors.Is(err, ucs.ErrRejected):
		e.fail(err)
	default:
		e.fail(l.peerFailed(err))
	}
}

func (e *Endpoint) openLanes() (open laneSet) {
	for i, l := range e.lanes {
		if l != nil && l.conn != nil {
			open |= 1 << i
		}
	}
	return open
}

func (e *Endpoint) established() {
	e.wiring = nil
	e.several = e.openLanes() != 1<<e.messages.index
	if o := e.setups.front(); o != nil {
		o.step()
	}
}

// wireupTimeout says on which paths the peer has not answered.
func (e *Endpoint) wireupTimeout() error {
	var paths []string
	for _, a := range e.wiring.dialing {
		paths = append(paths, a.String())
	}
	for _, l := range e.lanes {
		if l != nil && l.conn != nil {
			paths = append(paths, l.String())
		}
	}
	return fmt.Errorf("%w: %w: no answer to the wireup within %v (%s) on %s", ucs.ErrPeerFailed, ucs.ErrTimeout,
		e.worker.context.peerTimeout, peerTimeoutKey.Name(), strings.Join(paths, ", "))
}
