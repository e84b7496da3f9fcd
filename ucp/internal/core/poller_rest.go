package core

import (
	"time"

	"github.com/ucxgo/ucxgo/ucp/internal/spin"
)

// rest is the state of a worker that nobody polls. Its transports are armed, so they wake the
// background goroutine when there is work. Any use of a transport may void that request.
//
// Waking a goroutine costs more than a short call does. So while calls are few, each arms the
// transports again itself, and the background goroutine sleeps on.
type rest struct {
	armed bool
	// calls counts those that have armed again, from the time since on.
	calls int
	since time.Duration
}

// busyCalls within a nap are enough to end the rest.
const busyCalls = 32

// arm asks the transports for a wake-up, and reports whether nothing is left to do. It
// follows a poll that has found nothing, with the lock held since.
func (p *poller) arm() bool {
	w := p.worker
	p.rest.calls, p.woke = 0, false
	w.scheduler.sweep(true)
	if w.state == workerClosed || w.unattendedJobs() || !p.armInterfaces() {
		return false
	}
	p.rest.armed = true
	w.mu.Flag() // so that each Unlock calls leave
	return true
}

func (p *poller) armInterfaces() bool {
	for _, iface := range p.worker.Ifaces {
		if !iface.Arm() {
			return false
		}
	}
	return true
}

// leave follows a caller's use of the transports. It makes sure that somebody goes on serving them.
func (p *poller) leave() {
	switch {
	case p.driving:
	case p.rest.armed:
		p.rest.armed = p.mayRestOn() && p.armInterfaces()
		if !p.rest.armed {
			p.wakeBackground()
		}
	case p.parked > 0 || p.callers() < p.eagerUntil:
		p.wakeBackground()
	}
}

func (p *poller) mayRestOn() bool {
	w := p.worker
	if p.budget.Paying() || w.state == workerClosed || w.HeldBack() || w.unattendedJobs() || !w.deferred.empty() ||
		len(p.hooks)+len(w.scheduler.endpoints) > 0 {
		return false
	}
	r := &p.rest
	r.calls++
	if r.calls%busyCalls != 0 {
		return true
	}
	now := spin.Now()
	busy := r.calls > busyCalls && now-r.since < nap
	r.since = now
	return !busy
}

// disarm is leave for a caller that may have changed nothing, and so leaves only if the worker rests.
func (p *poller) disarm() {
	if p.rest.armed {
		p.leave()
	}
}
