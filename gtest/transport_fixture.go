package gtest

import (
	"cmp"
	"encoding/binary"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/ucs/config"
	"github.com/ucxgo/ucxgo/uct"
)

// quietTime is how long the suite watches for something that must not happen.
const quietTime = 10 * time.Millisecond

// fixture is an open pair. Node a initiates, and node b owns the regions.
type fixture struct {
	*require.Assertions
	t     *testing.T
	pair  Pair
	caps  uct.Caps
	a, b  *node
	conns []*conn

	broken sync.Map // the rules reported so far
}

// node is an open interface.
type node struct {
	f          *fixture
	resource   uct.Resource
	iface      uct.Interface
	inProgress atomic.Bool
	woken      atomic.Bool
	closed     bool
	refuse     bool    // Accept returns nil
	accepted   []*conn // not yet claimed by a test
}

func newFixture(t *testing.T, pair Pair) *fixture {
	t.Helper()
	pair.Timeout = cmp.Or(pair.Timeout, 30*time.Second)
	f := &fixture{Assertions: require.New(t), t: t, pair: pair}
	before := goleak.IgnoreCurrent()
	t.Cleanup(func() { goleak.VerifyNone(t, before) })
	f.a = f.newNode(pair.A)
	f.b, f.caps = f.a, f.a.resource.Caps
	if pair.B.Transport != nil {
		f.b = f.newNode(pair.B)
	}
	return f
}

// open opens a side's transport until the test ends.
func (f *fixture) open(s Side, excluded error) ([]uct.Resource, []uct.Dropped) {
	isolate(&s.Config)
	settings, err := config.Load(s.Config, s.Transport.Settings()...)
	f.NoError(err, "loading the settings")
	resources, dropped := s.Transport.Open(uct.Env{
		PeerTimeout: f.pair.Timeout / 3,
		Config:      settings, Log: zap.NewNop(), Clock: ucs.SystemClock{},
		Excluded: func(string, string) error { return excluded },
	})
	var domains []uct.Domain
	for _, r := range resources {
		if r.Domain == nil {
			continue
		}
		f.True(reflect.TypeOf(r.Domain).Comparable(), "the domain's type must be comparable")
		if !slices.Contains(domains, r.Domain) {
			domains = append(domains, r.Domain)
			f.atEnd("a domain", r.Domain.Close)
		}
	}
	return resources, dropped
}

func (f *fixture) newNode(s Side) *node {
	resources, dropped := f.open(s, nil)
	i := slices.IndexFunc(resources, func(r uct.Resource) bool {
		return cmp.Or(s.Name, r.Name) == r.Name && cmp.Or(s.Device, r.Device) == r.Device
	})
	f.GreaterOrEqual(i, 0, "no resource %q on device %q; dropped: %v", s.Name, s.Device, dropped)
	n := &node{f: f, resource: resources[i]}
	caps := &n.resource.Caps
	f.True(n.resource.Domain != nil || !caps.HasRMA() && !caps.ZeroCopySend, "Caps claims RMA or zero-copy sends, which need a Domain")
	var err error
	n.iface, err = n.resource.Open(uct.Params{Accept: n.accept, Wake: func() { n.woken.Store(true) }})
	f.NoError(err, "opening the interface")
	f.atEnd("an interface", n.close)
	return n
}

// atEnd closes what when the test ends, before all that is older.
func (f *fixture) atEnd(what string, closer func() error) {
	f.t.Cleanup(func() { assert.NoError(f.t, closer(), "closing %s", what) })
}

// rule fails the test, once for each text, unless kept. Unlike an assertion it
// returns, so callbacks and other goroutines can use it.
func (f *fixture) rule(kept bool, text string) bool {
	if !kept {
		if _, again := f.broken.LoadOrStore(text, true); !again {
			f.t.Error(text)
		}
	}
	return kept
}

// as returns v as the optional interface T, which the resource's claims promise.
func as[T any](f *fixture, v any) T {
	x, ok := v.(T)
	f.True(ok, "Caps promises a %v, which %T is not", reflect.TypeFor[T](), v)
	return x
}

func (n *node) accept(ep uct.Endpoint) uct.Handler {
	if !n.f.rule(n.inProgress.Load(), "Accept was called outside Progress") || n.refuse {
		return nil
	}
	c := n.newConn()
	c.ep = ep
	n.accepted = append(n.accepted, c)
	return c
}

func (n *node) progress() int {
	if n.closed {
		return 0
	}
	n.inProgress.Store(true)
	defer n.inProgress.Store(false)
	return n.iface.Progress()
}

func (n *node) close() error {
	if n.closed {
		return nil
	}
	n.closed = true
	for _, c := range n.f.conns {
		if c.node == n {
			c.markClosed()
		}
	}
	return n.iface.Close()
}

func (f *fixture) both() []*node { return []*node{f.a, f.b} }

// poll drives only nodes until done, and reports whether that came within limit.
func (f *fixture) poll(limit time.Duration, nodes []*node, done func() bool) bool {
	idle := 0
	for end := time.Now().Add(limit); !done(); idle++ {
		for _, c := range f.conns {
			if c.failure != nil && !c.mayFail {
				f.FailNow("an endpoint failed for no reason", "%v", c.failure)
			}
		}
		// The count keeps a stall of this process from looking like a timeout.
		if idle > 110 && time.Now().After(end) || time.Since(end) > f.pair.Timeout && idle > 0 {
			return false
		}
		for _, n := range nodes {
			if n.progress() > 0 {
				idle = min(idle, 1)
			}
		}
		if idle < 100 {
			runtime.Gosched()
		} else {
			time.Sleep(50 * time.Microsecond)
		}
	}
	return true
}

// until drives only nodes until done, or fails the test.
func (f *fixture) until(what string, nodes []*node, done func() bool) {
	if !f.poll(f.pair.Timeout, nodes, done) {
		f.FailNow("timed out waiting for " + what)
	}
}

// settle drives nodes for long enough that what is under way would show.
func (f *fixture) settle(nodes ...*node) {
	end := time.Now().Add(quietTime)
	f.poll(quietTime, nodes, func() bool { return time.Now().After(end) })
}

// pattern returns bytes that differ with seed. It writes only to memory that it has just
// allocated, and watching each of those writes would slow the race detector's runs.
//
//go:norace
func pattern(seed, size int) []byte {
	b := make([]byte, 0, size+8)
	for r := rand.NewPCG(uint64(seed), 1); len(b) < size; {
		b = binary.LittleEndian.AppendUint64(b, r.Uint64())
	}
	return b[:size:size]
}

// same fails the test at the first byte that differs.
func (f *fixture) same(want, got []byte, what string) {
	if string(want) == string(got) {
		return
	}
	i := 0
	for i < min(len(want), len(got)) && want[i] == got[i] {
		i++
	}
	f.FailNow("wrong bytes: "+what, "%d bytes for %d, differing from offset %d", len(got), len(want), i)
}

// sizesUpTo lists 1, limit, and the sizes around each edge and power of two.
func sizesUpTo(limit int, edges ...int) []int {
	for n := 2; n <= limit; n *= 2 {
		edges = append(edges, n)
	}
	sizes := []int{1, limit}
	for _, n := range edges {
		sizes = append(sizes, n-1, n, n+1)
	}
	slices.Sort(sizes)
	return slices.DeleteFunc(slices.Compact(sizes), func(n int) bool { return n < 1 || n > limit })
}
