package gtest

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

// others is the node that stays awake while n sleeps, if there is one.
func (n *node) others() []*node {
	switch f := n.f; {
	case f.a == f.b:
		return nil
	case n == f.a:
		return []*node{f.b}
	default:
		return []*node{f.a}
	}
}

func (n *node) arm() bool {
	n.woken.Store(false)
	return n.iface.Arm()
}

// armIdle drives both sides until n has no work and is armed.
func (n *node) armIdle() {
	n.f.until("Progress to return 0 and Arm true on an idle interface", n.f.both(), func() bool {
		return n.progress() == 0 && n.arm()
	})
}

// sleepUntil acts as a worker that calls Progress only when Arm or Wake says so.
// n may be armed already. While it sleeps, meanwhile is called if not nil.
func (n *node) sleepUntil(what string, armed bool, meanwhile func(), done func() bool) {
	for end := time.Now().Add(n.f.pair.Timeout); ; armed = false {
		if armed || n.arm() {
			n.f.until("Wake for "+what, n.others(), func() bool {
				if meanwhile != nil {
					meanwhile()
				}
				return n.woken.Load()
			})
		}
		n.progress()
		if done() {
			return
		}
		n.f.True(time.Now().Before(end), "timed out waiting for %s", what)
		for _, other := range n.others() {
			other.progress()
		}
	}
}

func checkWakeOnAccept(f *fixture) {
	f.b.armIdle()
	a := f.a.dial(f.b)
	sendOnce := func() {
		if len(a.sizes) == 0 {
			a.sent(8, 0)
		}
	}
	f.b.sleepUntil("a new connection", true, sendOnce, func() bool {
		return len(f.b.accepted) > 0 && len(f.b.accepted[0].inbox) > 0
	})
}

func checkWakeOnMessage(f *fixture) {
	a, b := f.connect()
	for round := range 6 {
		for _, to := range []*conn{b, a} {
			to.peer.flush()
			to.node.armIdle()
			armed := round%3 != 2
			if !armed { // the message is there before Arm
				to.peer.send(8, 0)
				to.receiveAll(f.both()...)
			}
			to.peer.send(8, 0)
			if !armed {
				f.settle(to.node.others()...)
			}
			if !to.hasAll() { // a busy Send drives both sides
				to.node.sleepUntil("a message", armed, nil, to.hasAll)
			}
			to.receiveAll()
		}
	}
}

func checkWakeAfterBusy(f *fixture) {
	a, b := f.connect()
	for round := range 4 {
		a.fill()
		if round%2 == 1 { // the room is there before Arm
			f.settle(f.a.others()...)
		}
		f.a.sleepUntil("room to send", false, nil, func() bool { return a.sent(a.bulkSize(), 0) })
	}
	b.receiveAll(f.both()...)
}

// checkWakeRace plays ping-pong between two goroutines that arm whenever they
// are idle, so that Arm races with the peer's Send.
func checkWakeRace(f *fixture) {
	if f.a == f.b {
		f.t.Skip("one interface takes one call at a time")
	}
	a, b := f.connect() // b has the first message, so it is b's turn
	var (
		wg   sync.WaitGroup
		over atomic.Bool
	)
	wg.Go(func() { a.volley(0, &over) })
	b.volley(1, &over)
	wg.Wait()
	a.receiveAll(f.both()...)
	b.receiveAll(f.both()...)
}

// volley answers each message until the game is over. lead is how many more
// messages it has received than sent when its turn comes.
func (c *conn) volley(lead int, over *atomic.Bool) {
	defer over.Store(true)
	end := time.Now().Add(time.Second) // for slow devices
	for !over.Load() && c.failure == nil && len(c.inbox) < 5000 && (len(c.inbox) < 20 || time.Now().Before(end)) {
		if !c.f.rule(time.Since(end) < c.f.pair.Timeout, "a message was lost while both sides were running") {
			return
		}
		if len(c.inbox)-len(c.sizes) == lead {
			if err := c.trySend(8, 0); !c.f.rule(err == nil || c.f.busy(err), "Send failed on a healthy endpoint") {
				return
			}
		}
		if c.node.progress() > 0 || !c.node.arm() {
			continue
		}
		for limit := time.Now().Add(c.f.pair.Timeout); !c.node.woken.Load() && !over.Load(); runtime.Gosched() {
			if !c.f.rule(time.Now().Before(limit), "a Wake was lost while the peer was sending") {
				return
			}
		}
	}
}

func (o *op) sleepUntilDone(what string) {
	if !o.done {
		o.conn.node.sleepUntil(what, false, nil, func() bool { return o.done })
	}
	o.conn.f.NoError(o.err, what)
}

func checkWakeOnCompletion(f *fixture) {
	a, _ := f.connect()
	a.fill()
	a.startFlush().sleepUntilDone("a flush")
	if !f.caps.HasRMA() {
		return
	}
	f.eachKind(func(k kind) {
		a, _ := f.connect()
		r := a.startImport(f.b.expose(k, 64, readWrite).describe())
		r.imported.sleepUntilDone("an import")
		for _, use := range r.uses() {
			a.start(use.name, f.both(), use.start, nil).sleepUntilDone(use.name)
		}
	})
}
