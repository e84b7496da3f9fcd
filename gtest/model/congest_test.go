package model_test

import "time"

// congestion is what a program fills up, once. Each is named as its event in the tally.
type congestion string

const (
	noCongestion congestion = "none"
	fullQueue    congestion = "queue full"    // the ring, socket or window to a paused peer
	noCredit     congestion = "out of credit" // a running peer's room for unexpected messages
)

// congestionOf gives each route each congestion in turn, since chance would leave some out.
func congestionOf(seed uint64) congestion {
	turns := []congestion{fullQueue, noCongestion, noCredit, fullQueue, noCongestion, noCongestion}
	return turns[seed/uint64(len(routes))%uint64(len(turns))]
}

func (p *program) congest() {
	e := pick(p, p.endpoints, (*endpoint).usable)
	if e == nil || p.congested || p.congestion == noCongestion {
		return
	}
	allocated := p.allocated
	if p.congestion == fullQueue {
		p.pause(e.peer.process.host)
		size := oneOf(p, 2<<10, 8<<10, 32<<10) - p.random.IntN(100)
		p.congested = p.sendUntilHeld(e, size, min(400, 8<<20/size))
	} else {
		p.heal()
		p.congested = p.sendUntilHeld(e, 1+p.random.IntN(16), 1100)
	}
	if p.congested {
		p.count(string(p.congestion))
		p.allocated = allocated // so that steps follow
	}
}

// sendUntilHeld starts eager sends, which need nothing but room, until one stays pending.
func (p *program) sendUntilHeld(e *endpoint, size, most int) (held bool) {
	kinds := p.kinds
	p.burstSize, p.kinds = size, []bufferKind{{origin: heap}}
	defer func() { p.burstSize, p.kinds = 0, kinds }()
	plan, err := e.ExplainSend(payloads[:size])
	if err != nil || plan.Protocol != "eager" {
		return false
	}
	for i := range most {
		m := p.prepareSend(e, false, size)
		p.setSendTag(m, false)
		p.beginMessage(m)
		// While the peer runs, the early sends can only be waiting for the transport.
		if m.done() || p.congestion == noCredit && i < littleCreditMessages || m.request.Ready() {
			continue
		}
		p.await(m.call)
		if !p.sleepUntil(20*time.Millisecond, m.done) {
			return true
		}
	}
	return false
}
