package rma

import (
	"bytes"
	"context"
	"io"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/coretest"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/uct"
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

const regionSize = 4 * maxPiece

func importRegion(t *testing.T, ce *core.Endpoint) (r *Remote) {
	t.Helper()
	request, err := StartImport(ce, coretest.PeerKey(4096, regionSize))
	require.NoError(t, err)
	op, err := request.Claim(t.Context())
	r = op.(*Import).Result
	request.ReleaseAndUnlock()
	require.NoError(t, err)
	return r
}

func TestAHeapBufferIsRegisteredWithoutTheLock(t *testing.T) {
	h := newHarness(t)
	ce, conn := h.Connect(t, core.NativeCaps)
	h.Domain.OnCall = func() { h.Stats() } // which takes the lock
	request, err := importRegion(t, ce).StartTransfer(OpPut, 0, []byte("payload"))
	require.NoError(t, err)
	conn.Complete(t, func(local []byte) {
		require.Equal(t, "payload", string(local))
		require.EqualValues(t, 1, h.Domain.Open.Load())
	})
	require.NoError(t, request.Wait(t.Context()))
	require.Zero(t, h.Domain.Open.Load())
}

func TestAnEndpointMayEndDuringARegistration(t *testing.T) {
	h := newHarness(t)
	ce, conn := h.Connect(t, core.NativeCaps)
	h.Domain.OnCall = func() {
		h.Domain.OnCall = nil
		conn.Fail(io.EOF)
	}
	require.ErrorIs(t, importRegion(t, ce).Transfer(t.Context(), OpPut, 0, []byte("payload")), io.EOF)
	require.Zero(t, h.Domain.Open.Load())
}

// putBehindOneGivenUp starts a put while the job of an earlier one, which was given up, has
// yet to run. The end of that job resumes the queue before the second put's own job has run.
func putBehindOneGivenUp(t *testing.T, h *coretest.Harness, r *Remote, payload []byte) core.Handle {
	t.Helper()
	h.Lock()
	defer h.Unlock()
	// It may still land, so it goes to other bytes.
	first, err := r.submitTransfer(OpPut, uint64(len(payload)), make([]byte, len(payload)))
	require.NoError(t, err)
	r.endpoint.sequence.started.Front().abandon(context.Canceled)
	first.Release()
	second, err := r.submitTransfer(OpPut, 0, payload)
	require.NoError(t, err)
	return second.Handle()
}

func TestATransferWaitsForItsOwnRegistration(t *testing.T) {
	h := newHarness(t)
	ce, conn := h.Connect(t, core.NativeCaps)
	request := putBehindOneGivenUp(t, h, importRegion(t, ce), []byte("payload"))
	conn.Complete(t, func(local []byte) { require.Equal(t, "payload", string(local)) })
	require.NoError(t, request.Wait(t.Context()))
	require.Zero(t, h.Domain.Open.Load())
}

func TestATransferWaitsForItsOwnCopy(t *testing.T) {
	h := newHarness(t)
	ce, conn := h.Connect(t, core.NativeCaps)
	target := make([]byte, regionSize)
	h.Do(func() {
		h.Ifaces[0].Caps.Mapped, h.Ifaces[0].Caps.Transfer = true, uct.TransferCaps{}
		conn.Mapping = &uct.Mapping{Data: target, Guard: new(atomic.Uint64)}
	})
	r := importRegion(t, ce)
	payload := bytes.Repeat([]byte{1}, regionSize/2)
	request := putBehindOneGivenUp(t, h, r, payload)
	require.NoError(t, request.Wait(t.Context()))
	require.Equal(t, len(payload), bytes.Count(target, []byte{1}))
}

// A stopped peer takes no more messages, and so our probes stay in the outbox.
func TestNativeOperationsDoNotWaitForTheOutbox(t *testing.T) {
	h := newHarness(t)
	ce, conn := h.Connect(t, core.NativeCaps)
	h.Do(func() {
		h.Ifaces[0].Caps.Transfer.Posted = true
		Of(ce).severalLanes = true // so that a put flushes its lane
		conn.Room = 0
		conn.Lane.QueueControl(wire.Control{Kind: wire.Probe})
	})
	put, err := importRegion(t, ce).StartTransfer(OpPut, 0, []byte("payload"))
	require.NoError(t, err)
	flush, err := StartFlush(ce)
	require.NoError(t, err)
	conn.Complete(t, func([]byte) {})
	require.True(t, put.Ready())
	require.True(t, flush.Ready())
	require.NoError(t, put.Wait(t.Context()))
	require.NoError(t, flush.Wait(t.Context()))
	var undelivered bool
	h.Do(func() { undelivered = ce.Undelivered() })
	require.True(t, undelivered, "a close must still wait for the outbox")
}
