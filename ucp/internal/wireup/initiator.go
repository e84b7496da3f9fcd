package wireup

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/reasons"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
)

// initiator is the [core.Handshake] of the worker that connects.
type initiator struct {
	Attempt
	worker    *Worker
	stage     initiatorStage
	admission Admission

	prober   *prober // until the paths are chosen
	pairs    []*Pair // by lane, from then on
	messages *Pair   // the one chosen for them
	joining  core.LaneSet
	check    *laneCheck // from the Reply on
	excluded exclusions
	retried  bool // after a lane that failed in its check

	peer *wire.WorkerAddress
	// socket is set if a listener has given us that address.
	socket *Socket
	// repairer is set if the lanes are for another endpoint.
	repairer *repairer
	// disposable is set for the worker's loopback, which wants no repairs: they could leave an
	// atomic to the very emulation that it serves.
	disposable bool
}

// initiatorStage says which message the initiator waits for. The stages follow in order.
type initiatorStage uint8

const (
	awaitChallenge initiatorStage = iota
	awaitReply
	awaitJoined // and for the paired lanes' answers
	awaitReady  // or, in a repair, the Resume
)

// newInitiator takes a nonce if a listener has been told it.
func (w *Worker) newInitiator(peer *wire.WorkerAddress, nonce *wire.Nonce) *initiator {
	e := w.core.NewEndpoint(core.NativeCaps)
	e.Peer().Worker, e.Peer().Context = peer.Worker, peer.Context
	h := &initiator{
		Attempt: Attempt{Endpoint: e}, worker: w, peer: peer,
		admission: Admission{Token: peer.Token, Secret: w.core.Settings.Secret, Worker: [2]uint64{w.core.ID, peer.Worker}},
	}
	if nonce != nil {
		h.admission.Nonce[Initiator] = *nonce
	} else {
		h.admission.Draw(Initiator)
	}
	e.SetHandshake(h)
	return h
}

func (h *initiator) start() {
	w := h.worker
	ifaces := w.core.Ifaces
	if h.repairer != nil {
		ifaces = h.repairer.ifaces()
	}
	h.stage = awaitChallenge
	h.prober = &prober{
		found: h.request,
		hello: wire.Control{Kind: wire.Hello, Version: wire.Version, Worker: w.core.ID, Nonce: h.admission.Nonce[Initiator]},
	}
	peer, passage := h.peer, h.passage()
	if passage != nil {
		peer = asNeighbour(peer, ifaces)
	}
	h.prober.searchRun = newSearchRun(&h.Attempt, ifaces, peer, w.history, h.prober)
	if passage != nil {
		passage.serve(h.Plan)
	}
	if h.socket != nil {
		h.Plan.addCarried(h.socket)
	}
	h.Plan.pairs = slices.DeleteFunc(h.Plan.pairs, h.excluded.covers)
	if h.repairer != nil {
		h.prober.hello.Endpoint = h.repairer.endpoint.Peer().Endpoint
	}
	h.prober.start()
	h.Endpoint.PostPending()
}

// Retry implements [core.Handshake].
func (h *initiator) Retry() {
	if h.prober != nil {
		h.prober.retry()
	}
}

// Receive implements [core.Handshake].
func (h *initiator) Receive(l *core.Lane, id uint8, data []byte) {
	e := h.Endpoint
	isReady := id == wire.IDControl && len(data) > 0 && wire.Kind(data[0]) == wire.Ready
	if isReady && h.stage == awaitReady && l == e.Messages() && h.repairer == nil {
		if h.pairs[0].carried {
			noteCarried(e)
		} else if e.Repairable() {
			r := newRepairer(h.worker, e, &h.admission, Initiator, h.peer.Encode())
			e.EnableRepair(r, 1) // for the Ready
			if len(h.excluded) > 0 {
				r.recheck()
			}
		}
		establish(e) // at once, as data may come right behind it
		return
	}
	receiveLater(l, id, data)
}

func (h *initiator) onControl(l *core.Lane, m *wire.Control) bool {
	switch {
	case m.Kind == wire.Challenge && h.stage == awaitChallenge:
		if h.repairer != nil {
			h.repairer.noteAnswer()
		}
		return h.prober.onChallenge(l, m)
	case m.Kind == wire.Joined && h.stage == awaitJoined:
		return h.onJoined(l, m)
	case m.Kind == wire.Alive && h.stage == awaitJoined && h.check.answer(l):
		h.Endpoint.Heard()
		h.settle(l)
	case m.Kind == wire.Resume && h.stage == awaitReady && h.repairer != nil:
		h.repairer.OnResume(m)
	case m.Kind == wire.Reject && h.stage == awaitReady && h.repairer != nil:
		h.Endpoint.Fail(ucs.ErrClosed) // it has crossed the peer's own attempt
	case m.Kind == wire.Reject:
		h.LaneFailed(l, fmt.Errorf("%w: the peer says %q", ucs.ErrRejected, m.Text))
	default:
		return false
	}
	return true
}

func (h *initiator) onWireup(l *core.Lane, m *wire.Wireup) bool {
	valid := m.Step == wire.Reply && h.stage == awaitReply && m.To == h.Endpoint.ID() && l.Index() == 0
	if valid {
		h.onReply(l, m)
	}
	return valid
}

// LaneFailed implements [core.Handshake].
func (h *initiator) LaneFailed(l *core.Lane, err error) {
	switch {
	case h.stage == awaitChallenge:
		h.prober.onLaneFailed(l, err)
	case h.stage == awaitReply && l.Index() > 0:
		h.DropLane(l, err)
	case h.stage == awaitJoined && l.Index() > 0 && h.check.unanswered.Has(l.Index()):
		if !h.retried { // its whole link may have gone down, which a new search sees
			h.retried = true
			h.restart()
		} else if restarted := h.restartWithout(l.Set(), err); !restarted {
			FailWithLane(l, h.check.explain(l, err))
		}
	case h.stage == awaitJoined && l.Index() > 0:
		h.DropLane(l, err)
		h.settle(l)
	default:
		FailWithLane(l, err)
	}
}

// Close implements [core.Handshake].
func (h *initiator) Close() {
	if h.prober != nil {
		h.prober.stop()
	}
	if h.check != nil {
		h.check.stop()
	}
	if h.repairer != nil {
		h.repairer.attemptEnded(h.Endpoint)
	}
}

// request asks for the other lanes, on the first.
func (h *initiator) request(sel *selection, challenge wire.Nonce) {
	e, w := h.Endpoint, h.Endpoint.Worker()
	first, winner := e.Lanes()[0], sel.first
	if h.repairer != nil && !h.repairer.wants(sel) {
		sayGoodbye(first)
		e.Fail(ucs.ErrClosed)
		return
	}
	h.admission.Nonce[Responder] = challenge
	h.stage, h.prober, h.pairs, h.messages = awaitReply, nil, []*Pair{winner}, sel.messages

	request := wire.Wireup{
		Step: wire.Request, From: e.ID(), Address: wire.Address{Worker: w.ID, Entries: []wire.Entry{winner.Entry()}},
		Targets: []byte{byte(winner.Target)}, Proof: h.admission.Prove(Initiator, 0), Context: w.ContextID,
		Window: uint32(w.Settings.Window), Credentials: h.admission.Digests(&w.Placement.Credentials),
		Fallback: winner.Data, Confirms: !h.disposable,
	}
	var missing string
	for _, pair := range sel.lanes(w.Placement.Paths)[1:] {
		if unopened := h.requestLane(&request, pair); unopened != nil {
			missing = fmt.Sprintf("%s: %v", pair.Iface, unopened)
		}
	}
	queueWithText(first, &request, missing)
}

// requestLane adds a lane to the request and the endpoint, if it can. It returns an error
// only if our end of a paired lane could not be opened, which the peer is told.
func (h *initiator) requestLane(request *wire.Wireup, pair *Pair) error {
	e := h.Endpoint
	first, l, entry := e.Lanes()[0], NewLane(e, pair), pair.Entry()
	if pair.Caps.Paired {
		var err error
		entry, err = openWithinShare(l, request.Fallback)
		if err != nil {
			h.DropLane(l, err)
			return err
		}
	}
	entry.Device = pair.DeviceFor(&pair.Remote)
	longer := *request
	longer.Address.Entries = append(longer.Address.Entries, entry)
	longer.Targets = append(longer.Targets, byte(pair.Target))
	if len(longer.Append(nil)) > first.MaxMessage() {
		h.DropLane(l, fmt.Errorf("%w: a wireup message on %s holds no more lanes", ucs.ErrLimit, first.Iface))
		return nil
	}
	*request, h.pairs = longer, append(h.pairs, pair)
	e.AddLane(l)
	return nil
}

func (h *initiator) onReply(first *core.Lane, m *wire.Wireup) {
	e := h.Endpoint
	if !h.admission.Check(Responder, 0, m.Proof) {
		e.Fail(fmt.Errorf("%w: whoever answered cannot prove that the address is theirs", ucs.ErrRejected))
		return
	}
	m.Confirms = m.Confirms && !h.disposable
	learn(e, m)
	h.stage = awaitJoined
	h.check = &laneCheck{endpoint: e, onSilence: func(silent core.LaneSet) { h.restartWithout(silent, errSilentLane) }}
	first.Admit()
	for _, l := range e.Lanes()[1:] {
		if l == nil {
			continue
		}
		if err := h.connectLane(l, m); err != nil {
			h.DropLane(l, err)
		} else if l.Iface.Caps.Paired && m.Confirms { // the first release takes no Probe yet
			h.check.probePaired(l)
		}
	}
	h.settle(first)
}

// connectLane connects a paired lane, or dials one and asks to join it to the endpoint.
func (h *initiator) connectLane(l *core.Lane, reply *wire.Wireup) error {
	if !core.LaneSet(reply.Lanes).Has(l.Index()) {
		return fmt.Errorf("the peer says %q", reply.Text)
	}
	if l.Iface.Caps.Paired {
		for _, entry := range reply.Address.Entries {
			if len(entry.Endpoints) > 0 && int(entry.Endpoints[0].Lane) == l.Index() {
				return ConnectPaired(l, &entry)
			}
		}
		return errors.New("the peer sent no endpoint address")
	}
	if err := dial(l, h.pairs[l.Index()]); err != nil {
		return err
	}
	h.joining |= l.Set()
	index := uint8(l.Index())
	l.QueueControl(wire.Control{
		Kind: wire.Join, Endpoint: h.Endpoint.Peer().Endpoint, Lane: index, Proof: h.admission.Prove(Initiator, index),
	})
	return nil
}

func (h *initiator) onJoined(l *core.Lane, m *wire.Control) bool {
	if !h.joining.Has(l.Index()) || !h.admission.Check(Responder, uint8(l.Index()), m.Proof) {
		return false
	}
	l.Admit()
	h.settle(l)
	return true
}

// settle notes that a lane has joined or failed. After the last, it picks the message lane,
// closes the lanes that have no use, and sends the Ack.
func (h *initiator) settle(settled *core.Lane) {
	e := h.Endpoint
	h.joining &^= settled.Set()
	if h.joining|h.check.unanswered != 0 || e.Err() != nil {
		return
	}
	var messages *core.Lane
	for l := range e.OpenLanes() {
		pair := h.pairs[l.Index()]
		if pair == h.messages {
			messages = l
			break
		}
		if pair.Data && (messages == nil || better(pair, h.pairs[messages.Index()]) < 0) {
			messages = l
		}
	}
	if messages == nil {
		e.NoteAbsent(h.pairs[0].Reason(reasons.Failed, ErrWireupOnly))
		h.FailUnreachable()
		return
	}
	e.SetMessages(messages)
	for l := range e.OpenLanes() {
		if l != messages && (!h.pairs[l.Index()].Data || !l.Iface.Caps.HasRMA()) {
			e.DropLane(l)
		}
	}
	h.stage = awaitReady
	if h.repairer != nil {
		h.repairer.commit(h.sendAck)
		return
	}
	if e.Repairable() && !h.pairs[0].carried {
		for piece := range slices.Chunk(h.worker.addressWith(wire.Token{}), messages.MaxMessage()-1) {
			messages.Queue(wire.IDControl, (&wire.Control{Kind: wire.OwnAddress, Text: string(piece)}).Append(nil))
		}
	}
	h.sendAck(0)
}

func (h *initiator) sendAck(generation uint64) {
	e := h.Endpoint
	ack := wire.Wireup{
		Step: wire.Ack, From: e.ID(), To: e.Peer().Endpoint, Generation: generation,
		Address: wire.Address{Worker: e.Worker().ID}, Lanes: uint32(e.OpenLaneSet()),
	}
	e.Messages().Queue(wire.IDWireup, ack.Append(nil))
}
