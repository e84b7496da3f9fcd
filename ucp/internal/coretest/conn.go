package coretest

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/internal/uctext/backpressure"
	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/uct"
)

// Conn is a scripted connection. Its fields are under the worker's lock.
type Conn struct {
	Lane *core.Lane
	// Room is how many more messages it takes.
	Room int
	// SilentImports makes imports wait for an answer that never comes.
	SilentImports bool
	// Mapping is that of every imported key. It counts if the interface's Caps say Mapped.
	Mapping *uct.Mapping
	Closed  bool
	// Stalls makes it a [backpressure.Endpoint] that works, whose Waiter the test resumes.
	Stalls bool
	Waiter backpressure.Waiter

	harness   *Harness
	sent      []Packet
	transfers []transfer
}

// Packet is a message that was sent.
type Packet struct {
	ID   uint8
	Data []byte
}

// transfer is a put or get that the connection has taken.
type transfer struct {
	local []byte
	done  uct.Completion
}

// Deliver has the messages arrive in one poll. It takes the lock, as do Fail, Sent and Complete.
func (c *Conn) Deliver(packets ...Packet) {
	c.InPoll(func() {
		for _, p := range packets {
			c.Lane.Receive(p.ID, p.Data)
		}
	})
}

// Fail has the transport report the connection's end.
func (c *Conn) Fail(err error) { c.InPoll(func() { c.Lane.Failed(err) }) }

// InPoll has event happen inside the transport, in the next poll.
func (c *Conn) InPoll(event func()) {
	c.harness.Do(func() { c.harness.events = append(c.harness.events, event) })
}

// Sent returns the messages since the last call, but for signs of life.
func (c *Conn) Sent() (packets []Packet) {
	c.harness.Do(func() {})
	c.harness.Do(func() { packets, c.sent = c.sent, nil })
	return slices.DeleteFunc(packets, func(p Packet) bool {
		return p.ID == wire.IDControl && (wire.Kind(p.Data[0]) == wire.Alive || wire.Kind(p.Data[0]) == wire.Probe)
	})
}

// Complete waits for a put or get, passes its local buffer to move, and completes it.
func (c *Conn) Complete(t *testing.T, move func(local []byte)) {
	t.Helper()
	require.Eventually(t, func() (posted bool) {
		c.harness.Do(func() { posted = len(c.transfers) > 0 })
		return posted
	}, 10*time.Second, time.Millisecond, "no put or get was posted")
	c.InPoll(func() {
		oldest := c.transfers[0]
		c.transfers = c.transfers[1:]
		move(oldest.local)
		oldest.done.Complete(nil)
	})
}

// MaxMessage implements [uct.Endpoint].
func (*Conn) MaxMessage() int { return 1024 }

// Send implements [uct.Endpoint].
func (c *Conn) Send(id uint8, header, payload []byte, _ uct.Flags) error {
	if c.Room == 0 {
		return uct.ErrBusy
	}
	c.Room--
	c.sent = append(c.sent, Packet{id, slices.Concat(header, payload)})
	return nil
}

// AwaitRoom implements [backpressure.Endpoint].
func (c *Conn) AwaitRoom(r backpressure.Resumer) bool {
	return c.Waiter.KeepIf(c.Stalls && c.Room == 0, r)
}

// Flush implements [uct.Endpoint].
func (*Conn) Flush(uct.Completion) (done bool, err error) { return true, nil }

// Close implements [uct.Endpoint].
func (c *Conn) Close() error {
	c.Closed, c.transfers = true, nil
	return nil
}

// Import implements [uct.Importer].
func (c *Conn) Import(uct.RemoteRegion, uct.Completion) (_ uct.RemoteKey, done bool, err error) {
	return remoteKey{c.Mapping}, !c.SilentImports, nil
}

type remoteKey struct{ mapping *uct.Mapping }

func (k remoteKey) Mapping() *uct.Mapping { return k.mapping }
func (remoteKey) Close() error            { return nil }

// Put implements [uct.TransferEndpoint].
func (c *Conn) Put(t *uct.Transfer, done uct.Completion) (bool, error) { return c.Get(t, done) }

// Get implements [uct.TransferEndpoint].
func (c *Conn) Get(t *uct.Transfer, done uct.Completion) (bool, error) {
	c.transfers = append(c.transfers, transfer{t.Local, done})
	return false, nil
}
