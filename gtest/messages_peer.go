package gtest

import (
	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

// checkEndpointReceives has two endpoints send the same tags to one worker.
func checkEndpointReceives(t *trip) {
	senders := []*ucp.Endpoint{t.ep, t.Initiator.Connect(t.Target)}
	var ends []*ucp.Endpoint
	for range senders {
		ep, err := t.Target.Worker.Accept(t.ctx)
		require.NoError(t, err)
		ends = append(ends, ep)
	}
	post := func(i int, buf []byte) ucp.Future[ucp.TagInfo] {
		future, err := ends[i].StartRecvTag(1, ucp.ExactMask, buf)
		require.NoError(t, err)
		return future
	}

	// They match in the order of posting, among the worker's own.
	buf := make([]byte, 300_000)
	other, first, second, third := post(0, buf), post(1, buf), t.post(1, ucp.ExactMask, buf), post(1, buf)
	for i, future := range []ucp.Future[ucp.TagInfo]{first, second, third} {
		req := t.started(senders[1].StartSendTag(1, pattern(i, 100_000*i)))
		t.expect(future, 1, 100_000*i)
		t.same(pattern(i, 100_000*i), buf[:100_000*i])
		require.NoError(t, req.Wait(t.ctx))
	}
	require.False(t, other.Ready())

	for i := range 100 {
		require.NoError(t, senders[i%2].SendTag(t.ctx, 2, pattern(i, 8)))
	}
	for _, i := range []int{1, 0} {
		require.NoError(t, senders[i].Close())
		for seed := i; seed < 100; seed += 2 {
			_, err := ends[i].RecvTag(t.ctx, 2, ucp.ExactMask, buf)
			require.NoError(t, err)
			t.same(pattern(seed, 8), buf[:8])
		}
		_, err := ends[i].RecvTag(t.ctx, 2, ucp.ExactMask, buf)
		require.ErrorIs(t, err, ucs.ErrPeerClosed)
	}
	_, err := other.Wait(t.ctx)
	require.ErrorIs(t, err, ucs.ErrPeerClosed)
}
