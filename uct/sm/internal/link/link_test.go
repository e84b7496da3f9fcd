package link

import (
	"bytes"
	"errors"
	"io"
	"os"
	"runtime/debug"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"go.uber.org/zap"
	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/internal/kernel/mmap"
	"github.com/ucxgo/ucxgo/internal/ring"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// end is an endpoint and its handler. It grants every query, with its key as the address.
type end struct {
	*Link
	received int
	failure  error
	granted  []uint64
}

func (*end) Serve(q Query, grant func(Grant) error) error { return grant(Grant{Address: q.Key}) }
func (*end) Disconnected()                                {}
func (e *end) Receive(uint8, []byte)                      { e.received++ }
func (e *end) Failed(err error)                           { e.failure = err }
func (e *end) Answered(g Grant, _ error)                  { e.granted = append(e.granted, g.Address) }

const peerTimeout = time.Hour

type timeout struct {
	after time.Duration
	fire  func()
}

// heldClock leaves its timers for the test to fire.
type heldClock struct {
	ucs.SystemClock
	timeouts chan timeout
}

func (c heldClock) AfterFunc(d time.Duration, f func()) ucs.Timer {
	c.timeouts <- timeout{d, f}
	return time.NewTimer(d)
}

// fixture is an interface that dials itself. It fails a test that leaks a descriptor.
type fixture struct {
	*Interface
	t        *testing.T
	clock    heldClock
	accepted []*end
}

func newFixture(t *testing.T, changes ...func(*Config)) *fixture {
	t.Helper()
	descriptors := func() int {
		open, err := os.ReadDir("/proc/self/fd")
		require.NoError(t, err)
		return len(open)
	}
	host, err := ThisHost()
	require.NoError(t, err)
	f, before, gc := &fixture{t: t, clock: heldClock{timeouts: make(chan timeout, 4*maxPending)}}, descriptors(), debug.SetGCPercent(-1) // a finalizer would hide a leak
	c := Config{
		Name: "test", Host: host, RingSize: ring.MinSize, Log: zap.NewNop(), Clock: f.clock, PeerTimeout: peerTimeout,
		Wrap: func(l *Link) Endpoint { return &end{Link: l} },
	}
	for _, change := range changes {
		change(&c)
	}
	i, err := Open(c,
		uct.Params{Wake: func() {}, Accept: func(ep uct.Endpoint) uct.Handler {
			f.accepted = append(f.accepted, ep.(*end))
			return ep.(*end)
		}})
	require.NoError(t, err)
	f.Interface = i.(*Interface)
	t.Cleanup(func() {
		defer debug.SetGCPercent(gc)
		require.NoError(t, f.Close())
		require.Equal(t, before, descriptors(), "open descriptors")
	})
	return f
}

func (f *fixture) until(what string, done func() bool) {
	f.t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !done(); {
		if time.Now().After(deadline) {
			f.t.Fatalf("timed out waiting for %s", what)
		}
		if f.Progress() == 0 {
			time.Sleep(20 * time.Microsecond)
		}
	}
}

func (f *fixture) connect() (near, far *end) {
	near, n := &end{}, len(f.accepted)
	ep, err := f.Dial(f.Address(), near)
	require.NoError(f.t, err)
	near.Link = ep.(*end).Link
	f.until("the connection", func() bool { return len(f.accepted) > n })
	return near, f.accepted[n]
}

func (f *fixture) deliver(from, to *end) {
	want := to.received + 1
	require.NoError(f.t, from.Send(0, nil, nil, 0))
	f.until("a message", func() bool { return to.received == want })
}

// rawDial connects to the fixture's own socket, and says nothing.
func (f *fixture) rawDial() *socket {
	s, err := newSocket()
	require.NoError(f.t, err)
	f.t.Cleanup(func() { require.NoError(f.t, s.file.Close()) })
	f.until("room in the backlog", func() bool { return unix.Connect(s.fd, f.socketAddress(f.name[:])) == nil })
	return s
}

func (f *fixture) memory(size int) *os.File {
	m, err := mmap.Alloc(size, true)
	require.NoError(f.t, err)
	f.t.Cleanup(func() { require.NoError(f.t, m.Close()) })
	return m.File
}

func TestBadHelloIsRefused(t *testing.T) {
	f := newFixture(t)
	hello, good := helloPacket(ring.MinSize), f.memory(memorySize(2*ring.MinSize))
	for name, c := range map[string]struct {
		packet []byte
		files  []*os.File
	}{
		"garbage":      {bytes.Repeat([]byte("x"), 1000), []*os.File{good}},
		"truncated":    {hello[:helloSize-1], []*os.File{good}},
		"version":      {append([]byte{kindHello, version + 1}, hello[2:]...), []*os.File{good}},
		"odd ring":     {helloPacket(ring.MinSize + 32), []*os.File{good}},
		"huge ring":    {helloPacket(2 * ring.MaxSize), []*os.File{good}},
		"no file":      {hello, nil},
		"many files":   {hello, []*os.File{good, good, good, good}},
		"a short file": {hello, []*os.File{f.memory(100)}},
	} {
		s := f.rawDial()
		require.NoError(t, s.send(c.packet, c.files...), name)
		var in inbox
		require.NoError(t, s.receive(&in), name)
		require.Equal(t, []byte{kindRefuse, statusVersion}, in.packet, name)
		require.ErrorIs(t, s.receive(&in), io.EOF, name)
	}
	f.deliver(f.connect())
	require.Len(t, f.accepted, 1)
}

func TestSilentConnectionsGiveWay(t *testing.T) {
	f := newFixture(t)
	var silent []*socket
	for range 2 * maxPending {
		silent = append(silent, f.rawDial())
	}
	f.deliver(f.connect())
	for _, s := range silent[:len(silent)-maxPending/2] {
		f.until("a silent connection to be dropped", s.hungUp)
	}
}

func TestAHelloHasThePeerTimeoutByTheClock(t *testing.T) {
	f := newFixture(t)
	dial := func() (*socket, timeout) {
		s := f.rawDial()
		f.until("a timer", func() bool { return len(f.clock.timeouts) > 0 })
		return s, <-f.clock.timeouts
	}
	silent, first := dial()
	require.Equal(t, peerTimeout, first.after)
	require.False(t, silent.hungUp())
	first.fire()
	f.until("the silent connection to be dropped", silent.hungUp)

	// A timer that fires as the hello comes leaves the link alone.
	slow, second := dial()
	require.NoError(t, slow.send(helloPacket(ring.MinSize), f.memory(memorySize(ring.MinSize))))
	f.until("the connection", func() bool { return len(f.accepted) == 1 })
	second.fire()
	far := f.accepted[0]
	require.NoError(t, slow.send(Query{}.packet()))
	f.until("a query", func() bool {
		far.mu.Lock()
		defer far.mu.Unlock()
		return len(far.queries) == 1
	})
	require.NoError(t, far.failure)
}

func TestBadPeerIsDroppedAlone(t *testing.T) {
	for name, misbehave := range map[string]func(*fixture, *end) error{
		"garbage":        func(_ *fixture, e *end) error { return e.shared.socket.send([]byte("hello?")) },
		"unasked answer": func(_ *fixture, e *end) error { return e.shared.socket.send(answerPacket(statusOK, Grant{})) },
		"unasked file":   func(f *fixture, e *end) error { return e.shared.socket.send([]byte{kindBell}, f.memory(1)) },
		"too many queries": func(_ *fixture, e *end) (err error) {
			for range window + 1 {
				err = errors.Join(err, e.shared.socket.send(Query{}.packet()))
			}
			return err
		},
		"bad record": func(_ *fixture, e *end) error { return e.Tx.Write(uct.MaxMessageID+1, nil, nil) },
		"overwritten memory": func(f *fixture, e *end) error {
			err := e.Send(0, nil, nil, 0)
			copy(e.shared.memory, bytes.Repeat([]byte{0xa5}, len(e.shared.memory)))
			f.Arm()
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			near, far := f.connect()
			bad, victim := f.connect()
			f.deliver(bad, victim)
			require.NoError(t, misbehave(f, bad))
			f.until("both ends to fail", func() bool { return victim.failure != nil && bad.failure != nil })
			require.ErrorIs(t, victim.failure, ucs.ErrPeerFailed)
			require.ErrorIs(t, victim.Send(0, nil, nil, 0), ucs.ErrPeerFailed)
			f.deliver(near, far)
		})
	}
}

func TestQueriesWaitForAdmitAndKeepTheirOrder(t *testing.T) {
	f := newFixture(t)
	near, far := f.connect()
	var want []uint64
	for key := range uint64(10 * window) {
		_, err := near.Ask(Query{Key: key}, near)
		require.NoError(t, err)
		want = append(want, key)
	}
	f.until("a window of queries", func() bool {
		far.mu.Lock()
		defer far.mu.Unlock()
		return len(far.queries) == window
	})
	require.Empty(t, near.granted)
	far.Admit()
	f.until("the answers", func() bool { return len(near.granted) == len(want) })
	require.Equal(t, want, near.granted)
}

func TestIdleLinksLeaveThePollList(t *testing.T) {
	f := newFixture(t)
	var pairs [][2]*end
	for range 50 {
		near, far := f.connect()
		pairs = append(pairs, [2]*end{near, far})
	}
	for range 2 {
		f.until("idle links to sleep", func() bool {
			for range 1000 {
				f.Progress()
			}
			return len(f.polled) == keepPolling
		})
		for _, p := range pairs {
			f.deliver(p[0], p[1])
		}
	}
}

func TestManyDialsAtOnce(t *testing.T) {
	f := newFixture(t)
	for range 2 * maxPending {
		_, err := f.Dial(f.Address(), &end{})
		require.NoError(t, err)
	}
	f.until("every connection", func() bool { return len(f.accepted) == 2*maxPending })
}

func TestReachableSaysWhy(t *testing.T) {
	f := newFixture(t)
	for want, change := range map[string]func(uct.Address){
		"another host":      func(a uct.Address) { a.Device[0]++ },
		"network namespace": func(a uct.Address) { a.Device[bootIDSize]++ },
		"version":           func(a uct.Address) { a.Interface[0]++ },
	} {
		a := f.Address()
		change(a)
		require.ErrorIs(t, f.Reachable(a), ucs.ErrUnreachable)
		require.ErrorContains(t, f.Reachable(a), want)
	}
}

func TestAPollTakesFewLongMessages(t *testing.T) {
	for size, want := range map[int]int{8: batch, 16 << 10: shortBatch} {
		f := newFixture(t, func(c *Config) { c.RingSize = 2 << 20 })
		near, far := f.connect()
		for range 2 * batch {
			require.NoError(t, near.Send(0, nil, make([]byte, size), 0))
		}
		f.until("the first messages", func() bool { return far.received > 0 })
		before := far.received
		f.Progress()
		require.Equal(t, want, far.received-before)
		require.NoError(t, f.Close())
	}
}
