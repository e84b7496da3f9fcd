package pathtest_test

import (
	"bytes"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

func TestConnectLeavesOutARailThatDropsRC(t *testing.T) {
	t.Parallel()
	for rails, timeout := range map[int]string{1: "1s", 2: "inf"} { // with which the lane fails, or stays silent
		for dead := range 2 {
			t.Run(fmt.Sprint(rails, " rails without ", dead), func(t *testing.T) {
				t.Parallel()
				ports := []port{{gbps: 100}, {adapter: 1, gbps: 100, segment: 1}}
				s := newSite(t, ports, ports)
				s.cutRC.Store(1 << dead)
				env := []string{"UCX_TLS=rc", "UCX_RC_TIMEOUT=" + timeout, fmt.Sprint("UCX_MAX_RMA_RAILS=", rails)}
				a, b := s.node(0, 0, ucp.Options{}, env...), s.node(1, 0, ucp.Options{}, env...)
				listener, err := b.Worker.Listen("127.0.0.1:0")
				require.NoError(t, err)
				ep, err := a.Worker.Dial(t.Context(), listener.Addr().String())
				require.NoError(t, err)
				_, err = listener.Accept(t.Context())
				require.NoError(t, err)
				require.Equal(t, [][2]place{{{0, 1 - dead}, {1, 1 - dead}}}, s.put(a, ep, b))
				require.Zero(t, ep.Stats().Repairs)
				require.Zero(t, b.Worker.Stats().FailedEndpoints)
			})
		}
	}
}

func TestConnectGoesWithoutRCWhereAllOfItIsDropped(t *testing.T) {
	t.Parallel()
	ports := []port{{gbps: 100}, {adapter: 1, gbps: 100}, {adapter: 2, gbps: 100}, {adapter: 3, gbps: 100}}
	s := newSite(t, ports, ports)
	s.cutRC.Store(1)
	a, b := s.node(0, 0, ucp.Options{}, "UCX_RC_TIMEOUT=inf"), s.node(1, 0, ucp.Options{})
	ep := a.Connect(b)
	require.Empty(t, s.message(ep, b))
	err := a.Import(ep, b.Alloc(8, readWrite)).Put(t.Context(), 0, []byte{1})
	require.ErrorIs(t, err, ucs.ErrNoZeroCopy)
	require.ErrorContains(t, err, "no packet of it passes")
	require.ErrorContains(t, err, "SL 0")
}

func TestARailThatWasSilentOnlyDuringConnectIsTakenUp(t *testing.T) {
	t.Parallel()
	for rails := 1; rails <= 2; rails++ {
		t.Run(fmt.Sprint(rails), func(t *testing.T) {
			t.Parallel()
			ports := []port{{gbps: 100}, {adapter: 1, gbps: 100, segment: 1}}[:rails]
			h := &twoHosts{site: newSite(t, ports, ports)}
			for i := range h.nodes {
				h.nodes[i] = h.node(i, 0, ucp.Options{}, "UCX_MAX_RMA_RAILS=2", "UCX_PEER_TIMEOUT=4s", "UCX_RC_TIMEOUT=inf")
			}
			h.cutRC.Store(1)
			h.eps[0] = h.nodes[0].Connect(h.nodes[1])
			_, remote := h.region(0, transferSize)
			h.awaitRails(remote, rails-1)
			h.cutRC.Store(0)
			h.awaitRails(remote, rails)
			require.Len(t, h.put(h.nodes[0], h.eps[0], h.nodes[1]), rails)
		})
	}
}

func TestAnEndpointOutlivesAFabricThatBeginsToDropRC(t *testing.T) {
	t.Parallel()
	for rails := 1; rails <= 2; rails++ {
		t.Run(fmt.Sprint(rails), func(t *testing.T) {
			t.Parallel()
			h := newTwoHosts(t, rails, false, ucp.Options{})
			_, remote := h.region(0, transferSize)
			h.cutRC.Store(1)
			if err := remote.Put(h.ctx, 0, make([]byte, transferSize)); rails == 1 {
				require.ErrorIs(t, err, ucs.ErrNoZeroCopy)
			} else {
				require.NoError(t, err)
			}
			require.Len(t, h.message(h.eps[0], h.nodes[1]), rails-1)
			h.awaitRails(remote, rails-1)
			h.cutRC.Store(0)
			h.awaitRails(remote, rails)
		})
	}
}

// Probes and wireups pass here, so each repair succeeds, and its lane then fails under the same operation.
func TestAnOperationThatBreaksEachNewLane(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"put", "message"} {
		for _, lasting := range []bool{false, true} {
			t.Run(fmt.Sprint(kind, " lasting ", lasting), func(t *testing.T) {
				t.Parallel()
				h := newTwoHosts(t, 1, false, ucp.Options{}, "UCX_TLS=rc", "UCX_RC_TIMEOUT=2ms", "UCX_RC_RETRY_COUNT=1")
				ep, data := h.eps[0], numbered(1, 3000)
				mem, remote := h.region(0, len(data))
				var healed atomic.Bool
				h.fabric.DropIf(func(p ibmock.Packet) bool { return !healed.Load() && bytes.Contains(p.Payload, data[:64]) })
				result := make(chan error, 1)
				go func() {
					if kind == "put" {
						result <- remote.Put(h.ctx, 0, data)
					} else {
						result <- errors.Join(ep.SendTag(h.ctx, 1, data), ep.Flush(h.ctx))
					}
				}()
				if lasting {
					require.ErrorIs(t, <-result, map[string]error{"put": ucs.ErrUnreachable, "message": ucs.ErrPeerFailed}[kind])
					return
				}
				require.Eventually(t, func() bool { return ep.Stats().Repairs >= 8 || len(result) > 0 }, time.Minute, time.Millisecond)
				healed.Store(true)
				require.NoError(t, <-result)
				if kind == "message" {
					_, err := h.nodes[1].Worker.RecvTag(h.ctx, 1, ucp.ExactMask, mem.Bytes())
					require.NoError(t, err)
				}
				require.Equal(t, data, mem.Bytes())
			})
		}
	}
}
