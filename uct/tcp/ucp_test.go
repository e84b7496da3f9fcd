package tcp_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

func newNode(tb testing.TB, emulate bool) *gtest.Node {
	tb.Helper()
	return gtest.NewNode(tb, ucp.Options{AllowEmulation: emulate, Config: gtest.Env("UCX_TLS=tcp")})
}

func route(emulate bool) func(*testing.T) gtest.Route {
	return func(t *testing.T) gtest.Route {
		return gtest.Route{Initiator: newNode(t, emulate), Target: newNode(t, false), Transport: "tcp", Heap: true, Emulated: true}
	}
}

func TestRMA(t *testing.T)      { gtest.RMA(t, route(true)) }
func TestMessages(t *testing.T) { gtest.Messages(t, route(false)) }

func TestForbiddenEmulationLeavesMessagesWorking(t *testing.T) {
	a, b := newNode(t, false), newNode(t, false)
	ep, mem := a.Connect(b), b.Alloc(4096, ucp.RemoteRead|ucp.RemoteWrite)
	remote, buf := a.Import(ep, mem), []byte("payload")
	_, err := remote.StartPut(0, buf)
	require.ErrorIs(t, err, ucs.ErrNoZeroCopy)
	require.ErrorIs(t, remote.Get(t.Context(), 0, buf), ucs.ErrNoZeroCopy)
	_, err = remote.FetchAdd64(t.Context(), 0, 1)
	require.ErrorIs(t, err, ucs.ErrNoZeroCopy)

	require.NoError(t, ep.SendTag(t.Context(), 7, buf))
	got := make([]byte, len(buf))
	_, err = b.Worker.RecvTag(t.Context(), 7, ^uint64(0), got)
	require.NoError(t, err)
	require.Equal(t, "payload", string(got))
	require.Equal(t, make([]byte, 4096), mem.Bytes())
}
