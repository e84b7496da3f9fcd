package ud

// C UCX answers Dial like any other request, so there is no need of DialC: each
// direction then has a connection of its own.

// Native implements [uct.Identified].
func (e *endpoint) Native() bool { return e.serial&ownSerial != 0 }

// Pause implements [uct.Pauser] by leaving messages unacknowledged, so that the peer
// sends them again. It gives up if that lasts for its timeout.
func (e *endpoint) Pause(paused bool) {
	resumed := e.paused && !paused
	if e.paused = paused; resumed && e.state == connected {
		e.debt |= oweNack
		e.push()
		e.iface.queue.post()
	}
}
