package core

import (
	"github.com/ucxgo/ucxgo/ucs"
)

// ticksPerTimeout is how finely silence is measured. It is counted in ticks, not read from
// the clock, so that a time when this process was stopped is not held against the peer.
const ticksPerTimeout = 8

// watchdog ticks while any endpoint of a worker waits for a peer's software.
type watchdog struct {
	worker  *Worker
	watched []*Endpoint
	timer   ucs.Timer
}

func (d *watchdog) add(e *Endpoint) {
	d.watched = append(d.watched, e)
	if len(d.watched) == 1 {
		d.wind()
	}
}

func (d *watchdog) wind() {
	period := d.worker.Settings.PeerTimeout / ticksPerTimeout
	if d.timer == nil {
		d.timer = d.worker.Clock.AfterFunc(period, d.tick)
	} else {
		d.timer.Reset(period)
	}
}

func (d *watchdog) stop() {
	if d.timer != nil {
		d.timer.Stop()
	}
}

func (d *watchdog) tick() {
	w := d.worker
	w.Lock()
	defer w.Unlock()
	w.Progress()
	kept := 0
	for i := 0; i < len(d.watched); i++ { // which may grow meanwhile
		e := d.watched[i]
		e.liveness.watched = e.err == nil && e.checkLiveness()
		if e.liveness.watched {
			d.watched[kept] = e
			kept++
		}
	}
	clear(d.watched[kept:])
	d.watched = d.watched[:kept]
	if kept > 0 && !w.Closed() {
		d.wind()
	}
}
