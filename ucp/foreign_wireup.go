package ucp

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucp/internal/wireup"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// A wireup with C UCX by worker address, which either side may start:
//
//	on a channel     Request ->            serial, paired endpoints' addresses
//	                         <- Reply      theirs, under the initiator's lane numbers
//	on a paired lane Ack ->                only if there is one
//
// Each worker numbers the endpoints that it makes to the other, and those with
// equal numbers are a pair. If both send a Request, that of the lower worker id
// counts. Lane 0 carries our messages: on a channel at first, then on a paired lane.

const (
	// outbid is set in the id of a worker that admits C. When Requests cross it then
	// nearly always answers C's, and C cannot change the lanes that it has chosen.
	outbid = 0xffff << 48
	// unmatched is the serial of an endpoint that pairs with none.
	unmatched = math.MaxUint16
)

// foreigners is what a worker knows of C peers that use its address.
type foreigners struct {
	errorMode CErrorMode
	channels  map[uct.Endpoint]*channel
	nameless  int               // channels whose source is unknown
	serials   map[uint64]uint16 // the next of our Connects, by worker
	pairings  map[pairingKey]*Endpoint
}

type pairingKey struct {
	worker uint64
	serial uint16
}

// pairing is the part of an endpoint to a C worker's address.
type pairing struct {
	serial   uint16
	nameless bool // no wireup has said who the peer is
	outlet   *outlet
	channels []*channel
	kept     *channel // a paired lane that has outlived the endpoint
}

func (w *Worker) admitC(mode CErrorMode) {
	w.id |= outbid
	w.foreigners = foreigners{
		errorMode: mode, channels: map[uct.Endpoint]*channel{},
		serials: map[uint64]uint16{}, pairings: map[pairingKey]*Endpoint{},
	}
}

func (w *Worker) newForeign() *Endpoint {
	e := w.newEndpoint()
	l := &lane{endpoint: e}
	out := &outlet{lane: l}
	l.conn, e.lanes, e.messages = out, []*lane{l}, l
	e.foreign, e.paired = true, &pairing{outlet: out}
	return e
}

func (e *Endpoint) pairAs(key pairingKey) {
	e.peerWorker, e.paired.serial, e.paired.nameless = key.worker, key.serial, false
	if key.serial != unmatched {
		e.worker.pairings[key] = e
	}
}

func (e *Endpoint) unpair() {
	key := pairingKey{e.peerWorker, e.paired.serial}
	if e.worker.pairings[key] == e {
		delete(e.worker.pairings, key)
	}
	for _, k := range e.paired.channels {
		k.leave(e)
	}
	e.paired.channels = nil
}

// connectC does not wait for the wireup, as C answers only when its program calls
// ucp_worker_progress, and that may be waiting for ours.
func (w *Worker) connectC(peer *wire.WorkerAddress) (*Endpoint, error) {
	key := pairingKey{peer.Worker, w.serials[peer.Worker]}
	e := w.pairings[key]
	if e == nil || e.err != nil {
		e = w.newForeign()
		e.pairAs(key)
		if e.requestC(peer); e.err != nil {
			return nil, e.describe("connect", e.err)
		}
	}
	w.serials[peer.Worker] = min(key.serial, unmatched-1) + 1
	return e, nil
}

func (e *Endpoint) requestC(peer *wire.WorkerAddress) {
	w, x := e.worker, e.wiring
	e.errorMode = w.errorMode
	e.initiate(awaitCReply, peer)
	// C chooses its lanes anew from the Request, and may have an endpoint already.
	// So the Request lists all that it could have dialed.
	request, dialable, paired := e.cWireup(wire.Request), slices.Clone(x.plan.Dialable), x.plan.OfferToC()
	if e.dialNextC(); e.err != nil {
		return
	}
	for _, local := range w.locals {
		entry, listed := local.Entry(), slices.ContainsFunc(dialable, func(p *wireup.Pair) bool { return p.Local == local })
		for _, pair := range paired {
			if pair.Local != local {
				continue
			}
			l := e.newLane(len(e.lanes), pair)
			own, err := l.openPaired()
			if err != nil {
				e.dropLane(l, err)
				break
			}
			e.lanes, entry.Endpoints, listed = append(e.lanes, l), append(entry.Endpoints, own.Endpoints...), true
		}
		if listed {
			request.Address.Entries = append(request.Address.Entries, entry)
		}
	}
	e.messages.queue(wire.IDWireup, request.Append(nil))
	e.pumpNow()
}

// dialNextC tries the next path, beside those that have not answered yet.
func (e *Endpoint) dialNextC() {
	x, out := e.wiring, e.paired.outlet
	for x.plan != nil && len(x.plan.Dialable) > 0 && !out.chosen {
		pair := x.plan.Dialable[0]
		x.plan.Dialable = x.plan.Dialable[1:]
		k, err := e.worker.dialC(pair)
		if err != nil {
			e.noteAbsent(pair.Local, err)
			continue
		}
		if e.addOutlet(k); k.source == nil {
			k.source = e
		}
		e.schedule()
		return
	}
	if len(out.channels) == 0 {
		e.fail(e.unreachable())
	}
}

// stepWireup handles a wireup message, outside any transport.
func (k *channel) stepWireup(data []byte) {
	m, err := wire.ParseCWireup(data)
	if err != nil {
		if k.named { // it may send on another channel, and so outlive this one
			k.source.violation("a bad wireup message")
		}
		k.fail(fmt.Errorf("%w: the peer sent a bad wireup message", ucs.ErrPeerFailed))
		return
	}
	e := k.worker.endpoints[m.To]
	switch {
	case m.Step == wire.Request && m.To == 0:
		if k.conn != nil && !k.named && m.From != 0 && !k.worker.closing {
			k.onRequest(m)
		}
	case e == nil || e.paired == nil || e.err != nil:
		if m.Step == wire.Check && m.From != 0 {
			k.sayRemoved(m.To, m.From)
		}
	case k.named && k.source.peerWorker != e.peerWorker: // another peer's
	case m.Step == wire.Removed: // maybe on a channel of its own
		e.failSoon(errRemoved)
	default:
		k.name(e)
		e.stepWireupC(m)
	}
}

func (e *Endpoint) stepWireupC(m *wire.CWireup) {
	switch x := e.wiring; {
	case x == nil || e.err != nil:
	case x.stage == awaitCReply && (m.Step == wire.Reply || m.Step == wire.ReplyReconfig):
		e.onReplyC(m)
	case x.stage == awaitCAck && m.Step == wire.Ack:
		e.establishC()
	}
}

func (k *channel) onRequest(m *wire.CWireup) {
	w, key := k.worker, pairingKey{m.Address.Worker, m.Serial}
	e := w.pairings[key]
	switch {
	case e != nil && e.err == nil && e.wiring != nil && e.wiring.stage == awaitCReply:
		if k.name(e); w.id < key.worker {
			return
		}
		for _, l := range e.lanes[1:] {
			l.close()
		}
		e.lanes = e.lanes[:1]
	case e != nil && e.peerID == m.From: // it crossed ours, and the Reply overtook it
		k.name(e)
		return
	case k.source != nil && k.source.err == nil && k.source.paired.nameless:
		e = k.source
		e.wiring = &wiring{}
		e.watch()
	default:
		e = w.newForeign()
		e.offerWindow()
	}
	e.pairAs(key)
	k.name(e)
	// If our Request has left, the Reply follows it: C would take it for a new one
	// if it came later.
	e.addOutlet(k)
	e.answerC(m)
}

// answerC opens the paired lanes that a Request lists, and replies.
func (e *Endpoint) answerC(m *wire.CWireup) {
	e.peerID, e.errorMode, e.wiring.stage = m.From, CErrorMode(m.ErrorMode), awaitCAck
	reply := e.cWireup(wire.Reply)
	pairs, err := wireup.AnswerC(e.worker.locals, &m.Address)
	for i := 0; err == nil && i < len(pairs); i++ {
		l, peer := e.newLane(len(e.lanes), pairs[i]), &pairs[i].Remote
		e.lanes = append(e.lanes, l)
		var entry wire.Entry
		if entry, err = l.openPaired(); err == nil {
			entry.Endpoints[0].Lane = peer.Endpoints[0].Lane
			reply.Address.Entries = append(reply.Address.Entries, entry)
			err = l.connectPaired(peer)
		}
	}
	if err != nil {
		e.fail(fmt.Errorf("%w: a lane that the peer asked for: %w", ucs.ErrUnreachable, err))
		return
	}
	e.messages.queue(wire.IDWireup, reply.Append(nil))
	if len(pairs) == 0 {
		e.establishC()
	} else {
		e.reroute()
	}
}

func (e *Endpoint) onReplyC(m *wire.CWireup) {
	if m.Address.Worker != e.peerWorker {
		e.fail(fmt.Errorf("%w: worker %016x answered on %s", ucs.ErrRejected, m.Address.Worker, e.messages))
		return
	}
	e.peerID = m.From
	var connected laneSet
	for _, entry := range m.Address.Entries {
		for i, address := range entry.Endpoints {
			n, peer := int(address.Lane), entry
			if n == 0 || n >= len(e.lanes) || connected.has(n) {
				e.violation("an address for a lane that we did not offer")
				return
			}
			l := e.lanes[n]
			peer.Endpoints, l.remoteDomain = entry.Endpoints[i:i+1], entry.Domain
			if err := l.connectPaired(&peer); err != nil {
				e.fail(fmt.Errorf("%w: %s: %w", ucs.ErrUnreachable, l.local, err))
				return
			}
			connected |= 1 << n
		}
	}
	for _, l := range e.lanes[1:] {
		if !connected.has(l.index) {
			e.absent = append(e.absent, fmt.Sprintf("%s: the peer did not choose it", l.local))
			e.dropLane(l, nil)
		}
	}
	if e.establishC(); connected != 0 || m.Step == wire.ReplyReconfig {
		e.messages.queue(wire.IDWireup, e.cWireup(wire.Ack).Append(nil))
	}
}

// establishC moves the messages to the best paired lane, if there is one, and lets
// the operations go that have waited.
func (e *Endpoint) establishC() {
	first := e.messages
	if paired := slices.DeleteFunc(slices.Clone(e.lanes[1:]), func(l *lane) bool { return l == nil }); len(paired) > 0 {
		best := slices.MinFunc(paired, func(a, b *lane) int {
			return cmp.Compare(a.local.Caps.Message.Seconds(0), b.local.Caps.Message.Seconds(0))
		})
		e.lanes[best.index] = nil
		e.lanes[0], e.messages, best.index = best, best, 0
		best.outbox.Write(first.outbox.Bytes())
		first.close()
	} else if first.local.WireupOnly {
		e.noteAbsent(first.local, fmt.Errorf("%s allows it only for wireup", transportsKey.Name()))
		e.fail(e.unreachable())
		return
	}
	e.established()
	if e.reroute(); e.mail != nil && e.mail.paused {
		e.pause(true)
	}
	e.schedule()
}

// reroute chooses the protocols anew after the lanes have changed.
func (e *Endpoint) reroute() {
	e.routes = nil
	for _, r := range slices.Collect(maps.Keys(e.remotes)) {
		r.reimport()
	}
	if e.mail != nil {
		e.selectSends()
	}
}

// receiveFromC takes messages during the wireup too, since C sends as soon as its
// own side is ready.
func (e *Endpoint) receiveFromC(id uint8, data []byte) {
	e.heard = true
	e.receive(id, data)
}

// receivePaired handles a message on a paired lane. Any is as good as the Ack,
// which C may send behind others.
func (e *Endpoint) receivePaired(id uint8, data []byte) {
	if e.wiring != nil {
		e.worker.later(func() { e.stepWireupC(&wire.CWireup{Step: wire.Ack}) })
	}
	e.receiveFromC(id, data)
}
