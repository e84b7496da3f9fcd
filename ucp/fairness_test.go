package ucp_test

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucp"
)

// It counts puts, not time: the send must not wait for the backlog to drain.
func TestSendsTakeTurnsWithEmulatedPuts(t *testing.T) {
	const size, puts = 256 << 10, 64
	fabric := gtest.NewFabric(t, ibmock.RoCEHost())
	a, b := fabric.NewNode(options(true, "UCX_TLS=ud")), fabric.NewNode(options(true, "UCX_TLS=ud"))
	ep, src, ctx := a.Connect(b), make([]byte, size), soon(t)
	remote := a.Import(ep, b.Alloc(size, ucp.RemoteWrite))

	marker := []byte("a small message")
	var putBytes, putBytesAhead int
	fabric.Tap(func(p ibmock.Packet) {
		if len(p.Payload) > 1000 {
			putBytes += len(p.Payload)
		} else if putBytesAhead == 0 && bytes.Contains(p.Payload, marker) {
			putBytesAhead = max(putBytes, 1)
		}
	})
	fabric.Pause()
	var requests []ucp.Request
	for range puts {
		requests = append(requests, must(remote.StartPut(0, src)))
	}
	requests = append(requests, must(ep.StartSendTag(1, marker)))
	fabric.Resume()
	for _, req := range requests {
		require.NoError(t, req.Wait(ctx))
	}
	require.NoError(t, ep.Flush(ctx))
	fabric.Tap(nil)
	require.NotZero(t, putBytesAhead)
	require.Less(t, putBytesAhead, size*puts/4)
}
