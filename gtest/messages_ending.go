package gtest

import (
	"context"
	"errors"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

func checkCancelReceive(t *trip) {
	stale := make([]byte, 8)
	_, err := t.post(1, ucp.ExactMask, stale).Wait(t.ended())
	require.ErrorIs(t, err, context.Canceled)
	future := t.post(1, ucp.ExactMask, make([]byte, 8))
	require.NoError(t, t.ep.SendTag(t.ctx, 1, pattern(1, 8)))
	t.expect(future, 1, 8)
	t.same(make([]byte, 8), stale)
}

func checkCancelSend(t *trip) {
	src := pattern(1, 1<<20)
	req := t.started(t.ep.StartSendTag(1, src))
	t.arrived()
	require.ErrorIs(t, req.Wait(t.ended()), context.Canceled)
	t.arrived()
	_, found, _ := t.Target.Worker.ProbeTag(0, 0)
	require.False(t, found, "the offer was withdrawn")

	req = t.started(t.ep.StartSendTag(1, src))
	m, err := t.Target.Worker.ClaimTag(t.ctx, 1, ucp.ExactMask)
	require.NoError(t, err)
	require.ErrorIs(t, req.Wait(t.ended()), context.Canceled)
	t.arrived()
	require.ErrorContains(t, m.Read(t.ctx, src), "gave the message up")
}

func checkCloseDelivers(t *trip) {
	const count = 2000
	large := make([]byte, 1<<20)
	future, req := t.post(count, ucp.ExactMask, large), t.started(t.ep.StartSendTag(count, pattern(1, 1<<20)))
	for i := range count {
		require.NoError(t, t.ep.SendTag(t.ctx, uint64(i), pattern(i, 100)))
	}
	require.NoError(t, errors.Join(t.ep.Shutdown(t.ctx), req.Wait(t.ctx)))
	t.expect(future, count, 1<<20)
	t.same(pattern(1, 1<<20), large)
	for i := range count {
		t.expect(t.post(0, 0, large), uint64(i), 100)
		t.same(pattern(i, 100), large[:100])
	}
	require.ErrorIs(t, t.ep.SendTag(t.ctx, 0, nil), ucs.ErrClosed)
}

func checkCloseEndsWaiters(t *trip) {
	req, future := t.started(t.ep.StartSendTagSync(1, nil)), t.post(2, ucp.ExactMask, nil)
	if t.arrived(); t.Initiator == t.Target { // whose Close would wait for its own send
		require.ErrorIs(t, t.ep.Shutdown(t.ended()), context.Canceled)
	}
	require.NoError(t, t.Target.Worker.Close())
	_, err := future.Wait(t.ctx)
	require.ErrorIs(t, err, ucs.ErrClosed)
	require.Error(t, req.Wait(t.ctx))
	_, err = t.Target.Worker.RecvTag(t.ctx, 0, 0, nil)
	require.ErrorIs(t, err, ucs.ErrClosed)
}
