package pathtest_test

import (
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/sm"
)

var crowd = flag.Int("crowd", 20, "how many endpoints TestManyEndpointsAreRepairedAtOnce has")

func (h *twoHosts) breakQueuePairs(side int) {
	require.NoError(h.t, h.nodes[side].Host.BreakQueuePairs("mlx5_0", 1))
}

// An adapter performs a get anew when its answer was lost, so it may refuse one that it had
// passed. ibmock has one request on the wire at a time, and cannot show the atomic landing.
func TestAnAtomicBehindARefusedGetIsNotRepeated(t *testing.T) {
	t.Parallel()
	h := newTwoHosts(t, 1, false, ucp.Options{})
	mem, remote := h.region(0, 8)
	for _, size := range []int{8, 64 << 10} {
		closed, revoked := h.region(0, size)
		require.NoError(t, closed.Close())
		h.fabric.Pause()
		refused, err := revoked.StartGet(0, make([]byte, size))
		require.NoError(t, err)
		require.NoError(t, remote.PostAtomic64(h.ctx, 0, ucp.OpAdd, 1))
		added, err := remote.StartAtomic64(0, ucp.OpAdd, 1)
		require.NoError(t, err)
		added.Ready() // which sends it on
		h.fabric.Resume()

		require.ErrorIs(t, refused.Wait(h.ctx), ucs.ErrRevoked)
		_, err = added.Wait(h.ctx)
		require.ErrorIs(t, err, ucs.ErrOutcomeUnknown)
		require.ErrorIs(t, h.eps[0].Flush(h.ctx), ucs.ErrOutcomeUnknown)
		require.Zero(t, binary.LittleEndian.Uint64(mem.Bytes()))
	}
}

func TestAtomicsMadeOfSwapsAreEmulatedOnceWhenTheirAdapterIsLost(t *testing.T) {
	t.Parallel()
	h := newTwoHosts(t, 1, false, ucp.Options{AllowEmulation: true})
	_, remote := h.region(0, 8)
	const count = 8
	var misses, adds []ucp.Future[uint32]
	for range count { // whose requests are reused, with a try in them that has failed
		missed, err := remote.StartCompareSwap32(0, 5, 6)
		require.NoError(t, err)
		misses = append(misses, missed)
	}
	for _, missed := range misses {
		_, err := missed.Wait(h.ctx)
		require.NoError(t, err)
	}
	h.fabric.Pause()
	for range count {
		added, err := remote.StartAtomic32(0, ucp.OpAdd, 1)
		require.NoError(t, err)
		adds = append(adds, added)
	}
	h.setPort(0, 0, false)
	h.breakQueuePairs(0)
	h.fabric.Resume()
	var applied, unknown uint32
	for _, added := range adds {
		if _, err := added.Wait(h.ctx); errors.Is(err, ucs.ErrOutcomeUnknown) {
			unknown++
		} else {
			require.NoError(t, err)
			applied++
		}
	}
	require.EqualValues(t, 1, unknown, "they take turns")
	word := make([]byte, 4)
	require.NoError(t, remote.Get(h.ctx, 0, word))
	require.Equal(t, applied, binary.LittleEndian.Uint32(word))
}

func TestManyEndpointsAreRepairedAtOnce(t *testing.T) {
	t.Parallel()
	h := newTwoHosts(t, 2, false, ucp.Options{Logger: zap.NewNop()}, "UCX_TLS=rc", "UCX_RC_TX_QUEUE_LEN=16")
	eps := make([]*ucp.Endpoint, *crowd)
	for i := range eps {
		eps[i] = h.nodes[0].Connect(h.nodes[1])
	}
	h.setPort(1, 0, false)
	h.breakQueuePairs(1)
	for i, ep := range eps {
		require.NoError(t, ep.SendTag(h.ctx, uint64(i), nil))
	}
	for i, ep := range eps {
		require.NoError(t, ep.Flush(h.ctx))
		_, err := h.nodes[1].Worker.RecvTag(h.ctx, uint64(i), ucp.ExactMask, nil)
		require.NoError(t, err)
	}
}

// shy is a transport that takes no connection until it is told to.
type shy struct {
	uct.Transport
	accepts *atomic.Bool
}

func (s shy) Open(env uct.Env) ([]uct.Resource, []uct.Dropped) {
	resources, dropped := s.Transport.Open(env)
	for i, r := range resources {
		resources[i].Open = func(p uct.Params) (uct.Interface, error) {
			accept := p.Accept
			p.Accept = func(conn uct.Endpoint) uct.Handler {
				if !s.accepts.Load() {
					return nil
				}
				return accept(conn)
			}
			return r.Open(p)
		}
	}
	return resources, dropped
}

// Closing a lane does not stop a peer that has mapped our memory through it.
func TestARepairDoesNotMoveFromAnAdapterToSharedMemory(t *testing.T) {
	t.Parallel()
	fabric := gtest.NewFabric(t, ibmock.InfiniBandHost())
	host := fabric.NewHost()
	var accepts atomic.Bool
	o := ucp.Options{Transports: []uct.Transport{shy{sm.Shm(), &accepts}, ucp.RDMATransport(host)}}
	a, b := gtest.NewNode(t, o), gtest.NewNode(t, o)
	ep := a.Connect(b)
	remote := a.Import(ep, b.Alloc(8, readWrite))
	accepts.Store(true)
	require.NoError(t, host.BreakQueuePairs("mlx5_0", 1))
	require.NoError(t, remote.Put(t.Context(), 0, []byte{1}))
	require.NoError(t, remote.Put(t.Context(), 0, []byte{2}))
	require.NotZero(t, ep.Stats().Repairs)
	require.Zero(t, ep.Stats().Mapped.Ops)
}

func TestOneBreakIsOneRepair(t *testing.T) {
	t.Parallel()
	h := newTwoHosts(t, 2, false, ucp.Options{})
	_, remote := h.region(0, transferSize)
	data := make([]byte, transferSize)
	for i := range 20 {
		require.NoError(t, h.nodes[i%2].Host.BreakQueuePairs(fmt.Sprint("mlx5_", i/2%2), 1))
		require.NoError(t, remote.Put(h.ctx, 0, data))
		h.message(h.eps[0], h.nodes[1])
		require.EqualValues(t, i+1, h.eps[0].Stats().Repairs)
		require.EqualValues(t, i+1, h.eps[1].Stats().Repairs)
	}
}
