package gtest

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// conn is an endpoint, and the handler that watches it. Messages are numbered,
// and the number gives their id and bytes.
type conn struct {
	f    *fixture
	node *node
	ep   uct.Endpoint
	peer *conn

	seed    int       // tells this endpoint's messages from others'
	sizes   []int     // of the messages sent
	inbox   []message // every message received
	checked int       // how many of those are known to be right

	failure error
	mayFail bool
	closed  bool
}

type message struct {
	id   uint8
	data []byte
}

func (n *node) newConn() *conn {
	c := &conn{f: n.f, node: n, seed: len(n.f.conns) << 24}
	n.f.conns = append(n.f.conns, c)
	return c
}

// mayCall checks that the transport is allowed to call back now.
func (c *conn) mayCall(what string) bool {
	return c.f.rule(c.node.inProgress.Load(), what+" was called outside Progress") &&
		c.f.rule(!c.closed, what+" was called after Close")
}

func (c *conn) Receive(id uint8, data []byte) {
	if c.mayCall("Receive") && c.f.rule(c.failure == nil, "Receive was called after Failed") {
		c.inbox = append(c.inbox, message{id, slices.Clone(data)})
	}
}

func (c *conn) Failed(err error) {
	if c.mayCall("Failed") && c.f.rule(c.failure == nil, "Failed was called twice") {
		c.f.rule(hasStatus(err), fmt.Sprintf("Failed got an error without a status of package ucs: %v", err))
		c.failure = err
	}
}

func hasStatus(err error) bool {
	return slices.ContainsFunc([]error{
		ucs.ErrAccess, ucs.ErrPeerFailed, ucs.ErrTimeout, ucs.ErrUnreachable, ucs.ErrRejected,
		ucs.ErrInvalid, ucs.ErrClosed, ucs.ErrLimit, ucs.ErrUnsupported,
	}, func(status error) bool { return errors.Is(err, status) })
}

func (c *conn) markClosed() {
	c.closed = true
	if c.peer != nil {
		c.peer.mayFail = true
	}
}

func (c *conn) close() {
	c.markClosed()
	c.f.NoError(c.ep.Close(), "closing an endpoint")
}

func (c *conn) admit() {
	if g, ok := c.ep.(uct.Gated); ok {
		g.Admit()
	}
}

// connect returns the admitted ends, on nodes a and b, of a new connection.
func (f *fixture) connect() (a, b *conn) {
	a, b = f.connectNodes(f.a, f.b)
	a.admit()
	b.admit()
	return a, b
}

// connectNodes makes a connection and passes one message along it.
func (f *fixture) connectNodes(from, to *node) (a, b *conn) {
	if f.caps.Paired {
		var epA, epB uct.PairedEndpoint
		a, epA = from.newEndpoint()
		b, epB = to.newEndpoint()
		f.NoError(epA.Connect(to.iface.Address(), epB.Address()))
		f.NoError(epB.Connect(from.iface.Address(), epA.Address()))
		a.send(8, 0)
	} else {
		a = from.dial(to)
		a.send(8, 0)
		b = to.awaitAccept()
	}
	a.peer, b.peer = b, a
	b.receiveAll(f.both()...)
	return a, b
}

func (n *node) newEndpoint() (*conn, uct.PairedEndpoint) {
	c := n.newConn()
	ep, err := as[uct.Pairer](n.f, n.iface).NewEndpoint(c)
	n.f.NoError(err)
	c.ep = ep
	return c, ep
}

func (n *node) dial(to *node) *conn {
	c := n.newConn()
	n.f.NoError(n.f.retry("Dial", n.f.both(), func() (err error) {
		c.ep, err = as[uct.Dialer](n.f, n.iface).Dial(to.iface.Address(), c)
		return err
	}))
	return c
}

func (n *node) awaitAccept() *conn {
	n.f.until("Accept", n.f.both(), func() bool { return len(n.accepted) > 0 })
	n.f.Len(n.accepted, 1, "one Dial must give one Accept")
	c := n.accepted[0]
	n.accepted = nil
	return c
}

func (f *fixture) busy(err error) bool {
	busy := errors.Is(err, uct.ErrBusy)
	f.rule(!busy || err == uct.ErrBusy, "ErrBusy must be returned bare") //nolint:errorlint // That is the rule.
	return busy
}

// retry repeats call, driving nodes, for as long as it gives ErrBusy.
func (f *fixture) retry(what string, nodes []*node, call func() error) (err error) {
	f.until(what+" to stop giving ErrBusy", nodes, func() bool {
		err = call()
		return !f.busy(err)
	})
	return err
}

func (c *conn) message(number, size int) message {
	return message{uint8(number % (uct.MaxMessageID + 1)), pattern(c.seed+number, size)}
}

// trySend offers the next message once, and then spoils its buffers.
func (c *conn) trySend(size int, flags uct.Flags) error {
	number := len(c.sizes)
	m := c.message(number, size)
	split := min(size, []int{0, 8, 1, 43, size}[number%5])
	header := slices.Clone(m.data[:split])
	clear(m.data[:split])
	err := c.ep.Send(m.id, header, m.data[split:], flags)
	clear(header)
	clear(m.data)
	if err == nil {
		c.sizes = append(c.sizes, size)
	}
	return err
}

// sent is trySend for a healthy endpoint. It returns false for ErrBusy.
func (c *conn) sent(size int, flags uct.Flags) bool {
	err := c.trySend(size, flags)
	if err != nil && !c.f.busy(err) {
		c.f.NoError(err, "sending %d bytes", size)
	}
	return err == nil
}

func (c *conn) send(size int, flags uct.Flags) {
	c.f.until("Send to stop giving ErrBusy", c.f.both(), func() bool { return c.sent(size, flags) })
}

func (c *conn) bulkSize() int { return min(c.ep.MaxMessage(), 8<<10) }

// fill sends, with no progress on either side, until the transport pushes back.
func (c *conn) fill() {
	size := c.bulkSize()
	for total := 0; c.sent(size, 0); total += size {
		if total > 64<<20 {
			c.f.FailNow("Send queued 64 MiB for a peer that reads nothing, and never gave ErrBusy")
		}
	}
}

func (c *conn) hasAll() bool { return len(c.inbox) >= len(c.peer.sizes) }

// receiveAll drives nodes until all that the peer sent has come, and checks it.
func (c *conn) receiveAll(nodes ...*node) {
	c.f.until("the messages that were sent", nodes, func() bool { return c.hasAll() || c.failure != nil })
	sent, received := len(c.peer.sizes), len(c.inbox)
	c.f.Equal(sent, received, "messages sent and received; the endpoint's failure: %v", c.failure)
	for ; c.checked < len(c.inbox); c.checked++ {
		want, got := c.peer.message(c.checked, c.peer.sizes[c.checked]), c.inbox[c.checked]
		c.f.Equal(want.id, got.id, "message %d has the wrong id, or is out of order", c.checked)
		c.f.same(want.data, got.data, fmt.Sprint("message ", c.checked))
	}
}

// exchange shows that the connection works in both directions.
func (c *conn) exchange() {
	for _, from := range []*conn{c, c.peer} {
		from.send(uct.MinMessage, 0)
		from.peer.receiveAll(c.f.both()...)
	}
}

// awaitFailure keeps sending, since not every transport notices a lost peer
// otherwise, until the handler has been told.
func (c *conn) awaitFailure() {
	c.mayFail = true
	refused := false
	c.f.until("Failed", c.f.both(), func() bool {
		if c.failure == nil && !refused {
			err := c.trySend(8, 0)
			refused = err != nil && !c.f.busy(err)
		}
		return c.failure != nil
	})
}
