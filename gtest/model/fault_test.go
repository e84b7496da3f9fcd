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
	case p.rdma && p.oneIn(2):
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

func (p *program) heal() {
	if !p.disturbed && !p.draining {
		return
	}
	p.trace.logf("heal")
	p.disturbed = false
	for _, h := range p.hosts {
		h.gate.resume()
	}
	if p.rdma {
		p.fabric.SetFaults(p.usualFaults())
		p.fabric.Resume()
	}
}
