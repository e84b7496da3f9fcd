package rma

import (
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/coretest"
)

func newHarness(t *testing.T) *coretest.Harness {
	t.Helper()
	return coretest.New(t, func(w *core.Worker) { Register(w, nil) })
}

func TestUnansweredImportsOfMessagesAreBounded(t *testing.T) {
	h := newHarness(t)
	ce, conn := h.Connect(t, core.NativeCaps)
	h.Do(func() {
		conn.SilentImports = true
		e := Of(ce)
		for base := range uint64(10 * maxCachedRegions) {
			require.Nil(t, e.cache.lookUp(e, coretest.PeerKey(base+1, 8)))
		}
		require.Len(t, e.remotes, maxCachedRegions)
	})
}

func importRegion(t *testing.T, ce *core.Endpoint) (r *Remote) {
	t.Helper()
	request, err := StartImport(ce, coretest.PeerKey(4096, 1<<20))
	require.NoError(t, err)
	require.NoError(t, request.Wait(t.Context(), func(op core.Operation) { r = op.(*Import).Result }))
	return r
}

func TestAHeapBufferIsRegisteredWithoutTheLock(t *testing.T) {
	h := newHarness(t)
	ce, conn := h.Connect(t, core.NativeCaps)
	h.Domain.OnCall = func() { h.Stats() } // which takes the lock
	request, err := importRegion(t, ce).StartPut(0, []byte("payload"))
	require.NoError(t, err)
	conn.Complete(t, func(local []byte) {
		require.Equal(t, "payload", string(local))
		require.EqualValues(t, 1, h.Domain.Open.Load())
	})
	require.NoError(t, request.Wait(t.Context(), nil))
	require.Zero(t, h.Domain.Open.Load())
}

func TestAnEndpointMayEndDuringARegistration(t *testing.T) {
	h := newHarness(t)
	ce, conn := h.Connect(t, core.NativeCaps)
	h.Domain.OnCall = func() {
		h.Domain.OnCall = nil
		conn.Fail(io.EOF)
	}
	require.ErrorIs(t, importRegion(t, ce).Put(t.Context(), 0, []byte("payload")), io.EOF)
	require.Zero(t, h.Domain.Open.Load())
}
