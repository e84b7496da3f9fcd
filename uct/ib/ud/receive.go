package ud

import "github.com/ucxgo/ucxgo/uct/ib/verbs"

// origin is who the device says sent a packet.
type origin struct {
	lid     uint16
	qpn     uint32
	gid, to verbs.GID
	hasGID  bool
}

// receive handles a filled receive buffer, all of which is untrusted.
func (i *iface) receive(c *verbs.Completion, buffer []byte) {
	i.counts[rxPackets]++
	if c.Length < verbs.GRHSize+headerSize || int(c.Length) > len(buffer) {
		i.counts[rxMalformed]++
		return
	}
	from := origin{lid: c.SourceLID, qpn: c.SourceQP}
	if c.HasGRH {
		from.gid, from.to = (*grh)(buffer).gids()
		from.hasGID = true
		if i.roce && i.checkGID && !i.view.Port.State().Accepts(from.to) {
			i.counts[rxForeignGID]++
			return
		}
	}
	h, body := parseHeader(buffer[verbs.GRHSize:]), buffer[verbs.GRHSize+headerSize:c.Length]

	var ctl control
	ok := h.has(flagMessage) || len(body) == 0 && !h.has(flagPut|flagControl) || len(body) == keepaliveSize && h.is(flagPut)
	if h.is(flagControl) {
		ctl, ok = parseControl(body)
		ok = ok && h.psn == 1 && !h.has(flagPut)
	}
	switch {
	case !ok || (ctl.kind == kindRequest) != (h.destination() == noEndpoint):
		i.counts[rxMalformed]++
	case ctl.kind == kindRequest:
		i.onRequest(&ctl, &from)
	default:
		e := i.endpoints[h.destination()]
		if e == nil || !e.peer.sent(&from) || !e.receive(h, &ctl, body) {
			i.counts[rxStale]++
			return
		}
		e.schedule()
	}
}

// receive reports whether the packet has a place in this connection.
func (e *endpoint) receive(h header, ctl *control, body []byte) bool {
	if h.ack.since(e.sent) > 0 {
		return false
	}
	switch {
	case ctl.kind == kindReply:
		return e.onReply(h, ctl)
	case e.state == dialing:
		return false // it overtook the reply, and will come again
	case e.state == answering && !e.onConfirmation(h):
		return false
	case e.state == ended:
		return e.repeatAck(h)
	}
	e.onAck(h.ack)
	if h.is(flagNack) && h.ack == e.acked && e.head != nil && !e.recovering {
		e.recovering = true
		e.window.halve()
		e.rewind()
	}
	if h.has(flagAckRequest) {
		e.debt |= oweAck
	}

	switch ahead := h.psn.since(e.received + 1); {
	case ahead >= 0 && e.paused: // no nack, which would only bring them again at once
	case ahead > 0:
		if h.has(flagMessage) {
			e.iface.counts[rxOutOfOrder]++
		}
		if !e.nacked || h.has(flagAckRequest) {
			e.nacked = true
			e.debt |= oweNack
		}
	case !h.numbered():
	case ahead < 0:
		e.iface.counts[rxDuplicates]++
		e.debt |= oweAck
	default:
		e.received, e.nacked = h.psn, false
		e.debt = e.debt&^oweNack | oweAckSoon
		e.iface.watch(e)
		if h.has(flagMessage) {
			e.handler.Receive(uint8(h.word>>messageIDShift), body)
		}
	}
	return true
}

// repeatAck answers a peer that missed the last ack of an ended endpoint. New
// messages get no answer, so their sender times out.
func (e *endpoint) repeatAck(h header) bool {
	if !h.numbered() || h.psn.since(e.received) > 0 {
		return false
	}
	e.iface.counts[rxDuplicates]++
	e.debt |= oweAck
	return true
}

// onAck releases the packets up to ack, which was transmitted.
func (e *endpoint) onAck(ack psn) {
	if ack.since(e.acked) <= 0 {
		return
	}
	e.acked, e.recovering, e.peer.fault = ack, false, nil
	e.stalled.Resume()
	if e.asked.since(ack) < 0 {
		e.asked = ack
	}
	e.restartTimer()
	for e.head != nil && e.head.psn.since(ack) <= 0 {
		p := e.dequeue()
		for _, c := range p.flushes {
			c.Complete(nil)
		}
		e.iface.backlog.give(p)
		e.window.grow(e.iface.maxWindow)
	}
}
