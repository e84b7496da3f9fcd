package ucp_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"os"
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

func TestStatsCountByProtocolAndOutliveTheEndpoint(t *testing.T) {
	a, b, c := newNode(t, false), newNode(t, false), newNode(t, false)
	ctx, ep, buf := t.Context(), a.Connect(b), make([]byte, 1<<20)
	mapped, heap := a.Import(ep, b.Alloc(100, readWrite)), a.Import(ep, b.Register(make([]byte, 100), readWrite))
	require.NoError(t, errors.Join(mapped.Put(ctx, 0, buf[:10]), mapped.Get(ctx, 0, buf[:20]), heap.Get(ctx, 0, buf[:7])))
	require.NoError(t, ep.PutBatch(ctx, ucp.Batch{Blocks: []ucp.Block{{Remote: mapped, Data: buf[:1]}, {Remote: heap, Data: buf[:2]}}}))
	_, err := mapped.FetchAdd64(ctx, 0, 1)
	require.NoError(t, err)
	require.ErrorIs(t, mapped.Put(ctx, 100, buf[:1]), ucs.ErrAccess)

	for _, size := range []int{5, 5, 100_000, 1 << 20} {
		req, err := ep.StartSendTag(1, buf[:size])
		require.NoError(t, err)
		_, err = b.Worker.RecvTag(ctx, 1, ucp.ExactMask, make([]byte, size))
		require.NoError(t, errors.Join(err, req.Wait(ctx)))
	}
	_, err = ep.Stream().Write(buf[:9])
	require.NoError(t, errors.Join(err, ep.SendActive(ctx, 1, []byte("header"), buf[:3])))
	m, err := b.Worker.RecvActive(ctx, 1, nil, buf)
	require.NoError(t, err)

	want := ucp.Stats{
		Mapped: ucp.Traffic{Ops: 4, Bytes: 39}, ZeroCopy: ucp.Traffic{Ops: 2, Bytes: 9}, Errors: 1,
		Eager: ucp.Traffic{Ops: 4, Bytes: 100_013}, Rendezvous: ucp.Traffic{Ops: 1, Bytes: 1 << 20}, Stream: ucp.Traffic{Ops: 1, Bytes: 9},
	}
	require.Equal(t, want, ep.Stats())
	require.NoError(t, errors.Join(ep.Close(), a.Connect(c).SendTag(ctx, 1, buf[:1])))
	require.Equal(t, want, ep.Stats())
	want.Eager = ucp.Traffic{Ops: 5, Bytes: 100_014}
	require.Equal(t, want, a.Worker.Stats())

	_, err = io.ReadAll(m.From.Stream())
	require.NoError(t, err)
	ended, cancel := context.WithCancel(ctx)
	cancel()
	_, err = b.Worker.RecvTag(ended, 0, 0, nil)
	require.Error(t, err)
	want = ucp.Stats{Received: ucp.Traffic{Ops: 6, Bytes: 100_022 + 1<<20}}
	require.Equal(t, want, m.From.Stats())
	want.Errors = 1
	require.Equal(t, want, b.Worker.Stats())
	require.Zero(t, testing.AllocsPerRun(10, func() { a.Worker.Stats() }))
}

func TestStatsShowResendsAndFailures(t *testing.T) {
	fabric := gtest.NewFabric(t, ibmock.RoCEHost())
	o := options(false, "UCX_TLS=ud_v", "UCX_PEER_TIMEOUT=500ms")
	a, b := fabric.NewNode(o), fabric.NewNode(o)
	ep := a.Connect(b)
	fabric.SetFaults(ibmock.Faults{Loss: 1})
	require.Error(t, ep.SendTagSync(t.Context(), 1, nil))
	<-ep.Done()
	stats := ep.Stats()
	require.Positive(t, stats.Resends)
	require.Equal(t, [2]uint64{1, 1}, [2]uint64{stats.Errors, stats.FailedEndpoints})
	require.GreaterOrEqual(t, a.Worker.Stats().Resends, stats.Resends)
	require.Equal(t, uint64(1), a.Worker.Stats().FailedEndpoints)
}

func TestClosingIsNoError(t *testing.T) {
	for _, tls := range []string{"posix", "tcp", "rc_v", "ud_v"} {
		t.Run(tls, func(t *testing.T) {
			a, b := pairOn(t, tls, ibmock.Faults{})
			for range 5 {
				near := a.Connect(b)
				require.NoError(t, near.SendActive(t.Context(), 1, nil, nil))
				m, err := b.Worker.RecvActive(t.Context(), 1, nil, nil)
				require.NoError(t, err)
				closed := make(chan error)
				go func() { closed <- m.From.Close() }()
				require.NoError(t, errors.Join(near.Close(), <-closed))
			}
			require.Zero(t, a.Worker.Stats().Errors+b.Worker.Stats().Errors)
		})
	}
}

func TestASendThatShutdownCutsOffIsOneError(t *testing.T) {
	a, b := newNode(t, false), newNode(t, false)
	ep := a.Connect(b)
	unmatched, err := ep.StartSendTagSync(1, nil)
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	require.ErrorIs(t, ep.Shutdown(ctx), context.DeadlineExceeded)
	require.Error(t, unmatched.Wait(t.Context()))
	require.EqualValues(t, 1, ep.Stats().Errors)
}

// Package net/http ends a read with a deadline after each request.
func TestAnInterruptedStreamReadIsNoError(t *testing.T) {
	a, b := newNode(t, false), newNode(t, false)
	stream := a.Connect(b).Stream()
	for _, wait := range []time.Duration{-time.Second, 10 * time.Millisecond} {
		require.NoError(t, stream.SetDeadline(time.Now().Add(wait)))
		_, err := stream.Read(make([]byte, 1))
		require.ErrorIs(t, err, os.ErrDeadlineExceeded)
	}
	require.Zero(t, a.Worker.Stats().Errors)
	require.NoError(t, stream.SetWriteDeadline(time.Now().Add(-time.Second)))
	_, err := stream.Write([]byte{1})
	require.ErrorIs(t, err, os.ErrDeadlineExceeded)
	require.EqualValues(t, 1, a.Worker.Stats().Errors)
}

func TestAFailedDialIsOneErrorAndAStrangerNoEndpoint(t *testing.T) {
	o := options(false)
	o.Secret = []byte("known to the server alone")
	server, client := gtest.NewNode(t, o), newNode(t, false)
	_, address := listen(t, server)
	for i, to := range []string{"no port", address} {
		_, err := client.Worker.Dial(t.Context(), to)
		require.Error(t, err)
		require.EqualValues(t, i+1, client.Worker.Stats().Errors, to)
	}
	require.Never(t, func() bool { return server.Worker.Stats() != ucp.Stats{Rejected: 1} }, 200*time.Millisecond, 10*time.Millisecond)
}

func TestAnAtomicThroughTheLoopbackCountsAtItsInitiatorAlone(t *testing.T) {
	fabric := gtest.NewFabric(t, ibmock.RoCEHost())
	owner, peer := fabric.NewNode(options(false)), fabric.NewNode(options(true, "UCX_TLS=ud"))
	remote := peer.Import(peer.Connect(owner), owner.Alloc(8, readWrite))
	for range 2 {
		_, err := remote.FetchAdd64(t.Context(), 0, 1)
		require.NoError(t, err)
	}
	require.Equal(t, ucp.Traffic{Ops: 2, Bytes: 16}, peer.Worker.Stats().Emulated)
	require.Zero(t, owner.Worker.Stats().Atomic)
	require.NoError(t, owner.Worker.Close())
	require.Zero(t, owner.Worker.Stats().Atomic)
}

func TestStatsNameEveryCounter(t *testing.T) {
	var stats ucp.Stats
	require.NoError(t, json.Unmarshal([]byte(`{"zero_copy": {"bytes": 5}, "dropped_gids": 6}`), &stats))
	all := maps.Collect(stats.All())
	require.Len(t, all, int(reflect.TypeFor[ucp.Stats]().Size()/8))
	maps.DeleteFunc(all, func(_ string, v uint64) bool { return v == 0 })
	require.Equal(t, map[string]uint64{"zero_copy_bytes": 5, "dropped_gids": 6}, all)
}

func TestARendezvousCountsWhereItsPartsTravel(t *testing.T) {
	const copied, transferred = 128 << 10, 1 << 20
	for tls, name := range map[string]string{"posix": "shm", "tcp": "tcp", "rc_v": "rc_verbs", "ud_v": "ud_verbs"} {
		t.Run(tls, func(t *testing.T) {
			a, b := pairOn(t, tls, ibmock.Faults{})
			ep, from, to := a.Connect(b), a.Alloc(transferred, readWrite).Bytes(), b.Alloc(transferred, readWrite).Bytes()
			total, messages, native := 0, 0, tls == "posix" || tls == "rc_v"
			move := func(size int) {
				send, err := ep.StartSendTagSync(1, from[:size])
				require.NoError(t, err)
				_, err = b.Worker.RecvTag(t.Context(), 1, ucp.ExactMask, to)
				require.NoError(t, errors.Join(err, send.Wait(t.Context())))
				total += size
				messages++
			}
			// Payloads travel as data messages until the receiver has imported the sender's key.
			limit := time.Now().Add(10 * time.Second)
			for native && b.Worker.TrafficByTransport()[name].RMABytes == 0 {
				require.True(t, time.Now().Before(limit), "no payload has moved by RMA")
				move(transferred)
			}
			move(transferred)
			move(copied)
			sender, receiver := a.Worker.TrafficByTransport()[name], b.Worker.TrafficByTransport()[name]
			require.Equal(t, sender.SentBytes, receiver.ReceivedBytes)
			require.InDelta(t, total, sender.SentBytes+sender.RMABytes+receiver.RMABytes, float64(messages))
			require.Equal(t, native, receiver.RMABytes > 0)
		})
	}
}
