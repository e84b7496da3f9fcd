package ucp_test

import (
	"encoding/binary"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

func TestStrayMessagesLockNobodyOut(t *testing.T) {
	const clients, each, size = 30, 50, 4096
	core, logs := observer.New(zap.WarnLevel)
	o := options(false, "UCX_MAX_UNEXPECTED=256K", "UCX_PEER_TIMEOUT=4s")
	o.Logger = zap.New(core)
	client, server, ctx := newNode(t, false), gtest.NewNode(t, o), soon(t)
	for i := range clients {
		ep := client.Connect(server)
		require.NoError(t, ep.SendActive(ctx, 1, numbered(i), nil))
		for range each {
			require.NoError(t, ep.SendActive(ctx, 99, nil, make([]byte, size)))
		}
		require.NoError(t, ep.Close())
	}
	var senders []*ucp.Endpoint
	for i := range clients {
		m, err := server.Worker.RecvActive(ctx, 1, nil, nil)
		require.NoError(t, err)
		require.Equal(t, numbered(i), m.Header, "the few that the server does want")
		senders = append(senders, m.From)
	}
	discarded := server.Worker.Stats().Discarded
	require.Equal(t, discarded.Ops*size, discarded.Bytes)
	require.LessOrEqual(t, clients*each*size-int(discarded.Bytes), 6*256<<10)
	for range clients*each - int(discarded.Ops) {
		_, err := server.Worker.RecvActive(ctx, 99, nil, make([]byte, size))
		require.NoError(t, err)
	}
	var incomplete uint64
	for _, ep := range senders {
		_, err := ep.RecvAnyActive(ctx, nil, nil)
		require.ErrorIs(t, err, ucs.ErrPeerFailed)
		if errors.Is(err, ucs.ErrLimit) {
			require.NotErrorIs(t, err, ucs.ErrPeerClosed)
			incomplete++
		}
	}
	require.Equal(t, discarded.Ops, incomplete*each)
	require.NoError(t, server.Worker.Close())
	require.NotZero(t, logs.FilterMessageSnippet("discarded").FilterField(zap.Uint64("active_id", 99)).Len())
}

func TestASlowReceiverLosesNoMessageOfDepartedPeers(t *testing.T) {
	const clients, size = 12, 200 << 10
	clock := gtest.NewClock()
	o := options(false, "UCX_MAX_UNEXPECTED=256K")
	o.Clock = clock
	client, server, ctx := newNode(t, false), gtest.NewNode(t, o), soon(t)
	buf, received, held := make([]byte, size), 0, 0
	receive := func() {
		_, err := server.Worker.RecvTag(ctx, uint64(received), ucp.ExactMask, buf)
		require.NoError(t, err)
		require.Equal(t, uint64(received), binary.LittleEndian.Uint64(buf))
		received++
	}
	for i := range clients {
		ep := client.Connect(server)
		send, err := ep.StartSendTag(uint64(i), append(numbered(i), make([]byte, size-8)...))
		require.NoError(t, err)
		for start := time.Now(); !send.Ready() && received < i; {
			if time.Since(start) > 20*time.Millisecond {
				held++
				receive()
				clock.Advance(4 * time.Second)
				start = time.Now()
			}
		}
		require.NoError(t, errors.Join(send.Wait(ctx), ep.Close()))
	}
	require.NotZero(t, held, "reconnecting gives no endless credit")
	for received < clients {
		receive()
	}
	require.Zero(t, server.Worker.Stats().Discarded)
}
