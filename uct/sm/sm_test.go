package sm_test

import (
	"bytes"
	"encoding/binary"
	"os"
	"runtime"
	"runtime/debug"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/ucs/config"
	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/sm/internal/link"
)

var all = []string{"self", "shm", "cma"}

func TestDataPathAllocatesNothing(t *testing.T) {
	each(t, all, func(t *testing.T, name string) {
		n := newNode(t, name)
		near, far := n.connect(n)
		r, b := n.mustImport(near, n.expose().remote), make([]byte, 100)
		failures := 0
		allocations := testing.AllocsPerRun(1000, func() {
			if near.Send(1, b[:8], b, 0) != nil || r.put(b) != nil || r.get(b) != nil {
				failures++
			}
			n.Progress()
		})
		require.Zero(t, failures)
		require.Equal(t, 1001, far.received)
		require.Zero(t, allocations)
	})
}

func TestImportNeedsTheWholeTruth(t *testing.T) {
	each(t, all, func(t *testing.T, name string) {
		n := newNode(t, name)
		near, _ := n.connect(n)
		good, other := n.expose().remote, n.expose().remote
		for what, change := range map[string]func(*uct.RemoteRegion){
			"base":   func(r *uct.RemoteRegion) { r.Base = other.Base },
			"key":    func(r *uct.RemoteRegion) { r.Key = other.Key },
			"length": func(r *uct.RemoteRegion) { r.Length++ },
		} {
			bad := good
			change(&bad)
			_, err := n.tryImport(near, bad)
			require.ErrorIs(t, err, ucs.ErrAccess, what)
		}
		require.NoError(t, n.mustImport(near, good).put([]byte{1}))
	})
}

func TestReusedGuardRevivesNoKey(t *testing.T) {
	each(t, all, func(t *testing.T, name string) {
		n := newNode(t, name)
		near, _ := n.connect(n)
		old := n.expose()
		stale := n.mustImport(near, old.remote)
		require.NoError(t, old.Close(patience))
		fresh := n.mustImport(near, n.expose().remote)
		require.NoError(t, old.Close(patience))
		require.ErrorIs(t, stale.put([]byte{1}), ucs.ErrAccess)
		require.NoError(t, fresh.put([]byte{1}))
	})
}

func TestNothingChangesAfterClose(t *testing.T) {
	each(t, []string{"self", "cma"}, func(t *testing.T, name string) {
		n := newNode(t, name)
		near, _ := n.connect(n)
		ones := bytes.Repeat([]byte{1}, n.resource.Caps.Transfer.Max)
		for range 30 {
			target := n.expose()
			r, started := n.mustImport(near, target.remote), make(chan struct{})
			var err error
			var putter sync.WaitGroup
			putter.Go(func() {
				err = r.put(ones)
				for close(started); err == nil; {
					err = r.put(ones)
				}
			})
			<-started
			require.NoError(t, target.Close(patience))
			last := &target.data[len(ones)-1]
			*last = 0
			putter.Wait()
			require.ErrorIs(t, err, ucs.ErrAccess)
			require.Zero(t, *last)
		}
	})
}

func TestCMAWaitsForAnInitiatorThatItDisconnected(t *testing.T) {
	clock := gtest.NewClock()
	owner, initiator := newNodeOn(t, clock, "cma"), newNode(t, "cma")
	near, far := initiator.connect(owner)
	target, other := owner.expose(), owner.expose()
	r, spare := initiator.mustImport(near, target.remote), owner.expose()
	initiator.mustImport(near, other.remote)

	// As if it were stopped just before its system call.
	shared := near.Endpoint.(interface{ Shared() *link.Shared }).Shared()
	shared.SetBusy(binary.LittleEndian.Uint64(other.Key()))
	require.NoError(t, far.Close())
	require.NoError(t, spare.Close(0))
	closed, start := make(chan error, 1), clock.Now()
	go func() { closed <- other.Close(time.Hour) }()
	owner.until("the timeout", func() bool { clock.Advance(time.Minute); return len(closed) > 0 })
	require.ErrorIs(t, <-closed, ucs.ErrTimeout)
	require.GreaterOrEqual(t, clock.Now().Sub(start), time.Hour)
	shared.SetBusy(0)
	require.NoError(t, other.Close(0))

	require.ErrorIs(t, r.put([]byte{1}), ucs.ErrPeerFailed, "nobody would wait for this put")
	require.Zero(t, target.data[0])
}

func TestNoDescriptorIsKept(t *testing.T) {
	descriptors := func() int {
		open, err := os.ReadDir("/proc/self/fd")
		require.NoError(t, err)
		return len(open)
	}
	runtime.GC()
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // a finalizer would hide a leak
	before := descriptors()
	each(t, []string{"shm", "cma"}, func(t *testing.T, name string) {
		n := newNode(t, name)
		near, _ := n.connect(n)
		target := n.expose().remote
		n.mustImport(near, target)
		connected := descriptors()
		var cancelled completion
		for range 50 {
			key, _, err := near.Endpoint.(uct.Importer).Import(target, &cancelled)
			require.NoError(t, err)
			require.NoError(t, key.Close())
			n.mustImport(near, target)
		}
		require.False(t, cancelled.done)
		require.Equal(t, connected, descriptors())
	})
	require.Equal(t, before, descriptors())
}

func TestTheDialerChoosesTheRingSize(t *testing.T) {
	small, usual := newNode(t, "shm", config.Firm("SHM_RING_SIZE", "5K")), newNode(t, "shm")
	near, far := small.connect(usual)
	require.Equal(t, []int{2040, 2040}, []int{near.MaxMessage(), far.MaxMessage()})
	near, far = usual.connect(small)
	require.Greater(t, min(near.MaxMessage(), far.MaxMessage()), 32<<10)
}

func TestCostsRankThePaths(t *testing.T) {
	self, shm, cma := newNode(t, "self").resource.Caps, newNode(t, "shm").resource.Caps, newNode(t, "cma").resource.Caps
	for _, size := range []int{0, 1 << 30} {
		require.IsIncreasing(t, []float64{shm.RMA.Seconds(size), self.RMA.Seconds(size), cma.RMA.Seconds(size)})
		require.IsIncreasing(t, []float64{self.Message.Seconds(size), shm.Message.Seconds(size), cma.Message.Seconds(size)})
	}
}
