package model_test

import (
	"time"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
)

var heavyLoss = ibmock.Faults{Loss: 0.2, Duplicate: 0.2, Reorder: 0.2}

// usualFaults are those of a fabric that is not disturbed.
func (p *program) usualFaults() ibmock.Faults {
	if p.lossy && !p.draining {
		return heavyLoss
	}
	return ibmock.Faults{}
}

// disturb begins a fault, which lasts until heal.
func (p *program) disturb() {
	switch {
	case p.fabric != nil && p.oneIn(2):
		p.disturbFabric()
	case p.pausable:
		p.pause(oneOf(p, p.hosts...))
	}
}

func (p *program) pause(h *host) {
	p.trace.logf("pause %s", h.name)
	p.count("pause")
	p.disturbed = true
	h.gate.paused.Store(true)
}

func (p *program) disturbFabric() {
	p.disturbed = true
	if p.oneIn(5) {
		p.trace.logf("pause the fabric")
		p.fabric.Pause()
		return
	}
	faults := oneOf(p,
		heavyLoss,
		ibmock.Faults{Loss: 0.02, Duplicate: 0.02, Reorder: 0.02},
		ibmock.Faults{Delay: p.upTo(300 * time.Millisecond)},
	)
	if p.rough && p.oneIn(3) {
		faults = ibmock.Faults{Loss: 1}
	}
	p.trace.logf("packet faults %+v", faults)
	p.count("packet faults")
	p.fabric.SetFaults(faults)
}

// interrupt begins an operation during a fault, and gives it up before the fault ends.
// The peer then finds the operation and its end side by side.
func (p *program) interrupt() {
	p.disturb()
	before := p.now()
	oneOf(p, p.receiveAhead, p.receiveAhead, p.receiveAhead, p.send, p.receiveSent, p.transfer, p.batch, p.atomic)()
	if c := pick(p, p.pending, func(c *call) bool { return c.began > before }); c != nil {
		p.sleepUntil(p.upTo(time.Millisecond), c.done)
		p.giveUp(c)
		p.sleepUntil(giveUpTime, c.done)
	}
	p.heal()
}

// receiveGivenUp gives up a send that waits for its receiver, and receives the message
// while a fault keeps that news from the receiver.
func (p *program) receiveGivenUp() {
	m := pick(p, p.messages, func(m *message) bool {
		unread := m.receive == nil && !m.wanted || p.claimOf(m) != nil
		return !m.done() && unread && m.endpoint.usable() && (m.cancel != nil || !m.request.Ready())
	})
	if m == nil {
		return
	}
	p.heal()
	p.sleepUntil(time.Millisecond, m.done) // so that the receiver learns of it
	if p.pausable && !p.oneIn(4) {
		p.pause(m.endpoint.peer.process.host)
	} else {
		p.disturb()
	}
	p.giveUp(m.call)
	p.sleepUntil(giveUpTime, m.done)
	if c := p.claimOf(m); c != nil {
		p.read(c)
	} else {
		p.receiveFor(m)
	}
	p.count("receive of a given-up send")
	p.sleepUntil(p.upTo(5*time.Millisecond), func() bool { return false })
	p.heal()
}

func (p *program) heal() {
	if !p.disturbed && !p.draining {
		return
	}
	p.trace.logf("heal")
	p.disturbed = false
	for _, h := range p.hosts {
		h.gate.resume()
	}
	if p.fabric != nil {
		p.restorePorts()
		p.fabric.SetFaults(p.usualFaults())
		p.fabric.Resume()
	}
}
