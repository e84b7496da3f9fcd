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
	if w.Unpaired {
		key.serial = unmatched
	}
	p := w.pairings[key]
	if !p.alive() { // otherwise C has connected first
		p = w.newPairing()
		p.pairAs(key)
		p.startSearch(peer)
		if err := p.Endpoint.Err(); err != nil {
			return nil, p.Endpoint.Describe("connect", err)
		}
	}
	if key.serial != unmatched {
		w.serials[peer.Worker] = key.serial + 1
	}
	return p.Endpoint, nil
}

// request sends the Request. lanes has the addresses of those that are open for the path's offer.
func (p *pairing) request(path *wireup.CPath, lanes []wire.LaneAddress) {
	pairingStages.Move(&p.stage, awaitReply)
	var entries []wire.Entry
	for _, iface := range p.worker.core.Ifaces {
		entry, listed := path.Entry(iface, p.worker.unnamedOn[iface] > 0)
		if iface.Caps.Paired {
			entry.Endpoints, listed = lanes, len(lanes) > 0 && iface == path.Offer[0].Iface
		}
		if listed {
			entries = append(entries, entry)
		}
	}
	p.Endpoint.Messages().Queue(wire.IDWireup, p.message(wire.Request, entries...))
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
