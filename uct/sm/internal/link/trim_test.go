package link

import (
	"os"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

const trimmedRing = 2 << 20

// trimClock is a clock, and the one timer of a trimmer.
type trimClock struct {
	ucs.SystemClock
	mu      sync.Mutex
	fire    func()
	pending bool
}

func (c *trimClock) AfterFunc(d time.Duration, f func()) ucs.Timer {
	if d != trimPeriod {
		return time.AfterFunc(d, f)
	}
	c.fire = f
	c.Reset(d)
	return c
}

func (c *trimClock) Reset(time.Duration) bool { return c.set(true) }
func (c *trimClock) Stop() bool               { return c.set(false) }

func (c *trimClock) set(pending bool) (was bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	was, c.pending = c.pending, pending
	return was
}

// trimming is one side of a link between two interfaces, so that either can stand still.
type trimming struct {
	*fixture
	*end
	timer *trimClock
}

func newTrimming(t *testing.T) (near, far trimming) {
	t.Helper()
	side := func() trimming {
		timer := new(trimClock)
		return trimming{newFixture(t, func(c *Config) { c.RingSize, c.Clock = trimmedRing, timer }), new(end), timer}
	}
	near, far = side(), side()
	ep, err := near.Dial(far.Address(), near.end)
	require.NoError(t, err)
	near.Link = ep.(*end).Link
	t.Cleanup(func() { require.NoError(t, ep.Close()) }) // before far counts the descriptors
	far.until("the connection", func() bool { return len(far.accepted) > 0 })
	far.end = far.accepted[0]
	return near, far
}

// rest polls until the interface is armed.
func (s trimming) rest() {
	for s.Progress() > 0 || !s.Arm() {
		continue
	}
}

// tick lets a period pass, and reports whether the timer was running.
func (s trimming) tick() bool {
	s.rest()
	ticked := s.timer.Stop()
	if ticked {
		s.timer.fire()
		s.rest()
	}
	return ticked
}

// settle ticks until the timer stops, which takes two periods at most.
func (s trimming) settle() {
	s.tick()
	s.tick()
	require.False(s.t, s.tick(), "the timer still runs")
}

func (s trimming) write(bytes int) {
	for range bytes / 8192 {
		require.NoError(s.t, s.Send(0, nil, make([]byte, 8192), uct.More))
	}
	s.rest()
}

func (s trimming) expect(messages int) {
	s.until("the messages", func() bool { return s.received == messages })
}

// fewPages are the control page, and two for each ring.
var fewPages = 5 * os.Getpagesize()

func TestAnIdleLinkGivesItsMemoryBack(t *testing.T) {
	near, far := newTrimming(t)
	require.False(t, near.tick(), "a fresh link needs no timer")
	for range 2 {
		for range 3 {
			toFar, toNear := far.received+128, near.received+128
			near.write(1 << 20)
			far.expect(toFar)
			far.write(1 << 20)
			near.expect(toNear)
			near.tick()
			far.tick()
		}
		require.GreaterOrEqual(t, near.resident(), 2*trimmedRing, "a busy link was trimmed")
		near.settle()
		far.settle()
		require.LessOrEqual(t, near.resident(), fewPages)
	}
}

func TestATrickleKeepsLittle(t *testing.T) {
	near, far := newTrimming(t)
	const perPeriod = 64 << 10
	for range 2 * trimmedRing / perPeriod {
		want := far.received + perPeriod/8192
		near.write(perPeriod)
		far.expect(want)
		near.tick()
		far.tick()
		require.LessOrEqual(t, near.resident(), perPeriod+fewPages)
	}
}

func TestWhatAStoppedReaderReadsLaterIsGivenBack(t *testing.T) {
	near, far := newTrimming(t)
	near.write(1600 << 10)
	near.settle()
	require.GreaterOrEqual(t, near.resident(), 1600<<10)

	far.expect(200)
	far.settle()
	near.until("the reader's bell", func() bool { return near.trimmer.ticking })
	near.settle()
	require.LessOrEqual(t, near.resident(), fewPages)
}

func TestAClosedLinkStopsTheTimer(t *testing.T) {
	near, _ := newTrimming(t)
	near.write(1 << 20)
	require.True(t, near.timer.pending)
	require.NoError(t, near.Link.Close())
	require.False(t, near.tick())
}
