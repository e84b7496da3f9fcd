package gtest

import "github.com/ucxgo/ucxgo/uct"

// largest bounds messages and transfers, to fit a common locked-memory limit.
const largest = 1 << 20

func checkMessages(f *fixture) {
	a, b := f.connectNodes(f.a, f.b) // messages need no admission
	for size := range uct.MinMessage + 1 {
		a.send(size, 0)
		b.send(uct.MinMessage-size, 0)
	}
	for _, c := range []*conn{a, b} {
		for _, size := range sizesUpTo(min(c.ep.MaxMessage(), largest)) {
			c.send(size, 0)
		}
		for range 5 { // once for each split into header and payload
			c.send(min(c.ep.MaxMessage(), largest), 0)
		}
	}
	f.until("the messages that were sent", f.both(), func() bool { return a.hasAll() && b.hasAll() })
	f.settle(f.both()...) // a duplicate would come now
	a.receiveAll()
	b.receiveAll()
}

func checkBackPressure(f *fixture) {
	a, b := f.connect()
	for range 3 {
		a.fill()
		b.fill()
		a.send(1, 0)
		b.send(1, 0)
	}
	a.receiveAll(f.both()...)
	b.receiveAll(f.both()...)
	a.exchange()
}

func checkMore(f *fixture) {
	a, b := f.connect()
	a.flush()
	f.settle(f.both()...)
	receiver := []*node{f.b}
	if f.pair.Lossy {
		receiver = f.both()
	}
	a.send(16, uct.More)
	a.send(16, 0)
	b.receiveAll(receiver...)

	// Progress alone releases these, even if they outgrow the queue.
	for _, count := range []int{1, 600} {
		for i := range count {
			a.send(i%uct.MinMessage, uct.More)
		}
		b.receiveAll(f.both()...)
	}
}

func checkSeveralEndpoints(f *fixture) {
	var conns []*conn
	for range 3 {
		a, b := f.connectNodes(f.a, f.b)
		c, d := f.connectNodes(f.b, f.a)
		conns = append(conns, a, b, c, d)
	}
	for range 2 {
		for i := range 40 * len(conns) {
			conns[i%len(conns)].send(8+i%200, 0)
		}
		for _, c := range conns {
			c.receiveAll(f.both()...)
		}
		conns[0].close() // which must not disturb the rest
		conns = conns[2:]
	}
}
