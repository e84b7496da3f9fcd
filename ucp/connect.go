package ucp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucp/internal/wireup"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// Connect makes a new endpoint to the worker with the given [Worker.Address].
// The peer's program need not do anything, but must be running.
//
// With [Options.AllowCPeers] it may be the address of a C UCX worker. Connect then
// returns at once, and operations wait for the wireup.
func (w *Worker) Connect(ctx context.Context, address []byte) (*Endpoint, error) {
	future, err := w.StartConnect(address)
	if err != nil {
		return nil, err
	}
	return future.Wait(ctx)
}

// StartConnect starts a [Worker.Connect].
func (w *Worker) StartConnect(address []byte) (Future[*Endpoint], error) {
	future, err := w.startConnect(address, origin{})
	if err != nil {
		w.errors.Add(1)
	}
	return future, err
}

// origin says what a connect is a step of. It is zero for a caller's own.
type origin struct {
	nonce    *wire.Nonce // of a Dial, which has told it to the listener
	loopback bool
}

func (w *Worker) startConnect(address []byte, from origin) (Future[*Endpoint], error) {
	peer, err := wire.ParseCopy(address, w.parsePeer)
	w.mu.Lock()
	defer w.unlock()
	if w.closing {
		err = ucs.ErrClosed
	}
	if err != nil {
		return Future[*Endpoint]{}, &ucs.OpError{Op: "connect", Err: err}
	}
	if !peer.Native {
		e, err := w.connectC(peer)
		if err != nil {
			return Future[*Endpoint]{}, err
		}
		return Future[*Endpoint]{request: w.finishedOp(result{endpoint: e})}, nil
	}
	e := w.newEndpoint()
	e.peerWorker, e.peerContext, e.internal = peer.Worker, peer.Context, from.loopback
	x := e.wiring
	x.stage, x.plan = awaitChallenge, wireup.NewPlan(w.locals, peer)
	x.admission = wireup.Admission{Token: peer.Token, Secret: w.context.secret, Worker: [2]uint64{w.id, peer.Worker}}
	if x.admission.Draw(wireup.Initiator); from.nonce != nil {
		x.admission.Nonce[wireup.Initiator] = *from.nonce
	}
	for _, why := range x.plan.Absent {
		e.absent = append(e.absent, why.Error())
	}
	o := w.newOp(e, kindConnect, "connect")
	o.result.endpoint, o.uncounted = e, from.nonce != nil
	e.setups.push(&o.order, o)
	e.dialNext()
	e.pumpNow()
	return Future[*Endpoint]{request: o.request()}, nil
}

func (w *Worker) parsePeer(address []byte) (*wire.WorkerAddress, error) {
	peer, err := wire.ParseWorkerAddress(address)
	if err == nil && !peer.Native && !w.context.allowC {
		return nil, fmt.Errorf("%w: not the address of a ucxgo worker; one of C UCX needs Options.AllowCPeers", ucs.ErrInvalid)
	}
	return peer, err
}

func isRejection(err error) bool { return errors.Is(err, ucs.ErrRejected) }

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

// unreachable gives every path's reason, and matches the statuses of the last.
func (e *Endpoint) unreachable() error {
	text := strings.Join(e.reasons(), "; ")
	return &causedError{fmt.Errorf("%w: %s", ucs.ErrUnreachable, text), errors.Join(e.wiring.failure, e.shortage())}
}

// shortage returns the limit that has cost the endpoint a lane, if one has.
func (e *Endpoint) shortage() error {
	return cmp.Or(e.limit, droppedFor(e.worker.dropped, ucs.ErrLimit))
}

// reasons says why the endpoint has no other lanes.
func (e *Endpoint) reasons() []string {
	return slices.Concat(e.absent, describeDropped(e.worker.dropped))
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
		Credentials: x.admission.Digests(&w.context.job.credentials), Fallback: winner.Data,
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
