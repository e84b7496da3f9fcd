package core

import (
	"fmt"
	"strings"

	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// liveness is what the watchdog knows of one endpoint's peer.
type liveness struct {
	watched bool
	heard   bool // since the last tick
	// hadData is set once any message but a control message has come.
	hadData bool
	// acknowledged is set if the peer has been told since the last tick that its data
	// arrives, or need not be. It cannot ask, as its own probes wait behind that data.
	acknowledged bool
	silence      int // ticks

	meter uct.Meter // of the message lane, at the last tick
	// beforeProbes is how many bytes the lane had accepted before our probes.
	beforeProbes uint64
}

// Watch starts the peer timeout, unless it is running. Call it when an operation starts
// that needs the peer's software.
func (e *Endpoint) Watch() {
	if !e.liveness.watched {
		e.startWatching()
	}
}

func (e *Endpoint) startWatching() {
	// Only a part of the first tick is left, so it does not count as silence.
	l := &e.liveness
	l.watched, l.heard, l.silence = true, true, 0
	e.worker.watchdog.add(e)
}

// Heard notes a sign of life that did not pass through [Endpoint.Dispatch].
func (e *Endpoint) Heard() { e.liveness.heard = true }

func (e *Endpoint) hear(id uint8) {
	e.liveness.heard = true
	if !e.liveness.acknowledged && id != wire.IDControl {
		e.acknowledgeData()
	}
}

func (e *Endpoint) acknowledgeData() {
	l := &e.liveness
	// Nothing is long on its way through a ring, and the ticks would be much of a quiet worker's CPU time.
	if e.Can(Probes) && e.messages.rings == nil {
		if l.hadData {
			e.messages.signal(wire.Alive)
		}
		e.Watch()
	}
	l.acknowledged, l.hadData = true, true
}

// bytesMoved reports whether bytes have crossed the message lane since the last tick. Our
// probes do not count, as the kernel of a stopped peer takes them too.
func (e *Endpoint) bytesMoved() bool {
	metered, ok := e.messages.conn.(uct.Metered)
	if !ok {
		return false
	}
	l := &e.liveness
	last := l.meter
	l.meter = metered.Meter()
	delivered := l.meter.Delivered != last.Delivered && last.Delivered < l.beforeProbes
	moved := delivered || l.meter.Received != last.Received
	if moved || l.heard {
		l.beforeProbes = l.meter.Accepted
	}
	return moved
}

// checkLiveness runs on each tick, and reports whether the endpoint still waits for its peer.
func (e *Endpoint) checkLiveness() bool {
	l := &e.liveness
	l.acknowledged = false
	var status Status
	if e.Repairing() { // which has its own limit
		l.silence = 0
		return true
	}
	if e.wiredUp {
		if g := e.messages.log; g != nil && g.unreported >= reportQuietAt {
			e.messages.reportReceived()
		}
		status = e.Status()
		if !status.AwaitsPeer && (!status.Unanswered || !e.draining()) {
			return false
		}
		l.heard = e.bytesMoved() || l.heard
	}
	if l.heard {
		l.heard, l.silence = false, 0
		return true
	}

	l.silence++
	expired := l.silence >= ticksPerTimeout
	switch {
	case !e.wiredUp && expired:
		e.Fail(e.explain(e.handshakeTimeout()))
	case !e.wiredUp:
		e.handshake.Retry()
	case !e.Can(Probes) && (!status.AwaitsReply || e.Paused()):
		// Such a peer may just be slow to post a receive, or we are not reading it.
		l.silence = 0
	case expired:
		e.timeOut(status)
		return false
	case e.Can(Probes):
		e.messages.signal(wire.Probe)
		switch l.silence {
		case ticksPerTimeout - 2:
			e.messages.doubt(FinalStall)
		case 2:
			e.messages.doubt(LastingStall)
		}
	}
	return true
}

// timeOut ends the endpoint of a silent peer, unless some operations work without the
// peer's software. Then only those fail that need it.
func (e *Endpoint) timeOut(status Status) {
	err := e.explain(fmt.Errorf("%w: %w: nothing heard for %s on %s", ucs.ErrPeerFailed, ucs.ErrTimeout,
		e.worker.Settings.DescribeTimeout(), e.messages))
	if !status.OneSided {
		e.Fail(err)
		return
	}
	if status.Unanswered {
		for _, d := range e.drains.Snapshot() {
			d.abandon(err)
		}
	}
	e.eachProtocol(func(p Protocol) { p.TimeOut(err) })
}

const maxNamedPaths = 4

// handshakeTimeout says on which paths the peer has not answered.
func (e *Endpoint) handshakeTimeout() error {
	if d, ok := e.handshake.(Diagnoser); ok {
		if why := d.Diagnose(); why != nil {
			return fmt.Errorf("%w: %w: %w", ucs.ErrPeerFailed, ucs.ErrTimeout, why)
		}
	}
	var paths []string
	for l := range e.OpenLanes() {
		paths = append(paths, l.String())
	}
	if len(paths) > maxNamedPaths {
		paths = append(paths[:maxNamedPaths], fmt.Sprint("and ", len(paths)-maxNamedPaths, " more"))
	}
	return fmt.Errorf("%w: %w: no answer to the wireup within %s on %s", ucs.ErrPeerFailed, ucs.ErrTimeout,
		e.worker.Settings.DescribeTimeout(), strings.Join(paths, ", "))
}
