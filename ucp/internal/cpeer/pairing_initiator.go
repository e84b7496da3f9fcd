package cpeer

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/reasons"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucp/internal/wireup"
	"github.com/ucxgo/ucxgo/ucs"
)

// Connect returns an endpoint to a C worker. It does not wait for the handshake: C answers
// only when its program calls ucp_worker_progress, and that may be waiting for ours.
func (w *Worker) Connect(peer *wire.WorkerAddress) (*core.Endpoint, error) {
	key := pairingKey{peer.Worker, w.serials[peer.Worker]}
	p := w.pairings[key]
	if !p.alive() { // otherwise C has connected first
		p = w.newPairing()
		p.pairAs(key)
		p.request(peer)
		if err := p.Endpoint.Err(); err != nil {
			return nil, p.Endpoint.Describe("connect", err)
		}
	}
	w.serials[peer.Worker] = min(key.serial, unmatched-1) + 1
	return p.Endpoint, nil
}

// request sends the Request. C chooses its lanes anew from that, and may have an endpoint
// already. So the Request lists all that C could have dialed.
func (p *pairing) request(peer *wire.WorkerAddress) {
	e := p.Endpoint
	pairingStages.Move(&p.stage, awaitReply)
	p.errorMode = p.worker.errorMode
	p.Initiate(peer)
	dialable, offered := slices.Clone(p.Plan.Dialable), p.Plan.OfferToC()
	p.dialNext()
	if e.Err() != nil {
		return
	}
	var entries []wire.Entry
	for _, iface := range p.worker.core.Ifaces {
		entry := iface.Entry()
		entry.Endpoints = p.openLanes(iface, offered)
		pairs := dialable
		if len(entry.Endpoints) > 0 {
			pairs = offered
		}
		if i := slices.IndexFunc(pairs, func(d *wireup.Pair) bool { return d.Iface == iface }); i >= 0 {
			entry.Device = iface.DeviceFor(&pairs[i].Remote)
			entries = append(entries, entry)
		}
	}
	e.Messages().Queue(wire.IDWireup, p.message(wire.Request, entries...))
	e.PostPending()
}

// openLanes opens the offered lanes that are on one interface, and returns their addresses.
func (p *pairing) openLanes(iface *core.Iface, offered []*wireup.Pair) (addresses []wire.LaneAddress) {
	for _, pair := range offered {
		if pair.Iface != iface {
			continue
		}
		l := wireup.NewLane(p.Endpoint, pair)
		own, err := wireup.OpenPaired(l)
		if err != nil {
			p.DropLane(l, err)
			break
		}
		p.Endpoint.AddLane(l)
		addresses = append(addresses, own.Endpoints...)
	}
	return addresses
}

// dialNext tries the next path, beside those that have not taken the first message yet.
func (p *pairing) dialNext() {
	for !p.outlet.chosen {
		pair := p.NextDialable()
		if pair == nil {
			break
		}
		c, err := p.worker.dial(pair)
		if err != nil {
			p.NoteFailure(pair.Iface, err)
			continue
		}
		p.sendOn(c)
		if c.source == nil {
			c.source = p
		}
		p.worker.core.KeepPolling() // the Request is waiting for a channel
		return
	}
	if len(p.outlet.channels) == 0 {
		p.FailUnreachable()
	}
}

func (p *pairing) onReply(m *wire.CWireup) {
	e := p.Endpoint
	if m.Address.Worker != e.Peer().Worker {
		e.Fail(fmt.Errorf("%w: worker %016x answered on %s", ucs.ErrRejected, m.Address.Worker, e.Messages()))
		return
	}
	e.Peer().Endpoint = m.From
	var connected core.LaneSet
	for _, peer := range splitByLane(m) {
		n := int(peer.Endpoints[0].Lane)
		if n == 0 || n >= len(e.Lanes()) || connected.Has(n) {
			e.Violation("an address for a lane that we did not offer")
			return
		}
		l := e.Lanes()[n]
		l.RemoteDomain = peer.Domain
		if err := wireup.ConnectPaired(l, &peer); err != nil {
			e.Fail(fmt.Errorf("%w: %s: %w", ucs.ErrUnreachable, l.Iface, err))
			return
		}
		connected |= l.Set()
	}
	for _, l := range e.Lanes()[1:] {
		if !connected.Has(l.Index()) {
			e.NoteAbsent(l.Iface.Reason(reasons.Mismatch, errors.New("the peer did not choose it")))
			e.DropLane(l)
		}
	}
	p.establish()
	if connected != 0 || m.Step == wire.ReplyReconfig {
		e.Messages().Queue(wire.IDWireup, p.message(wire.Ack))
	}
}

// splitByLane returns an entry for each endpoint address in a message.
func splitByLane(m *wire.CWireup) (lanes []wire.Entry) {
	for _, entry := range m.Address.Entries {
		for one := range slices.Chunk(entry.Endpoints, 1) {
			lanes = append(lanes, entry)
			lanes[len(lanes)-1].Endpoints = one
		}
	}
	return lanes
}
