package ucp_test

import (
	"bytes"
	"context"
	"errors"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/internal/cpu/race"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
)

func TestMessages(t *testing.T) {
	for _, c := range []struct {
		name, transport string
		mock            bool
		env             []string
	}{
		{"self", "self", false, []string{"UCX_TLS=self"}},
		{"shm", "shm", false, []string{"UCX_TLS=sm"}},
		{"shm, early rendezvous", "shm", false, []string{"UCX_TLS=posix", "UCX_RNDV_THRESH=101"}},
		{"shm, late rendezvous", "shm", false, []string{"UCX_TLS=posix", "UCX_RNDV_THRESH=512K"}},
		{"rc", "rc_verbs", true, []string{"UCX_TLS=rc_v"}},
		{"rc, two paths", "rc_verbs", true, []string{"UCX_TLS=rc_v", "UCX_IB_NUM_PATHS=2"}},
		{"rc, two rails", "rc_verbs", true, []string{"UCX_TLS=rc_v", "UCX_MAX_RMA_RAILS=2", "UCX_ZCOPY_THRESH=1"}},
		{"ud", "ud_verbs", true, []string{"UCX_TLS=ud_v"}},
		{"rc on mlx5", "rc_mlx5", true, []string{"UCX_TLS=rc_x"}},
		{"ud on mlx5", "ud_mlx5", true, []string{"UCX_TLS=ud_x"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			gtest.Messages(t, func(t *testing.T) gtest.Route {
				r, o := gtest.Route{Transport: c.transport}, options(false, c.env...)
				node := func(o ucp.Options) *gtest.Node { return gtest.NewNode(t, o) }
				if c.mock {
					node = gtest.NewFabric(t, twoAdapters()).NewNode
				}
				r.Initiator = node(o)
				if r.Target = r.Initiator; c.transport != "self" {
					r.Target = node(o)
				}
				return r
			})
		})
	}
}

func TestThresholdsOverrideTheCosts(t *testing.T) {
	fabric := gtest.NewFabric(t, ibmock.RoCEHost())
	b := fabric.NewNode(options(false))
	for _, c := range []struct {
		setting    string
		size       int
		send, put  string
		registered bool
	}{
		{"UCX_RNDV_THRESH=auto", 100, "eager", "staged", false},
		{"UCX_RNDV_THRESH=auto", 1 << 20, "rendezvous", "register+zero-copy", false},
		{"UCX_RNDV_THRESH=inf", 1 << 20, "eager", "register+zero-copy", false},
		{"UCX_RNDV_THRESH=intra:inf,inter:100", 100, "rendezvous fragments", "staged", false},
		{"UCX_ZCOPY_THRESH=100", 100, "eager", "register+zero-copy", false},
		{"UCX_ZCOPY_THRESH=100", 100, "eager zero-copy", "zero-copy", true},
		{"UCX_ZCOPY_THRESH=inf", 8193, "eager", "register+zero-copy", false},
	} {
		a := fabric.NewNode(options(false, c.setting))
		ep, buf := a.Connect(b), make([]byte, c.size)
		if c.registered {
			a.Register(buf, 0)
		}
		send, err := ep.ExplainSend(buf)
		require.NoError(t, err)
		put, err := a.Import(ep, b.Alloc(c.size, readWrite)).Explain(ucp.OpPut, buf)
		require.NoError(t, err)
		require.Equal(t, []string{c.send, c.put}, []string{send.Protocol, put.Protocol}, "%+v", c)
	}
}

func liveHeap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestAReceiverThatPostsNothingHoldsLittle(t *testing.T) {
	const window, count, size = 256 << 10, 5000, 4000
	a, b, other := newNode(t, false), newNode(t, false, "UCX_MAX_UNEXPECTED=256K"), newNode(t, false)
	ep, src := a.Connect(b), bytes.Repeat([]byte{7}, size)
	requests := make([]ucp.Request, count)
	for i := range requests {
		var err error
		requests[i], err = ep.StartSendTag(uint64(i), src)
		require.NoError(t, err)
	}
	require.Eventually(t, func() bool {
		_, found, _ := b.Worker.ProbeTag(window/256-1, ucp.ExactMask)
		return found
	}, time.Minute, time.Millisecond)
	eager := 0
	for _, req := range requests {
		if req.Ready() {
			eager++
		}
	}
	require.Equal(t, window/size, eager, "the others wait for their receives")
	_, found, _ := b.Worker.ProbeTag(window/256, ucp.ExactMask)
	require.False(t, found, "headers are bounded too")

	require.NoError(t, other.Connect(b).SendTag(t.Context(), count, src))
	buf := make([]byte, size)
	_, err := b.Worker.RecvTag(t.Context(), count, ucp.ExactMask, buf)
	require.NoError(t, err, "the flood holds up no other peer")

	for i, req := range requests {
		clear(buf)
		info, err := b.Worker.RecvTag(t.Context(), 0, 0, buf)
		require.NoError(t, errors.Join(err, req.Wait(t.Context())))
		require.Equal(t, uint64(i), info.Tag)
		require.True(t, bytes.Equal(src, buf))
	}
}

func TestManyUnexpectedTags(t *testing.T) {
	const count = 100_000
	a, b := newNode(t, false), newNode(t, false)
	ep, before := a.Connect(b), liveHeap()
	for i := range uint64(count) {
		require.NoError(t, ep.SendTag(t.Context(), i, []byte{byte(i)}))
	}
	buf := []byte{0}
	for i := uint64(count); i > 0; i-- {
		_, err := b.Worker.RecvTag(t.Context(), i-1, ucp.ExactMask, buf)
		require.NoError(t, err)
		require.Equal(t, byte(i-1), buf[0])
		if i == count {
			require.Less(t, (liveHeap()-before)/count, 640, "bytes for each message")
		}
	}
}

func TestASlowReceiverIsNotAFailure(t *testing.T) {
	a, b := newNode(t, false, "UCX_PEER_TIMEOUT=400ms"), newNode(t, false)
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	ep := a.Connect(b)
	err := ep.SendTagSync(ctx, 1, nil)
	require.ErrorIs(t, err, context.DeadlineExceeded)
	require.NotErrorIs(t, err, ucs.ErrPeerFailed)
	require.NoError(t, ep.Err())
}

func TestMessagesDoNotAllocate(t *testing.T) {
	a, b := newNode(t, false), newNode(t, false)
	ctx, ep, header := t.Context(), a.Connect(b), make([]byte, 8)
	mapped := [2][]byte{a.Alloc(1<<20, readWrite).Bytes(), b.Alloc(1<<20, readWrite).Bytes()}
	for _, buffers := range [][2][]byte{mapped, {make([]byte, 1<<20), make([]byte, 1<<20)}} {
		for _, size := range []int{8, 4096, 64 << 10, 1 << 20} {
			src, dst := buffers[0][:size], buffers[1][:size]
			check := func(err error) {
				if err != nil {
					t.Error(err)
				}
			}
			exchange := func() {
				req, err := ep.StartSendTag(1, src)
				check(err)
				_, err = b.Worker.RecvTag(ctx, 1, ucp.ExactMask, dst)
				check(err)
				check(req.Wait(ctx))
				req, err = ep.StartSendActive(1, header, src)
				check(err)
				m, err := b.Worker.RecvActive(ctx, 1, header, nil)
				check(err)
				check(m.Read(ctx, dst))
				check(req.Wait(ctx))
			}
			// The first message from a region imports it, which takes a while and allocates.
			require.Eventually(t, func() bool { return testing.AllocsPerRun(100, exchange) == 0 },
				10*time.Second, time.Millisecond, "%d bytes", size)
		}
	}
}

// The parts share their memory, but for those on either side of the 4 GiB mark.
func TestAMessageAbove4GiB(t *testing.T) {
	if race.Enabled {
		t.Skip("the race detector takes minutes to watch 4 GiB")
	}
	const part, count = 1 << 20, 4<<10 + 1
	vector := func(fill byte) [][]byte {
		parts := slices.Repeat([][]byte{make([]byte, part)}, count)
		for i, at := range []int{0, count - 2, count - 1} {
			parts[at] = bytes.Repeat([]byte{fill * byte(i+1)}, part)
		}
		return parts
	}
	a, b := newNode(t, false), newNode(t, false)
	src, dst := vector(1), vector(0)
	req, err := a.Connect(b).StartSendTagVector(1, src)
	require.NoError(t, err)
	info, err := b.Worker.RecvTagVector(t.Context(), 1, ucp.ExactMask, dst)
	require.NoError(t, errors.Join(err, req.Wait(t.Context())))
	require.Equal(t, part*count, info.Length)
	for _, at := range []int{0, 1, count - 2, count - 1} {
		require.True(t, bytes.Equal(src[at], dst[at]), "part %d", at)
	}
}

func TestOldMessagesDoNotHoldCreditBack(t *testing.T) {
	const window = 1024 // messages
	a, b := newNode(t, false), newNode(t, false, "UCX_MAX_UNEXPECTED=256K")
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	ep := a.Connect(b)
	for range window - 1 {
		require.NoError(t, ep.SendTag(ctx, 0, nil))
	}
	for range 2 * window {
		require.NoError(t, ep.SendTag(ctx, 1, nil))
		_, err := b.Worker.RecvTag(ctx, 1, ucp.ExactMask, nil)
		require.NoError(t, err)
	}
}

func TestShutdownDeliversWhatLeftAfterAFlush(t *testing.T) {
	fabric := gtest.NewFabric(t, ibmock.RoCEHost())
	a, b := fabric.NewNode(options(false, "UCX_TLS=ud")), fabric.NewNode(options(false, "UCX_TLS=ud"))
	ep, buf := a.Connect(b), make([]byte, 2000)
	req, err := ep.StartSendTagSync(1, buf)
	require.NoError(t, errors.Join(err, ep.Flush(t.Context())))
	fabric.DropIf(func(p ibmock.Packet) bool { return len(p.Payload) > len(buf) })
	defer time.AfterFunc(300*time.Millisecond, func() { fabric.DropIf(nil) }).Stop()

	future, err := b.Worker.StartRecvTag(1, ucp.ExactMask, buf)
	require.NoError(t, errors.Join(err, req.Wait(t.Context()), ep.Shutdown(t.Context())))
	_, err = future.Wait(t.Context())
	require.NoError(t, err)
}

func TestAReceiveNeverSucceedsWithBytesFromAfterTheSend(t *testing.T) {
	a := newNode(t, false)
	stall, resume := make(chan struct{}, 1), make(chan struct{})
	b := tappedNode(t, ucp.Options{}, func(id uint8, _ []byte) bool {
		if id == wire.IDRTS && len(stall) > 0 {
			<-resume // as if the process were stopped
		}
		return true
	})
	ep, src, dst := a.Connect(b), a.Alloc(1<<20, ucp.RemoteRead).Bytes(), make([]byte, 1<<20)
	for stalled := range 6 { // the first ones get the region imported
		future, err := b.Worker.StartRecvTag(1, ucp.ExactMask, dst)
		require.NoError(t, err)
		if stalled < 5 {
			require.NoError(t, ep.SendTag(t.Context(), 1, src))
			_, err = future.Wait(t.Context())
			require.NoError(t, err)
			time.Sleep(5 * time.Millisecond)
			continue
		}
		stall <- struct{}{}
		req, err := ep.StartSendTag(1, src)
		require.NoError(t, err)
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		require.ErrorIs(t, req.Wait(ended), context.Canceled)
		src[0] = 99
		close(resume)
		_, err = future.Wait(t.Context())
		require.ErrorContains(t, err, "gave the message up")
	}
	require.NoError(t, ep.Err())
}

func TestARecalledReceiveWaitsForASenderThatHasItsKey(t *testing.T) {
	a := tappedNode(t, ucp.Options{}, func(id uint8, _ []byte) bool { return id != wire.IDRTR })
	b := newNode(t, false)
	future, err := b.Worker.StartRecvTag(1, ucp.ExactMask, b.Alloc(1<<20, readWrite).Bytes())
	require.NoError(t, err)
	ep := a.Connect(b)
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	req, err := ep.StartSendTag(1, make([]byte, 1<<20))
	require.NoError(t, err)
	require.ErrorIs(t, req.Wait(ctx), context.DeadlineExceeded)

	require.NoError(t, ep.SendTag(t.Context(), 2, nil))
	_, err = b.Worker.RecvTag(t.Context(), 2, ucp.ExactMask, nil)
	require.NoError(t, err)
	require.False(t, future.Ready(), "the sender has not said that it no longer writes")
	require.NoError(t, ep.Close())
	_, err = future.Wait(t.Context())
	require.ErrorContains(t, err, "gave the message up")
}
