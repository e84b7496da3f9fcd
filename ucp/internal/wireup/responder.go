package wireup

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/reasons"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// responder is the [core.Handshake] of a connection that a ucxgo worker has made to us.
type responder struct {
	Attempt
	worker    *Worker
	stage     responderStage
	admission Admission
	// stranger is set until the peer has proved itself.
	stranger bool
	// invitation is set if a listener has brought the peer.
	invitation *invitation
	// forRepair is set if the lanes are for another endpoint, and repairer too if that lives.
	forRepair bool
	repairer  *repairer
	// address is the initiator's, as far as it has come.
	address []byte
	// carried is set if the connection is a listener's, and closed when the handshake has succeeded.
	carried chan struct{}
}

// responderStage says which message the responder waits for. The stages follow in order,
// except that the first two may lead to rejected.
type responderStage uint8

const (
	awaitHello responderStage = iota // or a Join, if the connection is a further lane
	awaitRequest
	awaitAck
	repairing // the lanes wait for their endpoint
	rejected  // the peer should read why, and hang up
)

// Accept takes a connection from a ucxgo worker, as [uct.Params.Accept] does.
func (w *Worker) Accept(iface *core.Iface, conn uct.Endpoint) uct.Handler {
	if !w.core.Accepting() || w.strangers >= MaxStrangers {
		return nil
	}
	h, l := w.newResponder(iface)
	if err := l.Attach(conn); err != nil {
		e := h.Endpoint
		e.RemoveLane(l) // the transport closes conn
		e.Fail(ucs.ErrClosed)
		return nil
	}
	return l
}

// newResponder returns a stranger's handshake, and its lane, which has no connection yet.
func (w *Worker) newResponder(iface *core.Iface) (*responder, *core.Lane) {
	e := w.core.NewEndpoint(core.NativeCaps)
	e.Hide(true)
	h, l := &responder{Attempt: Attempt{Endpoint: e}, worker: w, stranger: true}, e.NewLane(iface, 0)
	e.AddLane(l)
	e.SetHandshake(h)
	w.strangers++
	return h, l
}

// Receive implements [core.Handshake].
func (*responder) Receive(l *core.Lane, id uint8, data []byte) { receiveLater(l, id, data) }

// Retry implements [core.Handshake].
func (*responder) Retry() {}

// LaneFailed implements [core.Handshake].
func (h *responder) LaneFailed(l *core.Lane, err error) {
	if h.stage == awaitAck {
		if dropped := h.DropIfSpare(l, err); dropped {
			return
		}
	}
	FailWithLane(l, err)
}

// Close implements [core.Handshake].
func (h *responder) Close() {
	h.endStranger()
	if h.repairer != nil {
		h.repairer.attemptEnded(h.Endpoint)
	}
}

func (h *responder) endStranger() {
	if h.stranger {
		h.stranger = false
		h.worker.strangers--
	}
}

func (h *responder) onControl(l *core.Lane, m *wire.Control) bool {
	switch {
	case h.stage == awaitHello && m.Kind == wire.Hello:
		h.onHello(l, m)
	case h.stage == awaitHello && m.Kind == wire.Join:
		h.onJoin(l, m)
	case h.stage == awaitAck && m.Kind == wire.OwnAddress && len(h.address)+len(m.Text) <= wire.MaxHandle:
		h.address = append(h.address, m.Text...)
	case h.stage == awaitAck && m.Kind == wire.Probe:
		l.QueueControl(wire.Control{Kind: wire.Alive})
	case (h.stage == awaitRequest || h.stage == awaitAck) && m.Kind == wire.Goodbye: // it was a probe, or is begun anew
		h.Endpoint.Fail(core.ErrGoodbye)
	default:
		return false
	}
	return true
}

func (h *responder) onWireup(l *core.Lane, m *wire.Wireup) bool {
	switch {
	case h.stage == awaitRequest && m.Step == wire.Request:
		return h.onRequest(l, m)
	case h.stage == awaitAck && m.Step == wire.Ack && m.To == h.Endpoint.ID():
		return h.onAck(l, m)
	}
	return false
}

// reject tells the peer why. Closing the lane now could lose that message.
func (h *responder) reject(l *core.Lane, why string) {
	switch w := h.worker.core; {
	case h.forRepair: // it is no new client
	case h.invitation != nil:
		w.NoteRejected(h.invitation.socket.Client, why)
	default:
		w.NoteRejected(l.String(), why)
	}
	h.stage = rejected
	l.QueueControl(wire.Control{Kind: wire.Reject, Text: why})
}

func (h *responder) onHello(l *core.Lane, m *wire.Control) {
	w := h.worker
	if w.core.Closing() && m.Endpoint == 0 {
		h.Endpoint.Fail(ucs.ErrClosed)
		return
	}
	h.Endpoint.Peer().Worker, h.stage = m.Worker, awaitRequest
	h.admission = Admission{Token: w.token, Secret: w.core.Settings.Secret, Worker: [2]uint64{m.Worker, w.core.ID}}
	h.admission.Nonce[Initiator] = m.Nonce
	h.invitation = w.invitations[m.Nonce]
	if h.invitation != nil {
		h.admission.Token = h.invitation.ticket
	}
	if m.Endpoint != 0 {
		h.forRepair, h.repairer, h.invitation = true, w.repairerOf(m.Endpoint), nil
		if h.repairer != nil { // otherwise it is rejected, whatever its proof
			h.admission.Token = h.repairer.token
		}
	}
	l.QueueControl(wire.Control{
		Kind: wire.Challenge, Nonce: h.admission.Draw(Responder), Worker: w.core.ID, Lane: uint8(slices.Index(w.listed(), l.Iface)),
	})
}

// admit returns why the sender of a Request is turned away, or "".
func (h *responder) admit(m *wire.Wireup) (refusal string) {
	if h.forRepair && h.repairer == nil {
		return "the endpoint to repair has ended"
	}
	inv := h.invitation
	if !h.admission.Check(Initiator, 0, m.Proof) || inv != nil && inv.spent() {
		return "wrong proof: the address is not this worker's, or Options.Secret differs"
	}
	if inv != nil {
		inv.giveTo(h.Endpoint)
	}
	if h.admission.Parted(&h.worker.core.Placement.Credentials, m.Credentials) {
		return "our RDMA credentials share nothing: no job, cookie or VNI; unset SLINGSHOT_VNIS and PMI_GNI_COOKIE on one side"
	}
	return ""
}

func (h *responder) onRequest(first *core.Lane, m *wire.Wireup) bool {
	e, w := h.Endpoint, h.worker.core
	if w.Closing() && h.repairer == nil {
		e.Fail(ucs.ErrClosed)
		return true
	}
	if refusal := h.admit(m); refusal != "" {
		h.reject(first, refusal)
		return true
	}
	entries := m.Address.Entries
	if len(entries) == 0 || len(entries) > wire.MaxLanes || len(entries) != len(m.Targets) {
		return false
	}
	h.endStranger()
	// A listener's client may claim any id, and must not hide by ours.
	ownLoopback := e.Peer().Worker == w.ID && !m.Confirms && h.invitation == nil
	e.Hide(h.forRepair || ownLoopback)
	if !h.forRepair && !ownLoopback && h.invitation == nil {
		e.MarkIncoming()
	}
	learn(e, m)
	h.stage, e.Peer().Context, first.RemoteDomain = awaitAck, m.Context, entries[0].Domain
	first.RemoteBandwidth = float64(entries[0].Bandwidth)
	first.Admit()
	if m.Text != "" {
		e.NoteAbsent(&reasons.Reason{Err: fmt.Errorf("the peer says %q", m.Text), Weight: reasons.Failed})
	}

	reply := wire.Wireup{
		Step: wire.Reply, From: e.ID(), To: m.From, Address: wire.Address{Worker: w.ID}, Lanes: 1,
		Proof: h.admission.Prove(Responder, 0), Confirms: true,
	}
	if h.repairer == nil {
		reply.Window = uint32(h.worker.windows.OfferWindow(e))
	}
	var refusal string
	listed := h.worker.listed()
	for i := 1; i < len(entries); i++ {
		target := int(m.Targets[i])
		if target >= len(listed) || listed[target].WireName() != entries[i].Name {
			return false
		}
		l := e.NewLane(listed[target], entries[i].Domain)
		l.RemoteBandwidth = float64(entries[i].Bandwidth)
		e.AddLane(l)
		if err := answerLane(l, &entries[i], &reply, m.Fallback); err != nil {
			refusal = fmt.Sprintf("%s: %v", l.Iface, err)
			h.DropLane(l, err)
		} else {
			reply.Lanes |= uint32(l.Set())
		}
	}
	queueWithText(first, &reply, refusal)
	return true
}

// answerLane opens our end of a lane that the initiator has asked for. One that the
// initiator will dial stays without a connection until its Join.
func answerLane(l *core.Lane, peer *wire.Entry, reply *wire.Wireup, canFallBack bool) error {
	if l.Iface.WireupOnly {
		return errors.New("it is allowed only for wireup")
	}
	if !l.Iface.Caps.Paired {
		return nil
	}
	entry, err := openWithinShare(l, canFallBack)
	if err != nil {
		return err
	}
	if err := ConnectPaired(l, peer); err != nil {
		return err
	}
	entry.Device = l.Iface.DeviceFor(peer)
	reply.Address.Entries = append(reply.Address.Entries, entry)
	return nil
}

// onJoin moves this stranger's lane to the endpoint that expects it.
func (h *responder) onJoin(l *core.Lane, m *wire.Control) {
	var owner *responder
	if e := h.worker.core.Endpoint(m.Endpoint); e != nil && e.Err() == nil {
		owner, _ = e.Handshake().(*responder)
	}
	if owner == nil || !owner.expects(l, m) {
		h.reject(l, "no wireup expects this lane")
		return
	}
	place := owner.Endpoint.Lanes()[m.Lane]
	l.RemoteDomain, l.RemoteBandwidth = place.RemoteDomain, place.RemoteBandwidth
	owner.Endpoint.ReplaceLane(place, l)
	h.Endpoint.Fail(core.ErrGoodbye)
	l.Admit()
	l.QueueControl(wire.Control{Kind: wire.Joined, Proof: owner.admission.Prove(Responder, m.Lane)})
}

func (h *responder) expects(l *core.Lane, join *wire.Control) bool {
	lanes := h.Endpoint.Lanes()
	if h.stage != awaitAck || int(join.Lane) >= len(lanes) {
		return false
	}
	place := lanes[join.Lane]
	return place != nil && place.Conn() == nil && place.Iface == l.Iface &&
		h.admission.Check(Initiator, join.Lane, join.Proof)
}

func (h *responder) onAck(messages *core.Lane, m *wire.Wireup) bool {
	e, keep := h.Endpoint, core.LaneSet(m.Lanes)
	if !keep.Has(messages.Index()) || keep&^e.OpenLaneSet() != 0 || messages.Iface.WireupOnly {
		return false
	}
	for i, l := range e.Lanes() {
		if l != nil && !keep.Has(i) {
			e.DropLane(l)
		}
	}
	e.SetMessages(messages)
	if h.repairer != nil {
		h.stage = repairing
		if accepted := h.repairer.accept(e, m.Generation); !accepted {
			h.stage = rejected
			messages.QueueControl(wire.Control{Kind: wire.Reject})
		}
		return true
	}
	if h.carried != nil {
		noteCarried(e)
		close(h.carried)
	} else if e.Repairable() {
		e.EnableRepair(newRepairer(h.worker, e, &h.admission, Responder, h.address), 0)
	}
	messages.QueueControl(wire.Control{Kind: wire.Ready})
	establish(e)
	return true
}
