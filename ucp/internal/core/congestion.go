package core

import (
	"fmt"

	"github.com/ucxgo/ucxgo/ucp/internal/settings"
)

// MaxOverrun is how far a peer without [Credits] can get past a protocol's limit, by what
// a transport still delivers after a pause or by ignoring RC's credits. Beyond that the
// protocol calls [Endpoint.Overrun].
const MaxOverrun = 256 << 20

// SetCongested says whether the protocol in a slot holds too much of a peer that takes no
// [Credits]. Nothing is read from the peer while any protocol does.
func (e *Endpoint) SetCongested(slot Slot, congested bool) {
	before := e.Paused()
	e.congested &^= 1 << slot
	if congested {
		e.congested |= 1 << slot
	}
	if e.Paused() != before {
		e.worker.Later(e.applyPause)
	}
}

// Paused reports whether any protocol is congested.
func (e *Endpoint) Paused() bool { return e.congested != 0 }

func (e *Endpoint) applyPause() {
	if e.err != nil {
		return
	}
	pauser, able := e.handshake.(Pauser)
	able = able && pauser.Pause(e.Paused())
	if !able && e.Paused() {
		e.Violation(fmt.Sprintf("more than %s allows, and cannot be held back", settings.MaxUnexpected.Name()))
	}
}

// Overrun fails the endpoint of a peer that has gone on sending in spite of a pause.
func (e *Endpoint) Overrun() {
	e.Violation("far more unmatched data than " + settings.MaxUnexpected.Name() + " allows")
}
