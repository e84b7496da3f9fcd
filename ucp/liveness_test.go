package ucp_test

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/tcp"
)

// The sender's probes wait behind its own data, so the receiver must speak unasked.
func TestArrivingDataIsASignOfLife(t *testing.T) {
	senderClock, receiverClock := gtest.NewClock(), gtest.NewClock()
	alive := make(chan struct{}, 100)
	overTCP := func(clock *gtest.Clock, filter func(uint8, []byte) bool) *gtest.Node {
		transport := tapped{tcp.New(), func(h uct.Handler) uct.Handler { return tap{h, filter} }}
		return gtest.NewNode(t, ucp.Options{Clock: clock, Transports: []uct.Transport{transport}})
	}
	a := overTCP(senderClock, func(id uint8, data []byte) bool {
		if id == wire.IDControl && wire.Kind(data[0]) == wire.Alive {
			alive <- struct{}{}
		}
		return true
	})
	b := overTCP(receiverClock, func(id uint8, data []byte) bool {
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

// A timer that each message kept running would cost a quiet service much of its CPU time.
func TestMessagesThroughARingNeedNoSignOfLife(t *testing.T) {
	clock := gtest.NewClock()
	var signs atomic.Int32
	a := tappedNode(t, ucp.Options{Clock: clock}, func(id uint8, data []byte) bool {
		if id == wire.IDControl && wire.Kind(data[0]) == wire.Alive {
			signs.Add(1)
		}
		return true
	})
	b := tappedNode(t, ucp.Options{Clock: clock}, func(uint8, []byte) bool { return true })
	ep, ctx := a.Connect(b), soon(t)
	for range 6 {
		clock.Advance(5 * time.Second)
		require.NoError(t, ep.SendActive(ctx, 1, nil, make([]byte, 100)))
		m, err := b.Worker.RecvActive(ctx, 1, nil, make([]byte, 100))
		require.NoError(t, err)
		require.NoError(t, m.From.SendTag(ctx, 2, nil))
		_, err = a.Worker.RecvTag(ctx, 2, ucp.ExactMask, nil)
		require.NoError(t, err)
	}
	require.Zero(t, signs.Load())
}
