package gtest_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

// visit is an endpoint to an owner in another process, with both its regions.
type visit struct {
	*owner
	node        *gtest.Node
	ep          *ucp.Endpoint
	alloc, heap *ucp.Remote
}

func visitOwner(t *testing.T, o ucp.Options, ownerEnv ...string) *visit {
	// Where Yama is on, a parent may reach its child by cma.
	v := &visit{owner: startOwner(t, ownerEnv...), node: gtest.NewNode(t, o)}
	var err error
	v.ep, err = v.node.Worker.Connect(t.Context(), v.Address)
	require.NoError(t, err)
	v.alloc, err = v.ep.Import(t.Context(), v.Alloc)
	require.NoError(t, err)
	v.heap, err = v.ep.Import(t.Context(), v.Heap)
	require.NoError(t, err)
	return v
}

// roundTrip puts new bytes over all of a region, and gets them back.
func roundTrip(t *testing.T, r *ucp.Remote) []byte {
	src, dst := make([]byte, regionSize), make([]byte, regionSize)
	rand.Read(src)
	require.NoError(t, r.Put(t.Context(), 0, src))
	require.NoError(t, r.Get(t.Context(), 0, dst))
	require.True(t, bytes.Equal(src, dst))
	return src[:dumpSize]
}

func (v *visit) checkOneSided(t *testing.T) {
	v.Stop()
	alloc, heap := roundTrip(t, v.alloc), roundTrip(t, v.heap)
	for want := range uint64(2) {
		require.NoError(t, v.alloc.Put(t.Context(), dumpSize, []byte{byte(want), 7: 0}))
		old, err := v.alloc.FetchAdd64(t.Context(), dumpSize, 5)
		require.NoError(t, err)
		require.Equal(t, want, old)
	}
	require.NoError(t, v.ep.Flush(t.Context()))
	require.Zero(t, v.node.Worker.Stats().Emulated.Ops)
	v.Signal(syscall.SIGCONT)
	require.Equal(t, exports{Alloc: alloc, Heap: heap}, v.Ask("dump"))
}

func TestAStoppedOwnerServesNativeRMA(t *testing.T) {
	v := visitOwner(t, ucp.Options{}, "UCX_TLS=sm")
	v.checkOneSided(t)
	require.Zero(t, v.node.Worker.Stats().Staged.Bytes)
}

func TestAStoppedOwnerFailsOnlyWhatNeedsIt(t *testing.T) {
	clock := gtest.NewClock()
	v := visitOwner(t, ucp.Options{AllowEmulation: true, Clock: clock}, "UCX_TLS=posix")
	v.Stop()

	dst := bytes.Repeat([]byte{9}, 1000)
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	require.ErrorIs(t, v.heap.Get(ctx, 0, dst), context.DeadlineExceeded)

	put, err := v.heap.StartPut(0, make([]byte, regionSize))
	require.NoError(t, err)
	imported, err := v.ep.StartImport(v.Alloc)
	require.NoError(t, err)
	flush, err := v.ep.StartFlush()
	require.NoError(t, err)
	roundTrip(t, v.alloc)
	clock.Advance(12 * time.Second)
	_, err = imported.Wait(t.Context())
	for _, err := range []error{err, put.Wait(t.Context()), flush.Wait(t.Context())} {
		require.ErrorIs(t, err, ucs.ErrPeerFailed)
		require.ErrorIs(t, err, ucs.ErrTimeout)
	}
	roundTrip(t, v.alloc)

	v.Signal(syscall.SIGCONT)
	require.NoError(t, v.ep.Flush(t.Context()))
	roundTrip(t, v.heap)
	require.Equal(t, bytes.Repeat([]byte{9}, 1000), dst, "a late reply reached a buffer that was given up")
}

func (v *visit) checkRevoked(t *testing.T, r *ucp.Remote) {
	roundTrip(t, r)
	before := v.Ask("close")
	require.ErrorIs(t, r.Put(t.Context(), 0, bytes.Repeat([]byte{1}, 100)), ucs.ErrAccess)
	require.Equal(t, before, v.Ask("dump"))
}

func TestAClosedRegionOfAnotherProcess(t *testing.T) {
	for _, tls := range []string{"UCX_TLS=sm", "UCX_TLS=posix"} {
		v := visitOwner(t, ucp.Options{AllowEmulation: true}, tls)
		v.checkRevoked(t, v.heap)
		require.ErrorIs(t, v.alloc.Put(t.Context(), 0, []byte{1}), ucs.ErrAccess)
		require.NoError(t, v.ep.Err())
	}
}

// The clock stands still here, so no timeout plays a part.
func TestAKilledOwner(t *testing.T) {
	for _, tls := range []string{"UCX_TLS=sm", "UCX_TLS=posix"} {
		v := visitOwner(t, ucp.Options{AllowEmulation: true, Clock: gtest.NewClock()}, tls)
		v.Stop()
		pending, err := v.heap.StartAtomic64(0, ucp.OpAdd, 1)
		require.NoError(t, err)
		ended := make(chan error, 2)
		for _, r := range []*ucp.Remote{v.alloc, v.heap} {
			go func() {
				var err error
				for buf := make([]byte, 4096); err == nil; {
					err = r.Put(t.Context(), 0, buf)
				}
				ended <- err
			}()
		}
		v.Signal(syscall.SIGKILL)
		select {
		case <-v.ep.Done():
		case <-time.After(time.Second):
			t.Fatal("the promise is to notice within a second")
		}
		_, err = pending.Wait(t.Context())
		for _, err := range []error{err, <-ended, <-ended, v.ep.Err(), v.alloc.Get(t.Context(), 0, []byte{0})} {
			require.ErrorIs(t, err, ucs.ErrPeerFailed)
			require.NotErrorIs(t, err, ucs.ErrAccess)
		}
	}
}

func TestWhatWaitsBehindAnAbandonedOperation(t *testing.T) {
	clock := gtest.NewClock()
	v := visitOwner(t, ucp.Options{AllowEmulation: true, Clock: clock}, "UCX_TLS=posix")
	v.Stop()
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	giveUp := func(req ucp.Request, err error) {
		require.NoError(t, err)
		require.ErrorIs(t, req.Wait(ended), context.Canceled)
	}
	giveUp(v.heap.StartPut(0, []byte{1}))
	v.ep.Fence()
	giveUp(v.alloc.StartPut(0, []byte{2}))
	clock.Advance(time.Hour)

	for _, start := range []func() (ucp.Request, error){
		v.ep.StartFlush,
		func() (ucp.Request, error) { return v.alloc.StartPut(0, []byte{3}) },
	} {
		req, err := start()
		require.NoError(t, err)
		require.False(t, req.Ready(), "the first put may still land")
		clock.Advance(12 * time.Second)
		require.ErrorIs(t, req.Wait(t.Context()), ucs.ErrTimeout)
	}
}
