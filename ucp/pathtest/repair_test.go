package pathtest_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// twoHosts is a site of two hosts whose rails are isolated, and the two ends of an endpoint.
type twoHosts struct {
	*site
	nodes [2]*gtest.Node
	eps   [2]*ucp.Endpoint
	ctx   context.Context //nolint:containedctx // of the test
}

func newTwoHosts(t *testing.T, rails int, roce bool, o ucp.Options, env ...string) *twoHosts {
	var ports []port
	for i := range rails {
		ports = append(ports, port{adapter: i, roce: roce, gbps: 100, segment: i, subnet: i})
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	h := &twoHosts{site: newSite(t, ports, ports), ctx: ctx}
	for i := range h.nodes {
		h.nodes[i] = h.node(i, 0, o, append(env, "UCX_MAX_RMA_RAILS=2", "UCX_PEER_TIMEOUT=4s")...)
	}
	h.eps[0] = h.nodes[0].Connect(h.nodes[1])
	require.NoError(t, h.eps[0].SendActive(ctx, 1, nil, nil))
	m, err := h.nodes[1].Worker.RecvActive(ctx, 1, nil, nil)
	require.NoError(t, err)
	h.eps[1] = m.From
	return h
}

// region returns memory of the other side, as one side has imported it.
func (h *twoHosts) region(side, size int) (*ucp.Memory, *ucp.Remote) {
	mem := h.nodes[1-side].Alloc(size, readWrite)
	return mem, h.nodes[side].Import(h.eps[side], mem)
}

func (h *twoHosts) setPort(side, rail int, up bool) {
	set := h.nodes[side].Host.PortDown
	if up {
		set = h.nodes[side].Host.PortUp
	}
	require.NoError(h.t, set(fmt.Sprint("mlx5_", rail), 1))
}

func (h *twoHosts) awaitRails(remote *ucp.Remote, want int) {
	h.t.Helper()
	buf := make([]byte, transferSize)
	require.Eventually(h.t, func() bool {
		plan, err := remote.Explain(ucp.OpPut, buf)
		if err != nil || plan.Emulated {
			return want == 0
		}
		return len(plan.Lanes) == want
	}, 20*time.Second, 5*time.Millisecond)
}

func TestARefusalCostsOnlyItsOperation(t *testing.T) {
	t.Parallel()
	for side := range 2 {
		core, logs := observer.New(zap.InfoLevel)
		h := newTwoHosts(t, 1, true, ucp.Options{Logger: zap.New(core)}, []string{"UCX_TLS=rc_x", "UCX_TLS=rc_v"}[side])
		ep, ctx := h.eps[side], h.ctx
		mem, remote := h.region(side, 4096)
		closed, revoked := h.region(side, 4096)
		require.NoError(t, closed.Close())

		h.fabric.Pause()
		require.NoError(t, remote.PostAtomic64(ctx, 0, ucp.OpAdd, 1))
		require.NoError(t, ep.SendTag(ctx, 1, []byte("before")))
		refused, err := revoked.StartPut(0, make([]byte, 8))
		require.NoError(t, err)
		require.NoError(t, remote.PostAtomic64(ctx, 0, ucp.OpAdd, 10))
		added, err := remote.StartAtomic64(0, ucp.OpAdd, 100)
		require.NoError(t, err)
		require.NoError(t, remote.PostPut(ctx, 8, []byte{1, 1}))
		put, err := remote.StartPut(9, []byte{2, 2})
		require.NoError(t, err)
		require.NoError(t, remote.PostPut(ctx, 10, []byte{3}))
		batch, err := ep.StartPutBatch(ucp.Batch{Blocks: []ucp.Block{
			{Remote: remote, Offset: 16, Data: []byte{4, 4}}, {Remote: remote, Offset: 17, Data: []byte{5}},
		}})
		require.NoError(t, err)
		require.NoError(t, ep.SendTag(ctx, 1, []byte("after")))
		flush, err := ep.StartFlush()
		require.NoError(t, err)
		h.fabric.Resume()

		err = refused.Wait(ctx)
		require.ErrorIs(t, err, ucs.ErrRevoked)
		require.NotErrorIs(t, err, ucs.ErrPeerFailed)
		require.NoError(t, flush.Wait(ctx))
		require.Equal(t, []byte{111, 0, 0, 0, 0, 0, 0, 0, 1, 2, 3, 0, 0, 0, 0, 0, 4, 5}, mem.Bytes()[:18])
		old, err := added.Wait(ctx)
		require.NoError(t, err)
		require.EqualValues(t, 11, old)
		require.NoError(t, put.Wait(ctx))
		require.NoError(t, batch.Wait(ctx))
		for _, want := range []string{"before", "after"} {
			got := make([]byte, 10)
			info, err := h.nodes[1-side].Worker.RecvTag(ctx, 1, ucp.ExactMask, got)
			require.NoError(t, err)
			require.Equal(t, want, string(got[:info.Length]))
		}

		require.ErrorIs(t, revoked.Get(ctx, 0, []byte{1}), ucs.ErrRevoked)
		err = remote.Put(ctx, 4096, []byte{1})
		require.ErrorIs(t, err, ucs.ErrAccess)
		require.NotErrorIs(t, err, ucs.ErrRevoked)
		require.EqualValues(t, 1, ep.Stats().Repairs, "a region is refused only once")
		require.Zero(t, h.nodes[side].Worker.Stats().FailedEndpoints)
		require.Eventually(t, func() bool { return logs.FilterMessageSnippet("new lanes").Len() == 2 }, time.Minute, time.Millisecond)
	}
}

func TestARefusedPostIsReportedByTheFlush(t *testing.T) {
	t.Parallel()
	h := newTwoHosts(t, 1, false, ucp.Options{})
	mem, remote := h.region(0, 8)
	closed, revoked := h.region(0, 8)
	require.NoError(t, closed.Close())
	h.fabric.Pause()
	require.NoError(t, revoked.PostPut(h.ctx, 0, []byte{1}))
	require.NoError(t, remote.PostPut(h.ctx, 0, []byte{7}))
	require.NoError(t, remote.Close())
	h.fabric.Resume()
	require.ErrorIs(t, h.eps[0].Flush(h.ctx), ucs.ErrRevoked)
	require.NoError(t, h.eps[0].Flush(h.ctx))
	require.EqualValues(t, 7, mem.Bytes()[0])
}

func TestLostPostsGoBackToTheirOwnRegions(t *testing.T) {
	t.Parallel()
	for _, env := range []string{"UCX_TLS=rc_x", "UCX_TLS=rc_v"} {
		h := newTwoHosts(t, 1, false, ucp.Options{}, env)
		memA, a := h.region(0, 64)
		memB, b := h.region(0, 64)
		closed, revoked := h.region(0, 8)
		require.NoError(t, closed.Close())
		h.fabric.Pause()
		require.NoError(t, revoked.PostPut(h.ctx, 0, []byte{1}))
		var blocks []ucp.Block
		for i := range uint64(16) { // more runs than a log keeps without asking
			remote := []*ucp.Remote{a, b}[i%2]
			require.NoError(t, remote.PostPut(h.ctx, i/2, []byte{byte(i)}))
			blocks = append(blocks, ucp.Block{Remote: remote, Offset: 8 + i/2, Data: []byte{byte(i)}})
		}
		require.NoError(t, a.PostAtomic64(h.ctx, 16, ucp.OpAdd, 9))
		require.NoError(t, b.PostPut(h.ctx, 16, []byte{8}))
		batch, err := h.eps[0].StartPutBatch(ucp.Batch{Blocks: blocks})
		require.NoError(t, err)
		h.fabric.Resume()

		require.ErrorIs(t, h.eps[0].Flush(h.ctx), ucs.ErrRevoked)
		require.NoError(t, batch.Wait(h.ctx))
		require.Equal(t, []byte{0, 2, 4, 6, 8, 10, 12, 14, 0, 2, 4, 6, 8, 10, 12, 14, 9}, memA.Bytes()[:17], env)
		require.Equal(t, []byte{1, 3, 5, 7, 9, 11, 13, 15, 1, 3, 5, 7, 9, 11, 13, 15, 8}, memB.Bytes()[:17], env)
	}
}

func TestAnAtomicWhoseAnswerIsLostIsNotRepeated(t *testing.T) {
	t.Parallel()
	h := newTwoHosts(t, 1, false, ucp.Options{})
	mem, remote := h.region(0, 8)
	var deaf atomic.Bool
	h.fabric.DropIf(func(p ibmock.Packet) bool {
		if p.Type == verbs.UD { // the repair has begun
			deaf.Store(false)
		}
		return p.Reply && deaf.Load()
	})
	require.NoError(t, h.eps[0].Flush(h.ctx))
	h.fabric.Drain()
	deaf.Store(true)
	_, err := remote.FetchAdd64(h.ctx, 0, 1)
	require.ErrorIs(t, err, ucs.ErrOutcomeUnknown)
	require.NotErrorIs(t, err, ucs.ErrPeerFailed)
	old, err := remote.FetchAdd64(h.ctx, 0, 1)
	require.NoError(t, err)
	require.EqualValues(t, 1, old)
	require.EqualValues(t, 2, binary.LittleEndian.Uint64(mem.Bytes()))
}

func TestARailIsLeftAndTakenUpAgain(t *testing.T) {
	t.Parallel()
	for name, set := range map[string]func(h *twoHosts, up bool){
		"our port":        func(h *twoHosts, up bool) { h.setPort(0, 0, up) },
		"the peer's port": func(h *twoHosts, up bool) { h.setPort(1, 1, up) },
		"a switch": func(h *twoHosts, up bool) {
			h.cut.Store(map[bool]uint64{false: 1}[up])
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := newTwoHosts(t, 2, name == "our port", ucp.Options{})
			mem, remote := h.region(0, transferSize)
			h.awaitRails(remote, 2)
			data := bytes.Repeat([]byte("0123456789abcde\n"), transferSize/16)
			h.fabric.Pause()
			put, err := remote.StartPut(0, data)
			require.NoError(t, err)
			set(h, false)
			h.fabric.Resume()
			require.NoError(t, put.Wait(h.ctx))
			require.NoError(t, h.eps[0].Flush(h.ctx))
			require.True(t, bytes.Equal(data, mem.Bytes()))
			h.awaitRails(remote, 1)

			set(h, true)
			h.awaitRails(remote, 2)
			require.Len(t, h.put(h.nodes[0], h.eps[0], h.nodes[1]), 2)
			require.EqualValues(t, 2, h.eps[0].Stats().Repairs)
		})
	}
}

func TestMessagesThatUDHasLostAreSentAgain(t *testing.T) {
	t.Parallel()
	h := newTwoHosts(t, 1, true, ucp.Options{}, "UCX_TLS=ud,tcp")
	const count = 6
	for i := range uint64(count) {
		if i == count/2 {
			require.NoError(t, h.eps[0].Flush(h.ctx))
			h.cut.Store(1)
		}
		require.NoError(t, h.eps[0].SendTag(h.ctx, 5, numbered(i, sizeOf(i))))
	}
	require.NoError(t, h.eps[0].SendTag(h.ctx, 4, nil))
	require.NoError(t, h.eps[0].Flush(h.ctx))
	require.EqualValues(t, count, h.receiveAll(1))
	require.EqualValues(t, 1, h.eps[0].Stats().Repairs)
}

func TestWithOnlyTCPLeftRMAFollowsTheEmulationRule(t *testing.T) {
	t.Parallel()
	for _, emulation := range []bool{false, true} {
		t.Run(fmt.Sprint(emulation), func(t *testing.T) {
			t.Parallel()
			h := newTwoHosts(t, 1, false, ucp.Options{AllowEmulation: emulation})
			mem, remote := h.region(0, transferSize)
			h.setPort(1, 0, false)
			require.NoError(t, h.eps[0].SendTag(h.ctx, 9, []byte("first")))
			for range 2 { // the first is under way when the rail is given up
				if err := remote.Put(h.ctx, 0, []byte{5}); emulation {
					require.NoError(t, err)
				} else {
					require.ErrorIs(t, err, ucs.ErrNoZeroCopy)
				}
			}
			require.Equal(t, emulation, mem.Bytes()[0] == 5)
			info, err := h.nodes[1].Worker.RecvTag(h.ctx, 9, ucp.ExactMask, make([]byte, 5))
			require.NoError(t, err)
			require.Equal(t, 5, info.Length)
			require.Empty(t, h.message(h.eps[0], h.nodes[1]))

			h.setPort(1, 0, true)
			h.awaitRails(remote, 1)
			require.Len(t, h.message(h.eps[0], h.nodes[1]), 1)
		})
	}
}

func TestAnEndpointEndsWhenNoPathIsLeft(t *testing.T) {
	t.Parallel()
	h := newTwoHosts(t, 2, true, ucp.Options{}, "UCX_TLS=rc")
	_, remote := h.region(0, 8)
	h.nodes[1].Host.Kill()
	_, err := remote.FetchAdd64(h.ctx, 0, 1)
	require.ErrorIs(t, err, ucs.ErrPeerFailed)
	<-h.eps[0].Done()
	require.EqualValues(t, 1, h.nodes[0].Worker.Stats().FailedEndpoints)
}
