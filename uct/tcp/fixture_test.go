package tcp

import (
	"encoding/hex"
	"errors"
	"io"
	"net"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/ucs/config"
	"github.com/ucxgo/ucxgo/uct"
)

const patience = 30 * time.Second

// inbox is a handler that records.
type inbox struct {
	ep       uct.Endpoint
	messages []string // the id, then the bytes
	count    int
	discard  bool
	flushed  int
	err      error
}

func (b *inbox) Receive(id uint8, data []byte) {
	if b.count++; !b.discard {
		b.messages = append(b.messages, string([]byte{id})+string(data))
	}
}
func (b *inbox) Failed(err error) { b.err = err }
func (b *inbox) Complete(error)   { b.flushed++ }

// node is an interface on loopback.
type node struct {
	*iface
	tb       testing.TB
	accepted []*inbox
	wrap     func(*inbox) uct.Handler
}

func loopbackResource(tb testing.TB, timeout time.Duration, variables ...string) uct.Resource {
	tb.Helper()
	c, err := config.Load(config.Options{Environ: append([]string{}, variables...), Files: []string{}}, settings)
	require.NoError(tb, err)
	resources, dropped := New().Open(uct.Env{
		Config: c, Log: zap.NewNop(), Clock: ucs.SystemClock{}, PeerTimeout: timeout,
		Excluded: func(_, device string) error {
			if device != "lo" {
				return errors.New("not loopback")
			}
			return nil
		},
	})
	require.Len(tb, resources, 1, "%v", dropped)
	return resources[0]
}

func openNode(tb testing.TB, r uct.Resource, worker uint64) *node {
	tb.Helper()
	n := &node{tb: tb, wrap: func(b *inbox) uct.Handler { return b }}
	i, err := r.Open(uct.Params{Worker: worker, Wake: func() {}, Accept: func(ep uct.Endpoint) uct.Handler {
		n.accepted = append(n.accepted, &inbox{ep: ep})
		return n.wrap(n.accepted[len(n.accepted)-1])
	}})
	require.NoError(tb, err)
	n.iface = i.(*iface)
	tb.Cleanup(func() { require.NoError(tb, i.Close()) })
	return n
}

func newNode(tb testing.TB) *node {
	tb.Helper()
	return openNode(tb, loopbackResource(tb, 2*patience), 0)
}

// until makes progress on n and the others.
func (n *node) until(what string, done func() bool, others ...*node) {
	n.tb.Helper()
	for end := time.Now().Add(patience); !done(); runtime.Gosched() {
		require.True(n.tb, time.Now().Before(end), "timed out waiting for %s", what)
		n.Progress()
		for _, o := range others {
			o.Progress()
		}
	}
}

func (n *node) run(d time.Duration, others ...*node) {
	end := time.Now().Add(d)
	n.until("time to pass", func() bool { time.Sleep(time.Millisecond); return time.Now().After(end) }, others...)
}

func (n *node) send(from *inbox, text string, others ...*node) {
	n.until("room to send", func() bool {
		err := from.ep.Send(1, nil, []byte(text), 0)
		require.True(n.tb, err == nil || errors.Is(err, uct.ErrBusy), "%v", err)
		return err == nil
	}, others...)
}

// exchange checks that a on n and b on peer are the two ends of a connection.
func (n *node) exchange(a *inbox, peer *node, b *inbox) {
	a.messages, b.messages = nil, nil
	n.send(a, "ping", peer)
	peer.send(b, "pong", n)
	n.until("both messages", func() bool { return len(a.messages) > 0 && len(b.messages) > 0 }, peer)
	require.Equal(n.tb, []string{"\x01pong", "\x01ping"}, slices.Concat(a.messages, b.messages))
}

func (n *node) dialWith(dial func(uct.Address, uct.Handler) (uct.Endpoint, error), to uct.Address) *inbox {
	b := new(inbox)
	var err error
	b.ep, err = dial(to, b)
	require.NoError(n.tb, err)
	return b
}

func (n *node) connect(peer *node) (a, b *inbox) {
	before := len(peer.accepted)
	a = n.dialWith(n.Dial, peer.Address())
	n.until("Accept", func() bool { return len(peer.accepted) > before }, peer)
	b = peer.accepted[before]
	n.exchange(a, peer, b)
	return a, b
}

func unhex(text string) []byte {
	b, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	if err != nil {
		panic(err)
	}
	return b
}

// What C sends to open its connection 0, if it listens on 127.0.0.1:1.
const (
	cMagic   = "78563412bebafeca"
	cOpening = cMagic + "20 1d000000 01000000 00 0000000000000000 0200 0001 7f000001 0000000000000000"
	cAck     = "20 04000000 02000000"
)

// raw is a peer whose bytes the test writes.
type raw struct {
	net.Conn
	node *node
}

func (n *node) rawOn(c net.Conn, err error) raw {
	require.NoError(n.tb, err)
	n.tb.Cleanup(func() { _ = c.Close() })
	require.NoError(n.tb, c.SetDeadline(time.Now().Add(patience)))
	return raw{c, n}
}

func (n *node) dialRaw() raw { return n.rawOn(net.Dial("tcp", n.at.String())) }

// acceptRaw connects as C does.
func (n *node) acceptRaw() (raw, *inbox) {
	r := n.dialRaw()
	r.say(cOpening)
	r.expect(cAck)
	return r, n.accepted[len(n.accepted)-1]
}

// meanwhile makes progress during f.
func (r raw) meanwhile(f func() error) error {
	result := make(chan error, 1)
	go func() { result <- f() }()
	r.node.until("the raw socket", func() bool { return len(result) > 0 })
	return <-result
}

func (r raw) write(b []byte) {
	require.NoError(r.node.tb, r.meanwhile(func() error { _, err := r.Write(b); return err }))
}

func (r raw) say(text string) { r.write(unhex(text)) }

func (r raw) expect(text string) {
	got := make([]byte, len(unhex(text)))
	require.NoError(r.node.tb, r.meanwhile(func() error { _, err := io.ReadFull(r, got); return err }))
	require.Equal(r.node.tb, unhex(text), got)
}

func (r raw) expectHangUp() {
	var timeout net.Error
	err := r.meanwhile(func() error { _, err := io.Copy(io.Discard, r); return err })
	require.False(r.node.tb, errors.As(err, &timeout) && timeout.Timeout(), "the connection stayed open")
}
