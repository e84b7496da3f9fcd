package ucp

import (
	"errors"
	"fmt"

	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucp/internal/wireup"
	"github.com/ucxgo/ucxgo/uct"
)

// maxStrangers bounds the connections that have yet to prove themselves.
const maxStrangers = 16384

// accept is [uct.Params.Accept].
func (w *Worker) accept(local *wireup.Local, conn uct.Endpoint) uct.Handler {
	if peer, ok := conn.(uct.Identified); ok && !peer.Native() {
		return w.acceptC(local, conn)
	}
	l := &lane{local: local}
	if w.closing || w.strangers >= maxStrangers || l.attach(conn) != nil {
		return nil
	}
	e := w.newEndpoint()
	e.lanes, l.endpoint = []*lane{l}, e
	e.wiring.stranger = true
	w.strangers++
	return l
}

// reject tells the peer why. Closing the lane now could lose the message.
func (e *Endpoint) reject(why string) {
	e.worker.context.log.Info("connection rejected", zap.Stringer("lane", e.lanes[0]), zap.String("reason", why))
	e.wiring.stage = rejected
	e.lanes[0].control(wire.Control{Kind: wire.Reject, Text: why})
}

func (e *Endpoint) onHello(m *wire.Control) {
	x, w := e.wiring, e.worker
	e.peerWorker, x.stage = m.Worker, awaitRequest
	x.admission = wireup.Admission{Token: w.token, Secret: w.context.secret, Worker: [2]uint64{m.Worker, w.id}}
	x.admission.Nonce[wireup.Initiator] = m.Nonce
	if x.invitation = w.invitations[m.Nonce]; x.invitation != nil {
		x.admission.Token = x.invitation.ticket
	}
	e.lanes[0].control(wire.Control{Kind: wire.Challenge, Nonce: x.admission.Draw(wireup.Responder)})
}

func (e *Endpoint) onRequest(m *wire.Wireup) bool {
	x, w, first := e.wiring, e.worker, e.lanes[0]
	if !x.admission.Check(wireup.Initiator, 0, m.Proof) || !x.invitation.redeem(e) {
		e.reject("wrong proof: the address is not this worker's, or Options.Secret differs")
		return true
	}
	if x.admission.Parted(&w.context.job.credentials, m.Credentials) {
		e.reject("our RDMA credentials share nothing: neither the cookie nor a VNI")
		return true
	}
	if m.Text != "" {
		e.absent = append(e.absent, fmt.Sprintf("the peer says %q", m.Text))
	}
	entries := m.Address.Entries
	if len(entries) == 0 || len(entries) > wire.MaxLanes || len(entries) != len(m.Targets) {
		return false
	}
	x.admitted(w)
	x.stage, e.peerID, e.peerContext, e.peerWindow = awaitAck, m.From, m.Context, int(m.Window)
	e.peerConfirms, first.remoteDomain = m.Confirms, entries[0].Domain
	first.admit()

	reply := wire.Wireup{
		Step: wire.Reply, From: e.id, To: m.From, Address: wire.Address{Worker: w.id},
		Proof: x.admission.Prove(wireup.Responder, 0), Lanes: 1, Confirms: true, Window: uint32(e.offerWindow()),
	}
	var refusal string
	for i := 1; i < len(entries); i++ {
		if int(m.Targets[i]) >= len(w.locals) || w.locals[m.Targets[i]].WireName() != entries[i].Name {
			return false
		}
		l := &lane{endpoint: e, index: i, local: w.locals[m.Targets[i]], remoteDomain: entries[i].Domain}
		e.lanes = append(e.lanes, l)
		if err := l.answer(&entries[i], &reply, m.Fallback); err != nil {
			refusal = fmt.Sprintf("%s: %v", l.local, err)
			e.dropLane(l, err)
		} else {
			reply.Lanes |= 1 << i
		}
	}
	first.fitText(&reply, refusal)
	first.queue(wire.IDWireup, reply.Append(nil))
	return true
}

// answer opens our side of a lane that the initiator asked for, unless it is one
// that the initiator will dial.
func (l *lane) answer(peer *wire.Entry, reply *wire.Wireup, fallback bool) error {
	if l.local.WireupOnly {
		return errors.New("it is allowed only for wireup")
	}
	if !l.local.Caps.Paired {
		return nil
	}
	entry, err := l.openAffordable(fallback)
	if err == nil {
		err = l.connectPaired(peer)
	}
	if err == nil {
		reply.Address.Entries = append(reply.Address.Entries, entry)
	}
	return err
}

// onJoin moves the lane of this stranger to the endpoint that expects it.
func (e *Endpoint) onJoin(l *lane, m *wire.Control) {
	owner := e.worker.endpoints[m.Endpoint]
	if owner == nil || !owner.expects(l, m) {
		e.reject("no wireup expects this lane")
		return
	}
	e.lanes = nil
	e.fail(errGoodbye)
	l.endpoint, l.index, l.remoteDomain = owner, int(m.Lane), owner.lanes[m.Lane].remoteDomain
	owner.lanes[m.Lane] = l
	l.admit()
	l.control(wire.Control{Kind: wire.Joined, Proof: owner.wiring.admission.Prove(wireup.Responder, m.Lane)})
}

func (e *Endpoint) expects(l *lane, m *wire.Control) bool {
	if e.err != nil || e.wiring == nil || e.wiring.stage != awaitAck || int(m.Lane) >= len(e.lanes) {
		return false
	}
	place := e.lanes[m.Lane]
	return place != nil && place.conn == nil && place.local == l.local &&
		e.wiring.admission.Check(wireup.Initiator, m.Lane, m.Proof)
}

func (e *Endpoint) onAck(messages *lane, m *wire.Wireup) bool {
	keep := laneSet(m.Lanes)
	if !keep.has(messages.index) || keep&^e.openLanes() != 0 || messages.local.WireupOnly {
		return false
	}
	for i, l := range e.lanes {
		if l != nil && !keep.has(i) {
			e.dropLane(l, nil)
		}
	}
	e.messages = messages
	messages.control(wire.Control{Kind: wire.Ready})
	e.established()
	e.worker.backlog.openWindows()
	return true
}
