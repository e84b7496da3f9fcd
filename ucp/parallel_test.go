package ucp_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

func bondedHost(ports int) ibmock.Description {
	d := ibmock.RoCEHost()
	d.Netdevs[0].BondPorts = ports
	return d
}

func ndrHost() ibmock.Description {
	d := ibmock.InfiniBandHost()
	d.Devices[0].Ports[0].Gbps = 400
	return d
}

func TestSeveralQueuePairsOnOnePort(t *testing.T) {
	const size = 1 << 20
	scarce := bondedHost(4)
	scarce.Devices[0].Limits.MaxQP = 64
	for name, c := range map[string]struct {
		host        ibmock.Description
		env         []string
		ports, want int
	}{
		"100 Gb/s":           {ibmock.InfiniBandHost(), []string{"UCX_MAX_RMA_RAILS=4"}, 1, 1},
		"NDR":                {ndrHost(), nil, 1, 2},
		"NDR, one path":      {ndrHost(), []string{"UCX_IB_NUM_PATHS=1"}, 1, 1},
		"bond":               {bondedHost(4), nil, 1, 4},
		"bond, a large job":  {scarce, []string{"UCX_NUM_EPS=16"}, 1, 2},
		"bond, a larger job": {scarce, []string{"UCX_NUM_EPS=60"}, 1, 1},
		"asked for":          {ibmock.RoCEHost(), []string{"UCX_IB_NUM_PATHS=2"}, 1, 2},
		"two on one of two":  {twoAdapters(), []string{"UCX_IB_NUM_PATHS=2"}, 1, 2},
		"two on each of two": {twoAdapters(), []string{"UCX_MAX_RMA_RAILS=2", "UCX_IB_NUM_PATHS=2"}, 2, 4},
	} {
		t.Run(name, func(t *testing.T) {
			fabric := gtest.NewFabric(t, c.host)
			a, b := fabric.NewNode(options(false, c.env...)), fabric.NewNode(options(false))
			remote := a.Import(a.Connect(b), b.Alloc(size, readWrite))
			src, back := a.Alloc(size, 0).Bytes(), a.Alloc(size, 0).Bytes()
			for i := range src {
				src[i] = byte(i % 251)
			}
			type queuePair struct {
				gid    verbs.GID
				number uint32
			}
			written, ports := map[queuePair]int{}, map[verbs.GID]bool{}
			fabric.Tap(func(p ibmock.Packet) {
				if p.Type == verbs.RC && p.Op == verbs.OpWrite && len(p.Payload) > 0 {
					written[queuePair{p.SourceGID, p.SourceQP}] += len(p.Payload)
					ports[p.SourceGID] = true
				}
			})
			require.NoError(t, remote.Put(t.Context(), 0, src))
			fabric.Tap(nil)
			require.Len(t, ports, c.ports)
			require.Len(t, written, c.want)
			for _, n := range written {
				require.Equal(t, size/c.want, n)
			}
			require.NoError(t, remote.Get(t.Context(), 0, back))
			require.True(t, bytes.Equal(src, back))
		})
	}
}

// requestsOf returns the writes and reads that do sends. Each is w, r, or f for the read of a
// flush, and the number of its queue pair, counted in the order of first use.
func requestsOf(fabric *gtest.Fabric, do func()) (requests []string) {
	var queuePairs []uint32
	fabric.Tap(func(p ibmock.Packet) {
		kind, from := "w", p.SourceQP
		switch {
		case len(p.Payload) == 0 || p.Op != verbs.OpWrite && p.Op != verbs.OpRead:
			return
		case p.Reply && len(p.Payload) > 8:
			kind, from = "r", p.DestQP
		case p.Reply:
			kind, from = "f", p.DestQP
		}
		if !slices.Contains(queuePairs, from) {
			queuePairs = append(queuePairs, from)
		}
		requests = append(requests, fmt.Sprint(kind, slices.Index(queuePairs, from)+1))
	})
	defer fabric.Tap(nil)
	do()
	return slices.Compact(requests) // a request has many packets
}

// An adapter may still hold a completed put, which only its own queue pair is sure to see.
func TestOnlyStripedTransfersFlushBetweenPaths(t *testing.T) {
	const small, large = 64, 128 << 10
	fabric := gtest.NewFabric(t, ndrHost())
	a, b := fabric.NewNode(options(false)), fabric.NewNode(options(false))
	ep := a.Connect(b)
	remote, local := a.Import(ep, b.Alloc(large, readWrite)), a.Alloc(large, 0).Bytes()
	put := func(size int) { require.NoError(t, remote.Put(t.Context(), 0, local[:size])) }
	get := func(size int) { require.NoError(t, remote.Get(t.Context(), 0, local[:size])) }
	batch := func() {
		blocks := []ucp.Block{{Remote: remote, Data: local[:small]}, {Remote: remote, Offset: small, Data: local[:small]}}
		require.NoError(t, ep.PutBatch(t.Context(), ucp.Batch{Blocks: blocks}))
	}
	giveUpGet := func() {
		fabric.Pause()
		defer fabric.Resume()
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		require.ErrorIs(t, remote.Get(ctx, 0, local), context.DeadlineExceeded)
	}
	unreadable, err := unix.Mmap(-1, 0, small, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	require.NoError(t, err)
	defer func() { require.NoError(t, unix.Munmap(unreadable)) }()
	failBatch := func() {
		blocks := []ucp.Block{{Remote: remote, Data: local[:small]}, {Remote: remote, Offset: small, Data: unreadable}}
		require.ErrorIs(t, ep.PutBatch(t.Context(), ucp.Batch{Blocks: blocks}), ucs.ErrAccess)
	}
	add := func() {
		_, err := remote.FetchAdd64(t.Context(), 0, 1)
		require.NoError(t, err)
	}
	flush := func() { require.NoError(t, ep.Flush(t.Context())) }
	for _, c := range []struct {
		do   func()
		want string
	}{
		{func() { get(large) }, "[r1 r2]"},
		{func() { put(small); put(large - 1); get(small) }, "[w1 r1]"},
		{func() { get(large); get(large) }, "[f1 r1 r2 r1 r2]"},
		{func() { put(small); put(large); put(large) }, "[w1 f1 w1 w2 f1 f2 w1 w2 f1 f2]"},
		{func() { batch(); get(large) }, "[w1 f1 r1 r2]"},
		{func() { put(small); giveUpGet(); get(large) }, "[w1 f1 r1 r2]"},
		{func() { failBatch(); get(large) }, "[w1 f1 r1 r2]"},
		{func() { add(); get(large) }, "[f1 r1 r2]"},
		{func() { flush(); get(small); flush() }, "[r1]"},
		{func() { add(); flush(); get(small); flush() }, "[f1 r1]"},
	} {
		require.Equal(t, c.want, fmt.Sprint(requestsOf(fabric, c.do)))
	}
}

// A striped rendezvous flushes the first queue pair for itself, and no Flush waits for that.
func TestAFlushDoesNotRelyOnThatOfARendezvous(t *testing.T) {
	const large = 1 << 20
	ctx, fabric := t.Context(), gtest.NewFabric(t, ndrHost())
	a, b := fabric.NewNode(options(false)), fabric.NewNode(options(false))
	ep := b.Connect(a)
	remote, src, dst := b.Import(ep, a.Alloc(8, readWrite)), a.Alloc(large, readWrite).Bytes(), b.Alloc(large, 0).Bytes()
	require.NoError(t, ep.SendActive(ctx, 1, nil, nil))
	hello, err := a.Worker.RecvActive(ctx, 1, nil, nil)
	require.NoError(t, err)
	send, err := hello.From.StartSendTag(1, src)
	require.NoError(t, err)
	require.NoError(t, hello.From.SendTag(ctx, 2, nil))
	_, err = b.Worker.RecvTag(ctx, 2, math.MaxUint64, nil) // so the RTS has come
	require.NoError(t, err)
	require.NoError(t, remote.Put(ctx, 0, dst[:8]))

	fabric.Pause()
	require.NoError(t, remote.PostPut(ctx, 0, dst[:8]))
	receive, err := b.Worker.StartRecvTag(1, math.MaxUint64, dst)
	require.NoError(t, err)
	for range 3 { // polls, until the rendezvous has posted its flush
		require.False(t, receive.Ready())
	}
	flush, err := ep.StartFlush()
	require.NoError(t, err)
	early := flush.Ready()
	fabric.Resume()
	_, err = receive.Wait(ctx)
	require.NoError(t, errors.Join(err, flush.Wait(ctx), send.Wait(ctx)))
	require.False(t, early, "the flush has ended before the put has left")
}
