package service_test

import (
	"errors"
	"io"
	"maps"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucp"
)

func TestGaugesRiseAndFall(t *testing.T) {
	t.Parallel()
	s := startServer(t, ucp.Options{Config: gtest.Env("UCX_TLS=posix,tcp")}, ucp.ListenOptions{})
	requireGauges := func(shm, tcp, unexpected, registered uint64) {
		t.Helper()
		g := s.Worker.Gauges()
		require.Equal(t, map[string]uint64{"shm": shm, "tcp": tcp}, g.EndpointsByTransport)
		require.Equal(t, map[string]uint64{"endpoints": shm + tcp, "unexpected_bytes": unexpected, "registered_bytes": registered},
			maps.Collect(g.All()))
	}
	requireGauges(0, 0, 0, 0)

	shared, heap := s.Alloc(1000, ucp.RemoteRead), s.Register(make([]byte, 24), 0)
	_, near := s.join()
	c, far := s.join("UCX_TLS=tcp")
	requireGauges(1, 1, 0, 1024)

	c.do(order{Tags: []uint64{1, 2}, Actives: []uint16{3}, Size: 100, Close: true})
	<-far.Done()
	require.NoError(t, shared.Close())
	requireGauges(1, 0, 300, 24)

	buf := make([]byte, 100)
	_, err := s.Worker.RecvTag(s.ctx, 2, ucp.ExactMask, buf)
	require.NoError(t, err)
	requireGauges(1, 0, 200, 24)
	_, err = s.Worker.RecvTag(s.ctx, 1, ucp.ExactMask, buf)
	require.NoError(t, err)
	_, err = s.Worker.RecvActive(s.ctx, 3, nil, buf)
	require.NoError(t, errors.Join(err, near.Close(), heap.Close()))
	requireGauges(0, 0, 0, 0)
}

func TestTrafficCountsUnderTheTransportThatCarriesIt(t *testing.T) {
	const large = 1 << 20
	for tls, want := range map[string]map[string]ucp.TransportTraffic{
		"tcp":   {"shm": {}, "cma": {}, "tcp": {SentBytes: 7, ReceivedBytes: 105 + large, RMABytes: 1338}},
		"posix": {"shm": {SentBytes: 7, ReceivedBytes: 105 + large, RMABytes: 1338}, "cma": {}, "tcp": {}},
		"shm":   {"shm": {SentBytes: 7, ReceivedBytes: 105 + large, RMABytes: 338}, "cma": {RMABytes: 1000}, "tcp": {}},
	} {
		t.Run(tls, func(t *testing.T) {
			t.Parallel()
			s := startServer(t, ucp.Options{AllowEmulation: true, Config: gtest.Env("UCX_TLS=shm,tcp")}, ucp.ListenOptions{})
			c, ep := s.join("UCX_TLS=" + tls)
			keys, buf := c.do(order{Offer: 1000, Tags: []uint64{1}, Size: 100, Stream: "hello"}).Keys, make([]byte, large)
			shared, noShared := ep.Import(s.ctx, keys[0])
			heap, noHeap := ep.Import(s.ctx, keys[1])
			require.NoError(t, errors.Join(noShared, noHeap))

			_, err := shared.FetchAdd64(s.ctx, 0, 1)
			require.NoError(t, errors.Join(err, shared.Put(s.ctx, 0, buf[:300]), heap.Get(s.ctx, 0, buf[:1000]), ep.SendTag(s.ctx, 1, buf[:3])))
			require.NoError(t, ep.GetBatch(s.ctx, ucp.Batch{Blocks: []ucp.Block{{Remote: shared, Data: buf[:10]}, {Remote: shared, Data: buf[10:30]}}}))
			_, err = ep.Stream().Write(buf[:4])
			require.NoError(t, err)
			_, err = io.ReadFull(ep.Stream(), buf[:5])
			require.NoError(t, err)

			c.Tell(order{Tags: []uint64{2}, Size: large})
			_, err = ep.RecvTag(s.ctx, 2, ucp.ExactMask, buf)
			require.NoError(t, err)
			require.Equal(t, want, s.Worker.TrafficByTransport())
			require.NoError(t, ep.Close())
			require.Equal(t, want, s.Worker.TrafficByTransport())
		})
	}
}
