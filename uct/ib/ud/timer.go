package ud

import (
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/ucxgo/ucxgo/ucs"
)

// timing is how long an interface waits for what.
type timing struct {
	firstWait, longestWait time.Duration // before a resend
	backoff                float64
	peerTimeout            time.Duration
}

// newTiming leaves room for some 32 resends within the peer timeout, so that
// even heavy loss does not look like death.
func newTiming(tick time.Duration, backoff float64, peerTimeout time.Duration) timing {
	tick = min(tick, peerTimeout/8)
	return timing{tick, max(tick, min(peerTimeout/32, time.Second)), backoff, peerTimeout}
}

// ticker asks for a tick of Progress while any endpoint is watched. The data
// path reads no clock.
type ticker struct {
	timer   ucs.Timer
	due     atomic.Bool
	running bool
	wound   time.Time
}

func (i *iface) watch(e *endpoint) {
	if !e.watched {
		e.watched = true
		i.watched = append(i.watched, e)
		i.wind()
	}
}

// wind starts the timer. With two ticks to the first resend, a delayed ack is in time.
func (i *iface) wind() {
	t := &i.ticker
	if t.running {
		return
	}
	t.running, t.wound = true, i.clock.Now()
	if t.timer != nil {
		t.timer.Reset(i.firstWait / 2)
		return
	}
	t.timer = i.clock.AfterFunc(i.firstWait/2, func() {
		t.due.Store(true)
		i.params.Wake()
	})
}

func (i *iface) tick() {
	t := &i.ticker
	t.due.Store(false)
	t.running = false
	// A time when we did not run is not the peer's fault.
	elapsed := min(i.clock.Now().Sub(t.wound), i.peerTimeout/8)
	i.watched = slices.DeleteFunc(i.watched, func(e *endpoint) bool {
		e.tick(elapsed)
		e.watched = e.head != nil
		return !e.watched
	})
	if i.queue.repair(); len(i.watched) > 0 || i.queue.broken {
		i.wind()
	}
}

func (e *endpoint) restartTimer() {
	first := e.iface.firstWait
	e.fresh, e.silence, e.resendAt, e.patience = true, 0, first, first
}

func (e *endpoint) tick(elapsed time.Duration) {
	i := e.iface
	if e.debt&oweAckSoon != 0 {
		e.debt |= oweAck
		e.schedule()
	}
	if e.head == nil || e.fresh {
		e.fresh = false
		return
	}
	switch e.silence += elapsed; {
	case e.silence >= i.peerTimeout:
		i.counts[timeouts]++
		e.fail(e.timeout())
	case e.silence >= e.resendAt:
		e.patience = time.Duration(min(float64(e.patience)*i.backoff, float64(i.longestWait)))
		e.resendAt = e.silence + e.patience
		e.window.collapse()
		e.rewind()
	}
}

func (e *endpoint) timeout() error {
	what := "no ack"
	if e.state == dialing {
		what = "no answer to the connection request"
	}
	err := fmt.Errorf("%w: %w: %s within %v on %s", ucs.ErrPeerFailed, ucs.ErrTimeout, what, e.iface.peerTimeout, e)
	if fault := e.peer.fault; fault != nil {
		err = fmt.Errorf("%w; the last send: %w", err, fault.err)
	}
	return err
}
