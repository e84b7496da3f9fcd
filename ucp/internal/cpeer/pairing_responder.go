package cpeer

import (
	"fmt"

	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
)

// newNameless makes the endpoint for messages that come on a channel with no Request.
func (w *Worker) newNameless(c *channel) *pairing {
	p := w.newPairing()
	pairingStages.Move(&p.stage, nameless)
	p.sendOn(c)
	p.Endpoint.Refuse(errNameless)
	p.Endpoint.Establish()
	w.messages.OfferWindow(p.Endpoint)
	return p
}

// onRequest finds or makes the endpoint for a Request that has come on an unnamed channel.
func (w *Worker) onRequest(c *channel, m *wire.CWireup) {
	key := pairingKey{m.Address.Worker, m.Serial}
	p := w.pairings[key]
	switch {
	case p.alive() && p.stage == searching: // so ours need not be sent
		p.endSearch(nil)
		p.Endpoint.KeepOnly(p.Endpoint.Messages())
	case p.alive() && p.stage == awaitReply: // it has crossed ours
		c.name(p)
		if theirs := ErrorMode(m.ErrorMode); theirs != p.errorMode {
			p.Endpoint.Fail(errorModeMismatch(theirs))
			return
		}
		p.modeInDoubt = false
		if w.core.ID < key.worker {
			return
		}
		p.Endpoint.KeepOnly(p.Endpoint.Messages())
	case p != nil && p.Endpoint.Peer().Endpoint == m.From: // so it has, and C's Reply has overtaken it
		c.name(p)
		return
	case c.source.alive() && c.source.stage == nameless:
		p = c.source
		p.Endpoint.Refuse(nil)
		p.Endpoint.Reconnect()
		p.Endpoint.MarkIncoming()
	default:
		p = w.newPairing()
		p.Endpoint.MarkIncoming()
		w.messages.OfferWindow(p.Endpoint)
	}
	p.pairAs(key)
	c.name(p)
	// If our Request has left, the Reply follows it on the same channel. C would take that
	// Request for a new one if it came later.
	if p.stage != awaitReply {
		p.sendOn(c)
	}
	p.reply(m)
}

// reply opens the paired lanes that a Request lists, and answers it.
func (p *pairing) reply(request *wire.CWireup) {
	e := p.Endpoint
	pairingStages.Move(&p.stage, awaitAck)
	e.Peer().Endpoint, p.errorMode = request.From, ErrorMode(request.ErrorMode)
	entries, err := p.answerLanes(p.worker.core.Ifaces, &request.Address)
	if err != nil {
		e.Fail(fmt.Errorf("%w: a lane that the peer asked for: %w", ucs.ErrUnreachable, err))
		return
	}
	e.Messages().Queue(wire.IDWireup, p.message(wire.Reply, entries...))
	if len(entries) == 0 {
		p.establish()
	} else {
		e.LanesChanged()
	}
}
