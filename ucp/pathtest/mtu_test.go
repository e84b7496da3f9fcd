package pathtest_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

// In these tests a switch has an MTU of 1024, and the ports have 4096.

func TestConnectLeavesOutARailThatDropsLongPackets(t *testing.T) {
	t.Parallel()
	for _, timeout := range []string{"2ms", "inf"} { // with which the lane fails, or stays silent
		for dead := range 2 {
			t.Run(fmt.Sprint(timeout, " without ", dead), func(t *testing.T) {
				t.Parallel()
				ports := []port{{roce: true, gbps: 100}, {adapter: 1, roce: true, gbps: 100, segment: 1, subnet: 1}}
				s := newSite(t, ports, ports)
				s.cutLong.Store(1 << dead)
				env := []string{"UCX_TLS=rc", "UCX_RC_TIMEOUT=" + timeout, "UCX_MAX_RMA_RAILS=2"}
				a, b := s.node(0, 0, ucp.Options{}, env...), s.node(1, 0, ucp.Options{}, env...)
				require.Equal(t, [][2]place{{{0, 1 - dead}, {1, 1 - dead}}}, s.put(a, a.Connect(b), b))
			})
		}
	}
}

func TestTheOnlyRailDropsLongPackets(t *testing.T) {
	t.Parallel()
	nodes := func(t *testing.T, env ...string) (s *site, a, b *gtest.Node) {
		t.Parallel()
		ports := []port{{roce: true, gbps: 100}}
		s = newSite(t, ports, ports)
		s.cutLong.Store(1)
		return s, s.node(0, 0, ucp.Options{}, env...), s.node(1, 0, ucp.Options{}, env...)
	}
	t.Run("messages take tcp", func(t *testing.T) {
		_, a, b := nodes(t)
		ep, data := a.Connect(b), make([]byte, 3000)
		require.NoError(t, ep.SendTag(t.Context(), 1, data))
		_, err := b.Worker.RecvTag(t.Context(), 1, ucp.ExactMask, data)
		require.NoError(t, err)
		require.Zero(t, ep.Stats().Repairs)
		err = a.Import(ep, b.Alloc(8, readWrite)).Put(t.Context(), 0, []byte{1})
		require.ErrorIs(t, err, ucs.ErrNoZeroCopy)
		require.ErrorContains(t, err, "UCX_IB_PATH_MTU")
	})
	for _, timeout := range []string{"2ms", "inf"} {
		t.Run("Connect names the cure after "+timeout, func(t *testing.T) {
			_, a, b := nodes(t, "UCX_TLS=rc", "UCX_PEER_TIMEOUT=1s", "UCX_RC_TIMEOUT="+timeout)
			_, err := a.Worker.Connect(t.Context(), b.Worker.Address())
			require.ErrorContains(t, err, "UCX_IB_PATH_MTU")
		})
	}
	t.Run("the cure works", func(t *testing.T) {
		s, a, b := nodes(t, "UCX_IB_PATH_MTU=1024")
		require.Len(t, s.put(a, a.Connect(b), b), 1)
	})
}

func TestAnEndpointOutlivesARailThatBeginsToDropLongPackets(t *testing.T) {
	t.Parallel()
	h := newTwoHosts(t, 2, true, ucp.Options{})
	mem, remote := h.region(0, transferSize)
	h.cutLong.Store(1)
	data := numbered(1, transferSize-8)
	require.NoError(t, remote.Put(h.ctx, 0, data))
	require.NoError(t, h.eps[0].Flush(h.ctx))
	require.Equal(t, data, mem.Bytes())
	h.awaitRails(remote, 1)
	h.cutLong.Store(0)
	h.awaitRails(remote, 2)
}
