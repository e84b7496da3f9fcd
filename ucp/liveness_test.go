package ucp_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
)

// The sender's probes wait behind its own data, so the receiver must speak unasked.
func TestArrivingDataIsASignOfLife(t *testing.T) {
	senderClock, receiverClock := gtest.NewClock(), gtest.NewClock()
	alive := make(chan struct{}, 100)
	a := tappedNode(t, ucp.Options{Clock: senderClock}, func(id uint8, data []byte) bool {
		if id == wire.IDControl && wire.Kind(data[0]) == wire.Alive {
			alive <- struct{}{}
		}
		return true
	})
	b := tappedNode(t, ucp.Options{Clock: receiverClock}, func(id uint8, data []byte) bool {
		return id != wire.IDControl || wire.Kind(data[0]) != wire.Probe
	})
	ep, ctx := a.Connect(b), soon(t)
	requireUsable(t, ep, b)
	waiting, err := ep.StartSendTagSync(1, nil)
	require.NoError(t, err)
	for range 6 {
		senderClock.Advance(5 * time.Second)
		receiverClock.Advance(5 * time.Second)
		require.NoError(t, ep.SendActive(ctx, 1, nil, make([]byte, 100)))
		_, _, err := b.Worker.ProbeTag(0, 0)
		require.NoError(t, err)
		select {
		case <-alive:
		case <-ctx.Done():
			require.Fail(t, "the receiver has said nothing")
		}
	}
	_, err = b.Worker.RecvTag(ctx, 1, ucp.ExactMask, nil)
	require.NoError(t, err)
	require.NoError(t, waiting.Wait(ctx))
}
