package rc

// Pause implements [uct.Pauser] by granting no credits, since the receive queue
// may be shared with other peers. So the rest of the peer's window still comes.
func (e *endpoint) Pause(paused bool) {
	if e.paused = paused; !paused && e.withheld {
		e.withheld = false
		e.oweGrant()
		e.iface.roomier = true
		e.iface.wake()
	}
}

// receiveCredits takes the flow-control bits of a message's first byte.
func (e *endpoint) receiveCredits(first uint8) {
	due := e.credits.receive(first)
	if first&grant != 0 {
		e.stalled.Resume()
	}
	if e.paused {
		e.withheld, e.credits.piggyback = e.withheld || due, 0
	} else if due {
		e.oweGrant()
	}
}

func (e *endpoint) oweGrant() {
	if r := &e.iface.rx; !e.owes {
		e.owes, r.owed = true, append(r.owed, e)
	}
}
