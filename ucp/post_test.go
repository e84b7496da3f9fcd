package ucp_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/internal/cpu/race"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

func onEachPostRoute(t *testing.T, test func(t *testing.T, a, b *gtest.Node)) {
	t.Helper()
	for _, tls := range []string{"posix", "cma,tcp", "tcp", "rc_v", "rc_x", "ud_v"} {
		t.Run(tls, func(t *testing.T) {
			a, b := pairOn(t, tls, ibmock.Faults{})
			test(t, a, b)
		})
	}
}

func TestAFlushCompletesWhatWasPosted(t *testing.T) {
	onEachPostRoute(t, func(t *testing.T, a, b *gtest.Node) {
		const rounds, slot = 3000, 320 // more than any queue holds
		ctx, ep, mem := t.Context(), a.Connect(b), b.Alloc(rounds*slot+ucp.MaxPost+16, readWrite)
		r, want, buf := a.Import(ep, mem), make([]byte, len(mem.Bytes())), make([]byte, ucp.MaxPost)
		post := func(offset, size int) {
			rand.Read(buf[:size]) // which also overwrites what the last post was given
			copy(want[offset:], buf[:size])
			require.NoError(t, r.PostPut(ctx, uint64(offset), buf[:size]))
		}
		for i := range rounds {
			post(16+i*slot, i%slot)
			require.NoError(t, r.PostAtomic64(ctx, 0, ucp.OpAdd, 3))
		}
		post(16+rounds*slot, ucp.MaxPost)
		require.NoError(t, r.PostAtomic32(ctx, 8, ucp.OpOr, 5))
		require.NoError(t, ep.Flush(ctx))

		binary.NativeEndian.PutUint64(want, 3*rounds)
		binary.NativeEndian.PutUint32(want[8:], 5)
		require.True(t, bytes.Equal(want, mem.Bytes()))
	})
}

func TestAPostThatNobodyFlushesStillArrives(t *testing.T) {
	onEachPostRoute(t, func(t *testing.T, a, b *gtest.Node) {
		mem := b.Alloc(8, readWrite)
		r, reader := a.Import(a.Connect(b), mem), b.Import(b.Connect(b), mem)
		for range 3 {
			require.NoError(t, r.PostAtomic64(t.Context(), 0, ucp.OpAdd, 1))
		}
		require.Eventually(t, func() bool {
			sum, err := reader.FetchAdd64(t.Context(), 0, 0)
			return err == nil && sum == 3
		}, 10*time.Second, time.Millisecond)
	})
}

func TestAFenceOrdersPosts(t *testing.T) {
	onEachPostRoute(t, func(t *testing.T, a, b *gtest.Node) {
		ctx, ep := t.Context(), a.Connect(b)
		r, got := a.Import(ep, b.Alloc(8, readWrite)), make([]byte, 1)
		for i := range byte(100) {
			require.NoError(t, r.PostPut(ctx, 0, []byte{^i}))
			ep.Fence()
			require.NoError(t, r.PostPut(ctx, 0, []byte{i}))
			ep.Fence()
			require.NoError(t, r.Get(ctx, 0, got))
			require.Equal(t, i, got[0])
		}
	})
}

func TestAPostIsCheckedAtOnce(t *testing.T) {
	onEachPostRoute(t, func(t *testing.T, a, b *gtest.Node) {
		ctx, ep := t.Context(), a.Connect(b)
		r, readOnly := a.Import(ep, b.Alloc(2*ucp.MaxPost, readWrite)), a.Import(ep, b.Alloc(8, ucp.RemoteRead))
		unreadable, err := unix.Mmap(-1, 0, 8, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
		require.NoError(t, err)
		defer func() { require.NoError(t, unix.Munmap(unreadable)) }()

		require.ErrorIs(t, r.PostPut(ctx, 0, make([]byte, ucp.MaxPost+1)), ucs.ErrLimit)
		require.ErrorIs(t, r.PostPut(ctx, r.Len()-1, make([]byte, 2)), ucs.ErrAccess)
		require.ErrorIs(t, r.PostPut(ctx, 0, unreadable), ucs.ErrAccess)
		require.ErrorIs(t, readOnly.PostPut(ctx, 0, make([]byte, 8)), ucs.ErrAccess)
		require.ErrorIs(t, readOnly.PostAtomic64(ctx, 0, ucp.OpAdd, 1), ucs.ErrAccess)
		require.ErrorIs(t, r.PostAtomic64(ctx, 4, ucp.OpAdd, 1), ucs.ErrInvalid)
		require.ErrorIs(t, r.PostAtomic64(ctx, 0, ucp.OpCompareSwap, 1), ucs.ErrInvalid)
		require.NoError(t, errors.Join(r.PostPut(ctx, 0, []byte{1}), ep.Flush(ctx), r.Close()))
		require.ErrorIs(t, r.PostPut(ctx, 0, []byte{1}), ucs.ErrClosed)
	})
}

func TestTheErrorOfAPostIsReportedLater(t *testing.T) {
	for name, report := range map[string]func(context.Context, *gtest.Node, *ucp.Endpoint) error{
		"Flush":        func(ctx context.Context, _ *gtest.Node, ep *ucp.Endpoint) error { return ep.Flush(ctx) },
		"Worker.Flush": func(ctx context.Context, n *gtest.Node, _ *ucp.Endpoint) error { return n.Worker.Flush(ctx) },
		"Shutdown":     func(ctx context.Context, _ *gtest.Node, ep *ucp.Endpoint) error { return ep.Shutdown(ctx) },
	} {
		t.Run(name, func(t *testing.T) {
			onEachPostRoute(t, func(t *testing.T, a, b *gtest.Node) {
				ep, mem := a.Connect(b), b.Alloc(8, readWrite)
				r := a.Import(ep, mem)
				require.NoError(t, mem.Close())
				require.NoError(t, r.PostPut(t.Context(), 0, []byte{1}))
				time.Sleep(5 * time.Millisecond) // the error may come before the call that reports it
				require.ErrorIs(t, report(t.Context(), a, ep), ucs.ErrAccess)
				if name == "Worker.Flush" {
					require.NoError(t, a.Worker.Flush(t.Context()), "it is reported once")
				}
			})
		})
	}
}

func TestEveryFlushThatCoversAFailedPostReportsIt(t *testing.T) {
	a, b := pairOn(t, "tcp", ibmock.Faults{})
	ep, good, closed := a.Connect(b), b.Alloc(8, readWrite), b.Alloc(8, readWrite)
	toGood, toClosed := a.Import(ep, good), a.Import(ep, closed)
	require.NoError(t, closed.Close())
	startFlush := func() ucp.Request {
		flush, err := ep.StartFlush()
		require.NoError(t, err)
		return flush
	}
	for range 100 {
		require.NoError(t, toGood.PostPut(t.Context(), 0, []byte{1}))
		before := startFlush()
		require.NoError(t, toClosed.PostPut(t.Context(), 0, []byte{1}))
		first := startFlush()
		second := startFlush()
		overlapped := !first.Ready()
		require.NoError(t, before.Wait(t.Context()))
		require.ErrorIs(t, first.Wait(t.Context()), ucs.ErrAccess)
		if err := second.Wait(t.Context()); overlapped {
			require.ErrorIs(t, err, ucs.ErrAccess)
			return
		}
	}
	t.Fatal("no two flushes overlapped")
}

func TestAWorkersFlushCoversAllItsEndpoints(t *testing.T) {
	a, b := pairOn(t, "rc_x", ibmock.Faults{Delay: time.Millisecond})
	mem := b.Alloc(8, readWrite)
	var remotes []*ucp.Remote
	for range 8 {
		remotes = append(remotes, a.Import(a.Connect(b), mem))
	}
	for i, r := range remotes {
		require.NoError(t, r.PostPut(t.Context(), uint64(i), []byte{'a' + byte(i)}))
	}
	flush, err := a.Worker.StartFlush()
	require.NoError(t, err)
	require.NoError(t, flush.Wait(t.Context()))
	require.Equal(t, "abcdefgh", string(mem.Bytes()))
	require.NoError(t, a.Worker.Close())
	require.ErrorIs(t, a.Worker.Flush(t.Context()), ucs.ErrClosed)
}

func TestPostsDoNotAllocate(t *testing.T) {
	for _, tls := range []string{"posix", "tcp"} {
		a, b := pairOn(t, tls, ibmock.Faults{})
		ctx, ep, buf := t.Context(), a.Connect(b), make([]byte, 8)
		r := a.Import(ep, b.Alloc(16, readWrite))
		allocations := testing.AllocsPerRun(200, func() {
			if err := errors.Join(r.PostPut(ctx, 8, buf), r.PostAtomic64(ctx, 0, ucp.OpAdd, 1), ep.Flush(ctx)); err != nil {
				t.Error(err)
			}
		})
		if tls != "tcp" || !race.Enabled { // which makes tcp's sync.Pool drop buffers
			require.Zero(t, allocations, tls)
		}
	}
}
