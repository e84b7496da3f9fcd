package model_test

import (
	"fmt"
	"slices"
	"time"
)

// finish ends the program. Half of the deadly ones close everything with calls pending.
func (p *program) finish() {
	if !p.deadly || p.oneIn(2) {
		p.drain()
	}
	if !p.deadly {
		p.endCalls()
		p.checkSurvival()
	}
	if p.failed.Load() {
		return
	}
	p.closingAll = true
	p.closeAll()
	p.outwaitVanishedPeers()
	if !p.endCalls() {
		return
	}
	for _, b := range p.buffers {
		p.checkUntouched(b)
	}
	p.checkOrder()
	for _, e := range p.endpoints {
		p.checkEnded(e)
	}
	for _, w := range p.workers {
		if n := w.Stats().Emulated.Ops; n > 0 && !p.emulation {
			p.failf("%v has emulated %d operations, which is forbidden", w, n)
		}
		if w.Stats().Repairs > 0 && !p.deadly {
			p.count("survived a repair")
		}
		for name, n := range w.Stats().All() {
			p.total.add(name, p.tls, int(n))
		}
	}
	if p.fabric != nil {
		if err := p.fabric.Close(); err != nil {
			p.failf("the fabric: %v", err)
		}
	}
}

// abandon frees what a failed program holds, as far as the library still can.
func (p *program) abandon() {
	p.heal()
	for _, c := range p.pending {
		if c.cancel != nil {
			c.cancel()
		}
	}
	processes := slices.Clone(p.processes)
	go func() {
		for _, in := range processes {
			_ = in.Close() // the first failure has been reported
		}
		if p.fabric != nil {
			_ = p.fabric.Close()
		}
	}()
}

// drain ends the faults and receives everything. Then each call must return without
// being given up, and each message must arrive.
func (p *program) drain() {
	p.trace.logf("drain")
	p.draining = true
	p.heal()
	var oldest fmt.Stringer
	for idle := time.Duration(0); !p.failed.Load(); {
		p.receiveEverything()
		outstanding, before := p.outstanding(), p.last
		if outstanding == nil {
			break
		}
		if outstanding != oldest {
			oldest = outstanding
			p.advance()
		}
		const interval = 100 * time.Millisecond
		if p.sleepUntil(interval, func() bool { return p.last != before }) {
			continue
		}
		idle += interval
		if idle > hang {
			p.hangf("nothing stands in the way, and still %v is outstanding", outstanding)
		}
		p.touchSilentPeers()
		if idle > time.Second {
			p.endUninformed()
			p.giveUpStranded()
		}
	}
	p.endUninformed()
	for _, e := range filter(p.endpoints, (*endpoint).usable) {
		c := p.beginFlush(e)
		p.await(c)
		p.mustReturn(c)
	}
	p.count("drained")
}

// outstanding returns something that the drain still waits for, or nil.
func (p *program) outstanding() fmt.Stringer {
	if i := slices.IndexFunc(p.pending, func(c *call) bool { return !c.passive && c.name != "Memory.Close" }); i >= 0 {
		return p.pending[i]
	}
	if i := slices.IndexFunc(p.messages, p.due); i >= 0 {
		return p.messages[i]
	}
	if i := slices.IndexFunc(p.endpoints, func(e *endpoint) bool { return e.usable() && e.unread() }); i >= 0 {
		return p.endpoints[i]
	}
	if len(p.claims) > 0 {
		return p.claims[0].sent
	}
	return nil
}

// receiveEverything keeps a receive posted for every message and stream, and has
// somebody wait for every call.
func (p *program) receiveEverything() {
	for range len(p.claims) {
		p.readClaimed()
	}
	for _, h := range p.hosts {
		for id := range uint64(activeIDs) {
			p.keepPosted(h.worker, true, id)
		}
		p.keepPosted(h.worker, false, 0)
	}
	for _, e := range filter(p.endpoints, (*endpoint).unread) {
		p.beginRead(e.other, 64<<10)
	}
	for _, c := range p.pending {
		p.await(c)
	}
}

func (p *program) keepPosted(w *worker, active bool, id uint64) {
	if slices.ContainsFunc(p.receives, func(r *receive) bool {
		return !r.done() && r.worker == w && r.from == nil && r.active == active && (r.mask == 0 || active && r.tag == id)
	}) {
		return
	}
	r := p.newReceive(w, active, id, 0)
	if active {
		p.setRecvActive(r, 0)
	} else {
		p.setClaim(r)
	}
	p.post(r)
}

// touchSilentPeers sends on idle endpoints, as UD finds out only then that its peer has gone.
func (p *program) touchSilentPeers() {
	for _, e := range filter(p.endpoints, (*endpoint).usable) {
		if p.deadly && !slices.ContainsFunc(p.pending, func(c *call) bool { return c.endpoint == e && !c.passive }) {
			m := p.prepareSend(e, false, 0)
			p.setSendTag(m, true)
			p.beginMessage(m)
		}
	}
}

// endUninformed ends the endpoints that have missed their peer's goodbye, which is only
// a best effort. On a fabric nothing else tells them before the peer timeout, and only a
// deadly program waits for that.
func (p *program) endUninformed() {
	if p.deadly || !p.rdma {
		return
	}
	for _, e := range p.endpoints {
		if e.other != nil && e.other.closed != never && e.Err() == nil {
			c := p.beginShutdown(e)
			p.sleepUntil(giveUpTime, c.done)
			p.giveUp(c)
			p.mustReturn(c)
		}
	}
}

// giveUpStranded is the same for wireups whose other side may have ended without a word.
func (p *program) giveUpStranded() {
	for _, c := range filter(p.pending, func(c *call) bool { return c.stranded != nil && c.stranded() }) {
		p.giveUp(c)
	}
}

// closeAll closes some of the objects and all contexts, in any order and side by side.
func (p *program) closeAll() {
	var closes []func()
	sometimes := func(closeIt func()) {
		if p.oneIn(2) {
			closes = append(closes, closeIt)
		}
	}
	for _, r := range p.remotes {
		sometimes(func() { p.closeRemote(r) })
	}
	for _, e := range p.endpoints {
		sometimes(func() { p.closeEndpoint(e) })
	}
	for _, w := range p.workers {
		sometimes(func() { p.closeWorker(w) })
		if w.listener != nil {
			sometimes(func() { p.closeListener(w) })
		}
	}
	for _, in := range p.processes {
		closes = append(closes, func() { p.closeProcess(in) })
		for _, m := range in.memories {
			sometimes(func() {
				if len(m.blockingCalls()) == 0 {
					p.beginMemoryClose(m)
				}
			})
		}
	}
	closes = append(closes, p.heal)
	p.random.Shuffle(len(closes), func(i, j int) { closes[i], closes[j] = closes[j], closes[i] })
	for _, closeIt := range closes {
		closeIt()
	}
}

// endCalls sees every call return. While the contexts are open, it gives them up.
func (p *program) endCalls() bool {
	p.draining = true
	calls := slices.Clone(p.pending)
	for _, c := range calls {
		if p.closingAll {
			p.await(c)
		} else {
			p.giveUp(c)
		}
	}
	return p.mustReturn(calls...)
}
