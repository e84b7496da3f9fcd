package ud

import "github.com/ucxgo/ucxgo/uct/ib/verbs"

// push transmits what it can now, and leaves the rest to Progress.
func (e *endpoint) push() {
	// Overtaking those that wait for the send queue could starve them.
	for e.iface.firstReady == nil && e.hasWork() && e.iface.queue.hasRoom() && !e.peer.awaited() {
		e.transmit()
	}
	e.schedule()
}

// schedule gives the endpoint a turn at the send queue, if it needs one.
func (e *endpoint) schedule() {
	if e.ready || !e.hasWork() {
		return
	}
	i := e.iface
	if i.firstReady == nil {
		i.firstReady = e
	} else {
		i.lastReady.nextReady = e
	}
	i.lastReady, e.ready = e, true
}

// serve fills the send queue, with a packet from each endpoint in turn.
func (i *iface) serve() (packets int) {
	for i.firstReady != nil && i.queue.hasRoom() {
		e := i.firstReady
		i.firstReady, e.nextReady, e.ready = e.nextReady, nil, false
		switch {
		case !e.hasWork():
		case e.peer.awaited():
			e.ready, e.peer.parked = true, append(e.peer.parked, e)
		default:
			e.transmit()
			e.schedule()
		}
		packets++
	}
	i.queue.post()
	return packets
}

func (e *endpoint) hasWork() bool { return e.debt&urgent != 0 || e.windowOpen() }

func (e *endpoint) windowOpen() bool {
	return e.cursor != nil && e.cursor.psn.since(e.acked) <= int(e.window.size)
}

// transmit stages one packet. The send queue has room.
func (e *endpoint) transmit() {
	if e.debt&oweNack != 0 || !e.windowOpen() {
		e.transmitAck()
		return
	}
	p := e.cursor
	e.cursor = p.next
	h := header{word: p.flags | e.peerID, psn: p.psn, ack: e.received}

	// C UCX may sleep through packets that are not solicited.
	var flags verbs.SendFlags
	again := p.psn.since(e.sent) <= 0
	if again || h.is(flagControl) {
		flags = verbs.Solicited
	}
	if again {
		e.iface.counts[txResends]++
		e.resends++
	} else {
		e.sent = p.psn
	}

	ask := p.psn.since(e.asked) >= int(e.window.size+1)/2
	if !e.windowOpen() {
		ask = ask || again || e.debt&oweAckRequest != 0
		e.debt &^= oweAckRequest
	}
	if ask {
		h.word |= flagAckRequest
		e.asked = p.psn
	}
	e.debt &^= oweAck | oweAckSoon
	e.iface.queue.stage(e.peer, h, p.body, flags)
}

func (e *endpoint) transmitAck() {
	h := header{word: e.peerID, psn: e.sent + 1, ack: e.received}
	if e.debt&oweNack != 0 {
		h.word |= flagNack
	}
	if e.debt &= oweAckRequest; e.debt != 0 && !e.windowOpen() {
		h.word |= flagAckRequest
		e.asked, e.debt = e.sent, 0
	}
	e.iface.queue.stage(e.peer, h, nil, 0)
}

// rewind starts again from the oldest unacknowledged packet, since a receiver
// keeps nothing that follows a gap.
func (e *endpoint) rewind() {
	e.cursor, e.asked = e.head, e.acked
	e.schedule()
}
