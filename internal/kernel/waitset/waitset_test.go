package waitset

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/sys/unix"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// bell is a descriptor in a set. Its handler says whether a Wait has called it.
type bell struct {
	fd       int
	byCaller chan bool
}

func newBell(t *testing.T, s *Set, again bool) *bell {
	t.Helper()
	fd, err := unix.Eventfd(0, unix.EFD_NONBLOCK|unix.EFD_SEMAPHORE)
	require.NoError(t, err)
	b := &bell{fd, make(chan bool, 100)}
	require.NoError(t, s.Add(fd, func() bool {
		_, _ = unix.Read(fd, make([]byte, 8))
		b.byCaller <- s.WaitEnding()
		return again
	}))
	t.Cleanup(func() {
		s.Remove(fd)
		require.NoError(t, unix.Close(fd))
	})
	return b
}

func (b *bell) ring(times byte) { _, _ = unix.Write(b.fd, []byte{times, 0, 0, 0, 0, 0, 0, 0}) }

func join(t *testing.T, worker uint64) *Set {
	t.Helper()
	s, err := Join(worker)
	require.NoError(t, err)
	t.Cleanup(s.Leave)
	return s
}

func TestAWorkerHasOneSet(t *testing.T) {
	require.Nil(t, JoinExisting(7))
	t.Run("open", func(t *testing.T) {
		s := join(t, 7)
		require.Same(t, s, join(t, 7))
		require.NotSame(t, s, join(t, 8))
		alone := join(t, 0)
		require.NotSame(t, alone, join(t, 0))
	})
	require.Nil(t, JoinExisting(7))
}

func TestWhatAWaitLeavesIsServed(t *testing.T) {
	s := join(t, 0)
	b := newBell(t, s, true)
	byCaller := 0
	for range 100 {
		s.PrepareWait()
		ring := time.AfterFunc(100*time.Microsecond, func() { b.ring(3) })
		limit := time.AfterFunc(20*time.Millisecond, s.Interrupt) // the ring may come before the wait
		called := s.Wait()
		limit.Stop()
		calls := 0
		for range 3 {
			if <-b.byCaller {
				calls++
			}
		}
		ring.Stop()
		require.Equal(t, called, calls == 1)
		byCaller += calls
	}
	require.Positive(t, byCaller)
}

func TestAnInterruptHoldsUntilTheNextPrepare(t *testing.T) {
	s := join(t, 0)
	s.PrepareWait()
	s.Interrupt()
	require.False(t, s.Wait())
	s.PrepareWait()
	start := time.Now()
	time.AfterFunc(10*time.Millisecond, s.Interrupt)
	require.False(t, s.Wait())
	require.GreaterOrEqual(t, time.Since(start), 10*time.Millisecond)
}

func TestAHandlerCanEndItsWatch(t *testing.T) {
	s := join(t, 0)
	once, other := newBell(t, s, false), newBell(t, s, true)
	once.ring(5)
	<-once.byCaller
	other.ring(5)
	for range 5 {
		<-other.byCaller
	}
	require.Empty(t, once.byCaller)
}
