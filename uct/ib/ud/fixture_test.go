package ud_test

import (
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/ucs/config"
	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/ib"
	"github.com/ucxgo/ucxgo/uct/ib/internal/adapter"
	"github.com/ucxgo/ucxgo/uct/ib/mlx5"
	"github.com/ucxgo/ucxgo/uct/ib/ud"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

const peerTimeout = 10 * time.Second

// rig is interfaces on one fabric and one goroutine, with a clock moved by hand.
type rig struct {
	*require.Assertions
	t        testing.TB
	fabric   *ibmock.Fabric
	host     ibmock.Description
	settings []string
	clock    *clock
	nodes    []*node
	a, b     *node
}

func newFabric(tb testing.TB, seed uint64) *ibmock.Fabric {
	tb.Helper()
	fabric := ibmock.NewFabric(ibmock.Options{Seed: seed})
	tb.Cleanup(func() { assert.NoError(tb, fabric.Close()) })
	return fabric
}

func newRig(tb testing.TB, host ibmock.Description, settings ...string) *rig {
	tb.Helper()
	return newSeededRig(tb, 1, host, settings...)
}

func newSeededRig(tb testing.TB, seed uint64, host ibmock.Description, settings ...string) *rig {
	tb.Helper()
	r := &rig{
		Assertions: require.New(tb), t: tb, fabric: newFabric(tb, seed),
		host: host, settings: settings, clock: &clock{Clock: gtest.NewClock()},
	}
	r.a = r.addNode()
	r.b = r.addNode()
	return r
}

func (r *rig) closeAtEnd(c io.Closer, err error) {
	r.NoError(err)
	r.t.Cleanup(func() { assert.NoError(r.t, c.Close()) })
}

// protocol is ud_mlx5 below TestMLX5, and ud_verbs elsewhere.
func protocol(tb testing.TB) adapter.Protocol {
	tb.Helper()
	if strings.HasPrefix(tb.Name(), "TestMLX5/") {
		return adapter.Unseal(mlx5.UD())
	}
	return adapter.Unseal(ud.New())
}

func load(tb testing.TB, settings ...string) *config.Config {
	tb.Helper()
	cfg, err := config.Load(config.Options{Environ: append([]string{}, settings...), Files: []string{}}, protocol(tb).Settings)
	require.NoError(tb, err)
	return cfg
}

// clock can tell whether a timer is set.
type clock struct {
	*gtest.Clock
	timers []ucs.Timer
}

func (c *clock) AfterFunc(d time.Duration, f func()) ucs.Timer {
	c.timers = append(c.timers, c.Clock.AfterFunc(d, f))
	return c.timers[len(c.timers)-1]
}

// running stops the timers, and returns how many were set.
func (c *clock) running() (n int) {
	for _, t := range c.timers {
		if t.Stop() {
			n++
		}
	}
	return n
}

type node struct {
	*rig
	host     *ibmock.Host
	view     *adapter.View
	spy      *spy
	iface    uct.Dialer
	address  uct.Address
	accepted []*conn
	raise    func(verbs.Event)
	stopped  bool
	stuck    int // address handles that settle does not wait for
}

func (r *rig) addNode(settings ...string) *node {
	add := r.fabric.AddPeer
	if r.nodes == nil {
		add = r.fabric.AddHost
	}
	host, err := add(r.host)
	r.NoError(err)
	n := &node{rig: r, host: host}
	protocol := protocol(r.t)
	open := protocol.Open
	protocol.Open = func(v *adapter.View, p uct.Params) (uct.Interface, error) {
		n.view, n.spy = v, &spy{Queues: v.Queues}
		v.Queues = n.spy
		return open(v, p)
	}
	resources, dropped := ib.New(ib.Options{Provider: eventTap{host, n}}, adapter.Seal(protocol)).Open(uct.Env{
		Config: load(r.t, append(settings, r.settings...)...), Log: zap.NewNop(), Clock: r.clock,
		PeerTimeout: peerTimeout, Excluded: func(string, string) error { return nil },
	})
	r.NotEmpty(resources, "%v", dropped)
	for _, resource := range resources {
		r.closeAtEnd(resource.Domain, nil)
	}
	iface, err := resources[0].Open(uct.Params{Wake: func() {}, Accept: func(ep uct.Endpoint) uct.Handler {
		n.accepted = append(n.accepted, &conn{node: n, ep: ep})
		return n.accepted[len(n.accepted)-1]
	}})
	r.closeAtEnd(iface, err)
	n.iface, n.address = iface.(uct.Dialer), iface.Address()
	r.nodes = append(r.nodes, n)
	return n
}

// settle makes progress until nothing happens without the clock.
func (r *rig) settle() {
	for work := 1; work > 0; {
		work = 0
		r.fabric.Drain()
		for _, n := range r.nodes {
			if !n.stopped {
				work += n.iface.Progress()
			}
			if !n.stopped && ud.Resolving(n.iface) > n.stuck {
				work++
				runtime.Gosched()
			}
		}
	}
}

func (r *rig) pass(d time.Duration) {
	const step = 5 * time.Millisecond
	for r.settle(); d > 0; d -= step {
		r.clock.Advance(step)
		r.settle()
	}
}

func (r *rig) until(what string, done func() bool) {
	r.t.Helper()
	r.settle()
	for end := r.clock.Now().Add(peerTimeout); !done(); r.pass(1) {
		r.True(r.clock.Now().Before(end), "waiting for %s", what)
	}
}

func (n *node) count(name string) uint64 {
	for _, c := range n.iface.(uct.Counted).Counters() {
		if c.Name == name {
			return c.Value
		}
	}
	n.FailNow("no counter " + name)
	return 0
}

func (n *node) dial(to uct.Address) *conn {
	c := &conn{node: n}
	var err error
	c.ep, err = n.iface.Dial(to, c)
	n.NoError(err)
	return c
}

func (n *node) takeAccepted() *conn {
	n.t.Helper()
	n.Len(n.accepted, 1)
	c := n.accepted[0]
	n.accepted = nil
	return c
}

func (r *rig) connectNodes(from, to *node) (a, b *conn) {
	a = from.dial(to.address)
	r.until("Accept", func() bool { return len(to.accepted) > 0 })
	b = to.takeAccepted()
	a.peer, b.peer = b, a
	return a, b
}

// roundTrip shows that a connection works both ways.
func (r *rig) roundTrip(c *conn) {
	r.t.Helper()
	for _, from := range []*conn{c, c.peer} {
		from.peer.inbox = nil
		r.NoError(from.ep.Send(3, nil, []byte("hello"), 0))
		r.until("a message", func() bool { return len(from.peer.inbox) > 0 })
		r.Equal([]string{"3 hello"}, from.peer.inbox)
	}
}

// conn is an endpoint with its handler, and the completion of its flushes.
type conn struct {
	node    *node
	ep      uct.Endpoint
	peer    *conn
	inbox   []string
	consume func(data []byte) // replaces the inbox
	failure error
	flushed int
}

func (c *conn) Receive(id uint8, data []byte) {
	if c.consume != nil {
		c.consume(data)
		return
	}
	c.inbox = append(c.inbox, fmt.Sprintf("%d %s", id, data))
}

func (c *conn) Failed(err error) { c.failure = err }

func (c *conn) Complete(err error) {
	if err == nil {
		c.flushed++
	}
}

// trySend reports whether the endpoint had room.
func (c *conn) trySend(data []byte, flags uct.Flags) bool {
	err := c.ep.Send(0, nil, data, flags)
	if err != nil && !errors.Is(err, uct.ErrBusy) {
		c.node.NoError(err)
	}
	return err == nil
}

func (c *conn) fill() (sent int) {
	for c.trySend(nil, 0) {
		sent++
	}
	return sent
}
