package cpeer

import (
	"fmt"

	"github.com/ucxgo/ucxgo/ucp/internal/core"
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
	p.modeInDoubt = p.serial != unmatched
	var entries []wire.Entry
	for _, iface := range p.worker.core.Ifaces {
		entry, listed := path.Entry(p.worker.core, iface, p.worker.unnamedOn[iface] > 0)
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
	chosen := splitByLane(m)
	if err := p.connectChosen(e.Lanes()[1:], chosen); err != nil {
		e.Fail(err)
		return
	}
	p.establish()
	if len(chosen) > 0 || m.Step == wire.ReplyReconfig {
		e.Messages().Queue(wire.IDWireup, p.message(wire.Ack))
	}
}
