package ucp

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucp/internal/wireup"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// dialNext tries the next candidate for the first lane, beside those that have
// not answered yet.
func (e *Endpoint) dialNext() {
	x := e.wiring
	for len(x.plan.Dialable) > 0 && e.err == nil {
		pair := x.plan.Dialable[0]
		x.plan.Dialable = x.plan.Dialable[1:]
		l := e.newLane(0, pair)
		if err := l.dial(pair); err != nil {
			e.dropLane(l, err)
			x.silent = append(x.silent, pair)
			continue
		}
		x.dialing = append(x.dialing, attempt{l, pair})
		l.control(wire.Control{
			Kind: wire.Hello, Version: wire.Version,
			Worker: e.worker.id, Nonce: x.admission.Nonce[wireup.Initiator],
		})
		return
	}
	if len(x.dialing) == 0 {
		e.fail(e.unreachable())
	}
}

// hurry follows a silence. On a network that may be the path's fault; within the
// host it is the peer's, and a worse path would not help.
func (e *Endpoint) hurry() {
	if x := e.wiring; x.stage == awaitChallenge && x.dialing[len(x.dialing)-1].local.Caps.Network {
		e.dialNext()
	} else if x.stage == awaitCReply {
		e.dialNextC()
	}
}

func (e *Endpoint) newLane(index int, pair *wireup.Pair) *lane {
	return &lane{endpoint: e, index: index, local: pair.Local, remoteDomain: pair.Remote.Domain}
}

func (l *lane) dial(pair *wireup.Pair) error {
	conn, err := l.local.Interface.(uct.Dialer).Dial(pair.Peer(), l)
	if err != nil {
		return err
	}
	return l.attach(conn)
}

func (e *Endpoint) loseAttempt(l *lane, err error) {
	x := e.wiring
	if errors.Is(err, ucs.ErrTimeout) && !errors.Is(err, ucs.ErrPeerFailed) { // as when ours comes first
		err = fmt.Errorf("%w: %w", ucs.ErrPeerFailed, err)
	}
	i := slices.IndexFunc(x.dialing, func(a attempt) bool { return a.lane == l })
	x.silent = append(x.silent, x.dialing[i].pair)
	x.dialing = slices.Delete(x.dialing, i, i+1)
	e.dropLane(l, err)
	e.dialNext()
}

func (e *Endpoint) onChallenge(first *lane, m *wire.Control) {
	x, w := e.wiring, e.worker
	x.admission.Nonce[wireup.Responder] = m.Nonce
	var winner *wireup.Pair
	for _, a := range x.dialing {
		if a.lane == first {
			winner = a.pair
		} else {
			x.silent = append(x.silent, a.pair)
			e.dropLane(a.lane, errors.New("another path answered first"))
		}
	}
	x.dialing, x.stage, e.lanes = nil, awaitReply, []*lane{first}

	request := wire.Wireup{
		Step: wire.Request, From: e.id, Address: wire.Address{Worker: w.id},
		Proof: x.admission.Prove(wireup.Initiator, 0), Context: w.context.id, Window: uint32(w.context.window.bytes),
		Credentials: x.admission.Digests(&w.context.job.credentials), Fallback: winner.Data, Confirms: true,
	}
	var missing string
	for _, pair := range x.plan.Lanes(winner, x.silent, railsKey.Get(w.context.config)) {
		l, entry, err := first, pair.Entry(), error(nil)
		if pair != winner {
			l = e.newLane(len(e.lanes), pair)
		}
		if pair.Caps.Paired {
			if entry, err = l.openAffordable(request.Fallback); err != nil {
				missing = fmt.Sprintf("%s: %v", l.local, err)
			}
		}
		longer := request
		longer.Address.Entries = append(longer.Address.Entries, entry)
		longer.Targets = append(longer.Targets, byte(pair.Target))
		if err == nil && l != first && len(longer.Append(nil)) > first.conn.MaxMessage() {
			err = fmt.Errorf("%w: a wireup message on %s holds no more lanes", ucs.ErrLimit, first.local)
		}
		if err != nil {
			e.dropLane(l, err)
			continue
		}
		if request, x.pairs = longer, append(x.pairs, pair); l != first {
			e.lanes = append(e.lanes, l)
		}
	}
	first.fitText(&request, missing)
	first.queue(wire.IDWireup, request.Append(nil))
}

func (e *Endpoint) onReply(m *wire.Wireup) bool {
	x := e.wiring
	if !x.admission.Check(wireup.Responder, 0, m.Proof) {
		e.fail(fmt.Errorf("%w: whoever answered cannot prove that the address is theirs", ucs.ErrRejected))
		return true
	}
	e.peerID, e.peerWindow, x.stage = m.From, int(m.Window), awaitJoined
	e.peerConfirms = m.Confirms
	e.lanes[0].admit()
	for _, l := range e.lanes[1:] {
		if l == nil {
			continue
		}
		if err := e.openFurther(l, m); err != nil {
			e.dropLane(l, err)
		}
	}
	e.joined(e.lanes[0])
	return true
}

func (e *Endpoint) openFurther(l *lane, reply *wire.Wireup) error {
	x := e.wiring
	if !laneSet(reply.Lanes).has(l.index) {
		return fmt.Errorf("the peer says %q", reply.Text)
	}
	if l.local.Caps.Paired {
		for _, entry := range reply.Address.Entries {
			if len(entry.Endpoints) > 0 && int(entry.Endpoints[0].Lane) == l.index {
				return l.connectPaired(&entry)
			}
		}
		return errors.New("the peer sent no endpoint address")
	}
	if err := l.dial(x.pairs[l.index]); err != nil {
		return err
	}
	x.joining |= 1 << l.index
	index := uint8(l.index)
	l.control(wire.Control{
		Kind: wire.Join, Endpoint: e.peerID, Lane: index, Proof: x.admission.Prove(wireup.Initiator, index),
	})
	return nil
}

func (e *Endpoint) onJoined(l *lane, m *wire.Control) bool {
	if !e.wiring.joining.has(l.index) || !e.wiring.admission.Check(wireup.Responder, uint8(l.index), m.Proof) {
		return false
	}
	l.admit()
	e.joined(l)
	return true
}

// joined notes that a lane is settled. After the last, it picks the message
// lane, and closes those that have no use.
func (e *Endpoint) joined(settled *lane) {
	x := e.wiring
	if x.joining &^= 1 << settled.index; x.joining != 0 || e.err != nil {
		return
	}
	for i, l := range e.lanes {
		if l != nil && x.pairs[i].Data && (e.messages == nil || wireup.Faster(x.pairs[i], x.pairs[e.messages.index]) < 0) {
			e.messages = l
		}
	}
	if e.messages == nil {
		e.absent = append(e.absent, fmt.Sprintf("%s: %s allows it only for wireup", x.pairs[0], transportsKey.Name()))
		e.fail(e.unreachable())
		return
	}
	for i, l := range e.lanes {
		if l != nil && l != e.messages && (!x.pairs[i].Data || !l.local.Caps.HasRMA()) {
			e.dropLane(l, nil)
		}
	}
	x.stage = awaitReady
	ack := wire.Wireup{
		Step: wire.Ack, From: e.id, To: e.peerID,
		Address: wire.Address{Worker: e.worker.id}, Lanes: uint32(e.openLanes()),
	}
	e.messages.queue(wire.IDWireup, ack.Append(nil))
}
