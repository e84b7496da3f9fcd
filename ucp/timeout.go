package ucp

import (
	"fmt"
	"slices"

	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// ticksPerTimeout is how finely silence is measured. It is counted in ticks, not
// read from the clock, so that a time when we were stopped is not the peer's fault.
const ticksPerTimeout = 8

// watchdog ticks while any endpoint of a worker waits for a peer's software.
type watchdog struct {
	watched []*Endpoint
	timer   ucs.Timer
}

func (d *watchdog) stopWatching() {
	if d.timer != nil {
		d.timer.Stop()
	}
}

// liveness is what the watchdog knows of one endpoint.
type liveness struct {
	watched bool
	heard   bool // since the last tick
	silence int  // ticks

	// assured is set if the peer has been told since the last tick that its data
	// arrives, or need not be. Its own probes wait behind that data.
	assured, hadData bool
	meter            uct.Meter // at the last tick
	ahead            uint64    // what the lane had accepted before our probes
}

// hear notes a message from a ucxgo peer.
func (e *Endpoint) hear(id uint8) {
	e.heard = true
	if !e.assured && id != wire.IDControl && !e.foreign {
		e.assure()
	}
}

func (e *Endpoint) assure() {
	if e.hadData {
		e.messages.signal(wire.Alive)
	}
	e.assured, e.hadData = true, true
	e.watch()
}

// moving reports whether bytes have crossed the message lane since the last tick. Our
// probes do not count, as the kernel of a stopped peer takes them too.
func (e *Endpoint) moving() bool {
	metered, ok := e.messages.conn.(uct.Metered)
	if !ok {
		return false
	}
	last := e.meter
	e.meter = metered.Meter()
	moved := e.meter.Received != last.Received || e.meter.Delivered != last.Delivered && last.Delivered < e.ahead
	if moved || e.heard {
		e.ahead = e.meter.Accepted
	}
	return moved
}

// watch starts the peer timeout, unless it is running.
func (e *Endpoint) watch() {
	if e.watched {
		return
	}
	w := e.worker
	// Only part of the first tick is left, so it does not count.
	e.watched, e.heard, e.silence = true, true, 0
	if w.watched = append(w.watched, e); len(w.watched) == 1 {
		w.wind()
	}
}

func (w *Worker) wind() {
	if period := w.context.peerTimeout / ticksPerTimeout; w.timer == nil {
		w.timer = w.context.clock.AfterFunc(period, w.tick)
	} else {
		w.timer.Reset(period)
	}
}

func (w *Worker) tick() {
	w.mu.Lock()
	defer w.unlock()
	w.progress()
	w.watched = slices.DeleteFunc(w.watched, func(e *Endpoint) bool {
		e.watched = e.err == nil && e.check()
		return !e.watched
	})
	if len(w.watched) > 0 && !w.closed {
		w.wind()
	}
}

// check runs on each tick, and reports whether the endpoint still waits.
func (e *Endpoint) check() bool {
	var waiting []*op
	e.assured = false
	if e.wiring == nil {
		if waiting = e.waitingForPeer(); len(waiting) == 0 {
			return false
		}
		e.heard = e.moving() || e.heard
	}
	if e.silence++; e.heard {
		e.heard, e.silence = false, 0
		return true
	}
	switch {
	case e.wiring != nil && e.silence < ticksPerTimeout:
		e.hurry()
	case e.wiring != nil:
		e.fail(e.wireupTimeout())
	case e.foreign && !e.owesAnswer(waiting):
		e.silence = 0
	case e.foreign && e.silence < ticksPerTimeout:
	case e.silence < ticksPerTimeout:
		e.messages.signal(wire.Probe)
	default:
		e.timeOut(waiting)
		return false
	}
	return true
}

// waitingForPeer lists the operations that cannot end unless the peer's software runs.
func (e *Endpoint) waitingForPeer() []*op {
	waiting, blocked := e.setups.items(), false
	for _, o := range e.started.items() {
		if !o.done && (o.emulated || blocked && (o.turn.list == &e.held || o.kind == kindFlush)) {
			waiting = append(waiting, o)
		}
		blocked = blocked || o.emulated
	}
	if e.mail != nil {
		waiting = append(waiting, slices.DeleteFunc(e.mail.exchanges.items(), func(o *op) bool { return o.done })...)
	}
	return waiting
}

// timeOut ends the endpoint, unless it has regions that work without the peer's
// software: then only what needs that fails.
func (e *Endpoint) timeOut(waiting []*op) {
	err := fmt.Errorf("%w: %w: nothing heard for %v (%s) on %s", ucs.ErrPeerFailed, ucs.ErrTimeout,
		e.worker.context.peerTimeout, peerTimeoutKey.Name(), e.messages)
	for r := range e.remotes {
		if r.native() {
			for _, o := range slices.Backward(waiting) { // so that none is released by another's end
				if !e.foreign || o.kind != kindSend { // C may still ask for an offer
					o.abandon(err)
				}
			}
			return
		}
	}
	e.fail(err)
}
