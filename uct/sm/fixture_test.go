package sm_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/internal/kernel/mmap"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/ucs/config"
	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/sm"
)

const (
	patience   = 20 * time.Second
	regionSize = 1 << 20
)

// node is one opening of a transport. It admits every peer.
type node struct {
	uct.Dialer
	tb       testing.TB
	resource uct.Resource
	accepted []*conn
}

type conn struct {
	uct.Endpoint
	received int
	failure  error
	_        [128]byte // keeps the two sides of a benchmark off one cache line
}

func (c *conn) Receive(uint8, []byte) { c.received++ }
func (c *conn) Failed(err error)      { c.failure = err }

func newNode(tb testing.TB, name string, settings ...config.Setting) *node {
	tb.Helper()
	return newNodeOn(tb, ucs.SystemClock{}, name, settings...)
}

func newNodeOn(tb testing.TB, clock ucs.Clock, name string, settings ...config.Setting) *node {
	tb.Helper()
	transport := map[string]uct.Transport{"self": sm.Self(), "shm": sm.Shm(), "cma": sm.CMA()}[name]
	cfg, err := config.Load(config.Options{Environ: []string{}, Files: []string{}, Settings: settings}, transport.Settings()...)
	require.NoError(tb, err)
	resources, dropped := transport.Open(uct.Env{
		Config: cfg, Log: zap.NewNop(), Clock: clock, PeerTimeout: patience, Excluded: func(_, _ string) error { return nil },
	})
	require.Empty(tb, dropped)
	n := &node{tb: tb, resource: resources[0]}
	iface, err := n.resource.Open(uct.Params{Wake: func() {}, Accept: func(ep uct.Endpoint) uct.Handler {
		if gated, ok := ep.(uct.Gated); ok {
			gated.Admit()
		}
		n.accepted = append(n.accepted, &conn{Endpoint: ep})
		return n.accepted[len(n.accepted)-1]
	}})
	require.NoError(tb, err)
	n.Dialer = iface.(uct.Dialer)
	tb.Cleanup(func() {
		require.NoError(tb, n.Close())
		require.NoError(tb, n.resource.Domain.Close())
	})
	return n
}

func (n *node) until(what string, done func() bool) {
	n.tb.Helper()
	for deadline := time.Now().Add(patience); !done(); {
		if time.Now().After(deadline) {
			n.tb.Fatalf("timed out waiting for %s", what)
		}
		if n.Progress() == 0 {
			time.Sleep(20 * time.Microsecond)
		}
	}
}

func (n *node) dial(peer uct.Address) *conn {
	c := &conn{}
	var err error
	c.Endpoint, err = n.Dial(peer, c)
	require.NoError(n.tb, err)
	return c
}

// connect dials to, which may be n.
func (n *node) connect(to *node) (near, far *conn) {
	near, count := n.dial(to.Address()), len(to.accepted)
	to.until("the connection", func() bool { return len(to.accepted) > count })
	return near, to.accepted[count]
}

type region struct {
	uct.Registration
	data   []byte
	remote uct.RemoteRegion
}

func (n *node) expose() region {
	const access = uct.RemoteRead | uct.RemoteWrite
	memory, err := mmap.Alloc(regionSize, true)
	require.NoError(n.tb, err)
	base := rand.Uint64() >> 17 << 16
	reg, err := n.resource.Domain.Register(uct.Region{Data: memory.Data, Base: base, Access: access, File: memory.File})
	require.NoError(n.tb, err)
	n.tb.Cleanup(func() {
		require.NoError(n.tb, reg.Close(patience))
		require.NoError(n.tb, memory.Close())
	})
	return region{reg, memory.Data, uct.RemoteRegion{Base: base, Length: regionSize, Access: access, Key: reg.Key()}}
}

type completion struct {
	done bool
	err  error
}

func (c *completion) Complete(err error) { c.done, c.err = true, err }

// remote is an imported region, used in the way that its transport offers.
type remote struct {
	conn     *conn
	transfer uct.Transfer
}

func (n *node) tryImport(c *conn, r uct.RemoteRegion) (*remote, error) {
	var result completion
	key, done, err := c.Endpoint.(uct.Importer).Import(r, &result)
	if err != nil {
		return nil, err
	}
	n.tb.Cleanup(func() { require.NoError(n.tb, key.Close()) })
	n.until("the import", func() bool { return done || result.done })
	return &remote{c, uct.Transfer{Key: key, Address: r.Base}}, result.err
}

func (n *node) mustImport(c *conn, r uct.RemoteRegion) *remote {
	imported, err := n.tryImport(c, r)
	require.NoError(n.tb, err)
	return imported
}

func (r *remote) put(b []byte) error { return r.move(b, true) }
func (r *remote) get(b []byte) error { return r.move(b, false) }

func (r *remote) move(b []byte, put bool) (err error) {
	r.transfer.Local = b
	key, mapped := r.transfer.Key.(uct.MappedKey)
	switch {
	case mapped && !key.Mapping().Valid():
		err = ucs.ErrAccess
	case mapped && put:
		copy(key.Mapping().Data, b)
	case mapped:
		copy(b, key.Mapping().Data)
	case put:
		_, err = r.conn.Endpoint.(uct.TransferEndpoint).Put(&r.transfer, nil)
	default:
		_, err = r.conn.Endpoint.(uct.TransferEndpoint).Get(&r.transfer, nil)
	}
	return err
}

func each(t *testing.T, names []string, test func(t *testing.T, name string)) {
	for _, name := range names {
		t.Run(name, func(t *testing.T) { test(t, name) })
	}
}
