package pathtest_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/ucxgo/ucxgo/ucp"
)

func TestAFallBackToTCPShows(t *testing.T) {
	t.Parallel()
	core, logs := observer.New(zap.InfoLevel)
	h := newTwoHosts(t, 1, false, ucp.Options{AllowEmulation: true, Logger: zap.New(core)}, "UCX_TLS=rc_x,tcp")
	_, remote := h.region(0, transferSize)
	exchange := func() {
		buf := make([]byte, 100)
		require.NoError(t, errors.Join(remote.Put(h.ctx, 0, buf), remote.PostPut(h.ctx, 0, buf[:10]),
			h.eps[0].Flush(h.ctx), h.eps[0].SendTag(h.ctx, 1, buf[:5])))
		_, err := h.eps[1].RecvTag(h.ctx, 1, ucp.ExactMask, buf)
		require.NoError(t, err)
	}
	requireTraffic := func(transport string, exchanges, endpoints uint64) {
		t.Helper()
		rma := 110*exchanges + map[string]uint64{"rc_mlx5": 16}[transport] // for the two atomics
		for side, want := range []ucp.TransportTraffic{{SentBytes: 5 * exchanges, RMABytes: rma}, {ReceivedBytes: 5 * exchanges}} {
			require.Equal(t, want, h.nodes[side].Worker.TrafficByTransport()[transport])
			require.Equal(t, endpoints, h.nodes[side].Worker.Gauges().EndpointsByTransport[transport])
		}
	}
	_, err := remote.FetchAdd64(h.ctx, 0, 1)
	require.NoError(t, errors.Join(err, remote.PostAtomic64(h.ctx, 0, ucp.OpAdd, 1)))
	exchange()
	requireTraffic("rc_mlx5", 1, 1)
	requireTraffic("tcp", 0, 0)

	h.setPort(1, 0, false)
	require.NoError(t, h.eps[0].SendTag(h.ctx, 2, nil))
	_, err = h.eps[1].RecvTag(h.ctx, 2, ucp.ExactMask, nil)
	require.NoError(t, err)
	h.awaitRails(remote, 0)
	exchange()
	requireTraffic("rc_mlx5", 1, 0)
	requireTraffic("tcp", 1, 1)

	h.setPort(1, 0, true)
	h.awaitRails(remote, 1)
	exchange()
	requireTraffic("rc_mlx5", 2, 1)
	require.NoError(t, errors.Join(h.nodes[0].Worker.Close(), h.nodes[1].Worker.Close()))
	requireTraffic("rc_mlx5", 2, 0)
	requireTraffic("tcp", 1, 0)

	for message, count := range map[string]int{"endpoint opened": 2, "endpoint ended": 2, "connection failed": 0} {
		require.Equal(t, count, logs.FilterMessage(message).Len(), message)
	}
}
