package gtest

import (
	"time"

	"github.com/ucxgo/ucxgo/uct"
)

// flushAndClose closes c at the earliest moment that the transport allows.
func (c *conn) flushAndClose() {
	flush := c.startFlush()
	// A transport that resends is never idle, so the clock ends this wait.
	end := time.Now().Add(quietTime)
	c.f.poll(quietTime, []*node{c.node}, func() bool { return flush.done || time.Now().After(end) })
	if !flush.done {
		c.f.NoError(flush.wait("Flush", c.f.both()...))
	}
	c.f.NoError(flush.err)
	c.close()
}

func checkFlushThenClose(f *fixture) {
	for _, load := range []func(*conn){
		(*conn).fill,
		func(c *conn) { c.send(8, uct.More) },
		func(c *conn) { c.peer.send(8, 0); c.fill() }, // unread data makes a socket reset
	} {
		a, b := f.connect()
		load(a)
		a.flushAndClose()
		b.receiveAll(f.both()...)

		a, b = f.connect()
		load(b)
		b.flushAndClose()
		a.receiveAll(f.both()...)
	}
	if !f.caps.Paired { // perhaps before the peer knows of the connection
		a := f.a.dial(f.b)
		a.send(8, 0)
		a.flushAndClose()
		f.until("Accept", []*node{f.b}, func() bool { return len(f.b.accepted) > 0 })
		b := f.b.awaitAccept()
		b.peer, b.mayFail = a, true
		b.receiveAll(f.both()...)
	}
}

// The handler and the completion fail the test if they are called.
func checkCloseSilences(f *fixture) {
	a, b := f.connect()
	b.send(8, 0)
	a.send(8, 0)
	a.startFlush()
	b.send(8, 0)
	a.close()
	a.close()
	f.settle(f.both()...)
	b.close()
	f.settle(f.both()...)
}

func checkPeerClose(f *fixture) {
	a, b := f.connect()
	other, _ := f.connect()
	b.close()
	a.awaitFailure()
	f.settle(f.both()...)
	a.close()
	other.exchange()

	a, b = f.connect()
	a.close()
	b.awaitFailure()
}

func checkInterfaceClose(f *fixture) {
	a, b := f.connect()
	a.send(8, 0)
	f.b.iface.Arm()
	f.NoError(f.b.close())
	if f.a != f.b {
		a.awaitFailure()
	}
	b.close()
	f.NoError(f.b.iface.Close(), "closing the interface twice")
}
