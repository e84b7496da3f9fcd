package rma

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/coretest"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// copier is a connection that copies as cma does. It counts the bytes by where they were copied.
type copier struct {
	*coretest.Conn
	harness          *coretest.Harness
	err              error
	locked, unlocked int
	// mostInAPoll is the most that was copied under the lock between two polls.
	mostInAPoll, inThisPoll int
	poll                    uint64
}

func (c *copier) Put(t *uct.Transfer, _ uct.Completion) (bool, error) { return c.Get(t, nil) }

func (c *copier) Get(t *uct.Transfer, _ uct.Completion) (bool, error) {
	if poll := c.harness.Polls(); poll != c.poll {
		c.poll, c.inThisPoll = poll, 0
	}
	c.locked += len(t.Local)
	c.inThisPoll += len(t.Local)
	c.mostInAPoll = max(c.mostInAPoll, c.inThisPoll)
	return c.err == nil, c.err
}

func (c *copier) Copy(t *uct.Transfer, _ uct.Access) bool {
	c.harness.Stats() // which takes the lock
	c.unlocked += len(t.Local)
	return c.err == nil
}

func newCopier(t *testing.T) (*copier, *Remote) {
	t.Helper()
	h := newHarness(t)
	ce, conn := h.Connect(t, core.NativeCaps)
	c := &copier{Conn: conn, harness: h}
	h.Do(func() {
		h.Ifaces[0].Caps.Transfer, h.Ifaces[0].Caps.FaultSafe = uct.TransferCaps{Max: 1 << 20}, true
		conn.Lane.Detach()
		require.NoError(t, conn.Lane.Attach(c))
	})
	return c, importRegion(t, ce)
}

func TestATransportsLongCopiesAreMadeWithoutTheLock(t *testing.T) {
	// Between the two limits, it depends on whether the background goroutine wants the lock just then.
	for size, locked := range map[int]int{core.MaxContendedCopy: core.MaxContendedCopy, core.MaxLockedCopy + 1: 0, 3<<20 + 8: 8} {
		for _, op := range []Op{OpPut, OpGet} {
			c, r := newCopier(t)
			require.NoError(t, r.Transfer(t.Context(), op, 0, make([]byte, size)))
			require.Equal(t, []int{locked, size - locked}, []int{c.locked, c.unlocked})
		}
	}
}

func TestALongCopyThatFailsTellsWhy(t *testing.T) {
	c, r := newCopier(t)
	c.err = ucs.ErrAccess
	require.ErrorIs(t, r.Transfer(t.Context(), OpGet, 0, make([]byte, 1<<20)), ucs.ErrAccess)
	c.err = nil
	require.NoError(t, r.Transfer(t.Context(), OpGet, 0, make([]byte, 1<<20)))
}

func TestManyShortCopiesLeaveRoomForPolls(t *testing.T) {
	const size, count = 4 << 10, 1000
	c, r := newCopier(t)
	h := c.harness
	h.Lock()
	defer h.Unlock()
	var last *Transfer
	for range count {
		if last != nil {
			last.Release()
		}
		var err error
		last, err = r.newSingleTransfer(OpGet, 0, make([]byte, size))
		require.NoError(t, err)
		r.endpoint.native.Push(&last.entry, last)
	}
	require.NoError(t, last.Consume(t.Context()))
	require.Equal(t, size*count, c.locked)
	require.LessOrEqual(t, c.mostInAPoll, core.MaxLockedCopy)
}

func TestShorterCopiesLeaveTheLockWhileAnotherWaits(t *testing.T) {
	c, r := newCopier(t)
	h := c.harness
	h.Lock()
	defer h.Unlock()
	go h.Stats()
	require.Eventually(t, h.LockWanted, 10*time.Second, time.Millisecond)
	request, err := r.submitTransfer(OpGet, 0, make([]byte, core.MaxContendedCopy+1))
	require.NoError(t, err)
	require.NoError(t, request.Consume(t.Context()))
	require.Zero(t, c.locked)
}
