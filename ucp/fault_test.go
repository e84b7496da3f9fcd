package ucp_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

var faultSizes = []int{8, 3000, 40 << 10, 1 << 20}

// onEachTransport runs test on two nodes that have only that transport.
func onEachTransport(t *testing.T, test func(t *testing.T, a, b *gtest.Node), env ...string) {
	for _, tls := range []string{"posix", "sm", "cma,tcp", "tcp", "rc_v", "ud_v", "rc_x"} {
		t.Run(tls, func(t *testing.T) {
			a, b := pairOn(t, tls, ibmock.Faults{}, env...)
			test(t, a, b)
		})
	}
}

func soon(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

// mapFile returns size bytes of a file, and a function that takes the second half away.
func mapFile(t *testing.T, size, protection int) (data []byte, truncate func()) {
	const skip = 1 << 20 // so that the second half starts a page
	file, err := os.Create(filepath.Join(t.TempDir(), "data"))
	require.NoError(t, err)
	require.NoError(t, file.Truncate(int64(skip+size)))
	all, err := unix.Mmap(int(file.Fd()), 0, skip+size, protection, unix.MAP_SHARED)
	require.NoError(t, err)
	t.Cleanup(func() {
		require.NoError(t, unix.Munmap(all))
		require.NoError(t, file.Close())
	})
	return all[skip-size/2:][:size], func() { require.NoError(t, file.Truncate(skip)) }
}

func truncatedFile(t *testing.T, size int) []byte {
	data, truncate := mapFile(t, size, unix.PROT_READ|unix.PROT_WRITE)
	truncate()
	return data
}

func readOnlyFile(t *testing.T, size int) []byte {
	data, _ := mapFile(t, size, unix.PROT_READ)
	return data
}

func requireUsable(t *testing.T, ep *ucp.Endpoint, peer *gtest.Node) {
	t.Helper()
	got := make([]byte, 2)
	require.NoError(t, ep.SendTag(soon(t), 77, []byte("ok")))
	_, err := peer.Worker.RecvTag(soon(t), 77, ucp.ExactMask, got)
	require.NoError(t, err)
	require.Equal(t, "ok", string(got))
}

func TestABadSendBufferFailsThatSend(t *testing.T) {
	onEachTransport(t, func(t *testing.T, a, b *gtest.Node) {
		ep, ctx := a.Connect(b), soon(t)
		for i, size := range faultSizes {
			bad, tag := truncatedFile(t, size), uint64(i)
			for _, send := range []func() error{
				func() error { return ep.SendTag(ctx, tag, bad) },
				func() error { return ep.SendTagSync(ctx, tag, bad) },
				func() error { return ep.SendTagVector(ctx, tag, [][]byte{{1}, bad}) },
			} {
				receive, err := b.Worker.StartRecvTag(tag, ucp.ExactMask, make([]byte, size+1))
				require.NoError(t, err)
				require.ErrorIs(t, send(), ucs.ErrAccess, "%d bytes", size)
				requireUsable(t, ep, b)
				_, err = receive.Wait(ended())
				require.Error(t, err)
			}
		}
		require.ErrorIs(t, ep.SendActive(ctx, 1, truncatedFile(t, 8), nil), ucs.ErrAccess)
		_, err := ep.Stream().Write(truncatedFile(t, 8))
		require.ErrorIs(t, err, ucs.ErrAccess)
		requireUsable(t, ep, b)
	})
}

func ended() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

func TestABadReceiveBufferFailsThatReceive(t *testing.T) {
	onEachTransport(t, func(t *testing.T, a, b *gtest.Node) {
		ep, ctx := a.Connect(b), soon(t)
		for _, size := range faultSizes {
			src := a.Alloc(size, ucp.RemoteRead).Bytes()
			for _, bad := range [][]byte{truncatedFile(t, size), readOnlyFile(t, size)} {
				posted, err := b.Worker.StartRecvTag(1, ucp.ExactMask, bad)
				require.NoError(t, err)
				require.NoError(t, ep.SendTag(ctx, 1, src))
				_, err = posted.Wait(ctx)
				require.ErrorIs(t, err, ucs.ErrAccess, "%d bytes, expected", size)

				send, err := ep.StartSendTag(1, src)
				require.NoError(t, err)
				_, err = b.Worker.RecvTag(ctx, 1, ucp.ExactMask, bad)
				require.ErrorIs(t, err, ucs.ErrAccess, "%d bytes, unexpected", size)
				require.NoError(t, send.Wait(ctx))

				send, err = ep.StartSendActive(1, nil, src)
				require.NoError(t, err)
				m, err := b.Worker.RecvActive(ctx, 1, nil, nil)
				require.NoError(t, err)
				require.ErrorIs(t, m.Read(ctx, bad), ucs.ErrAccess, "%d bytes, claimed", size)
				require.NoError(t, m.Close())
				require.NoError(t, send.Wait(ctx))
			}
		}

		require.NoError(t, ep.SendActive(ctx, 1, []byte("header"), nil))
		m, err := b.Worker.RecvActive(ctx, 1, nil, nil)
		require.NoError(t, err)
		require.NoError(t, ep.SendActive(ctx, 1, []byte("header"), []byte("payload")))
		_, err = b.Worker.RecvActive(ctx, 1, readOnlyFile(t, 8), nil)
		require.ErrorIs(t, err, ucs.ErrAccess)

		_, err = ep.Stream().Write([]byte("kept"))
		require.NoError(t, err)
		_, err = m.From.Stream().Read(readOnlyFile(t, 8))
		require.ErrorIs(t, err, ucs.ErrAccess)
		buf := make([]byte, 8)
		n, err := m.From.Stream().Read(buf)
		require.NoError(t, err)
		require.Equal(t, "kept", string(buf[:n]))
	})
}

func TestABadLocalBufferFailsThatPutOrGet(t *testing.T) {
	onEachTransport(t, func(t *testing.T, a, b *gtest.Node) {
		ep, ctx := a.Connect(b), soon(t)
		remote := a.Import(ep, b.Alloc(1<<20, readWrite))
		for _, size := range faultSizes {
			require.ErrorIs(t, remote.Put(ctx, 0, truncatedFile(t, size)), ucs.ErrAccess, "%d bytes", size)
			require.ErrorIs(t, remote.Get(ctx, 0, truncatedFile(t, size)), ucs.ErrAccess, "%d bytes", size)
			require.ErrorIs(t, remote.Get(ctx, 0, readOnlyFile(t, size)), ucs.ErrAccess, "%d bytes", size)
		}
		requireUsable(t, ep, b)
	})
}

// An adapter pins its pages, so only the CPU's paths can meet such a target.
func TestABadTargetFailsTheInitiator(t *testing.T) {
	for _, tls := range []string{"posix", "sm", "tcp"} {
		for _, size := range faultSizes[1:] {
			t.Run(fmt.Sprint(tls, size), func(t *testing.T) {
				shrinking, truncate := mapFile(t, size, unix.PROT_READ|unix.PROT_WRITE)
				readOnly := readOnlyFile(t, size)
				a, b := pairOn(t, tls, ibmock.Faults{})
				ep, ctx, buf := a.Connect(b), soon(t), bytes.Repeat([]byte{1}, size)
				gone := a.Import(ep, b.Register(shrinking, readWrite))
				truncate()
				require.ErrorContains(t, gone.Get(ctx, 0, buf), "past the end of its file")
				for _, remote := range []*ucp.Remote{gone, a.Import(ep, b.Register(readOnly, readWrite))} {
					err := remote.Put(ctx, 0, buf)
					require.ErrorIs(t, err, ucs.ErrAccess)
					require.ErrorContains(t, err, "read-only")
					_, err = remote.Atomic32(ctx, uint64(size/2), ucp.OpAdd, 1)
					require.ErrorIs(t, err, ucs.ErrAccess)
				}
				requireUsable(t, ep, b)
			})
		}
	}
}
