package core_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/coretest"
)

type operation struct {
	core.Request
	recycled int
}

func (o *operation) GiveUp(ctx context.Context) {
	o.Fail(ctx.Err())
	o.Finish()
}

func (o *operation) Recycle() { o.recycled++ }

func start(h *coretest.Harness, o *operation, buf []byte) (handle core.Handle) {
	h.Do(func() {
		h.Start(&o.Request, o, "test", nil)
		h.Leases.TakeContiguous(&o.Lease, buf)
		handle = o.Handle()
	})
	return handle
}

func TestARequestIsRecycledOnlyWhenRetiredAndReleased(t *testing.T) {
	h, o := coretest.New(t, nil), new(operation)
	handle := start(h, o, make([]byte, 8))
	require.False(t, handle.Ready())
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, handle.Wait(ended), context.Canceled)
	h.Do(func() {
		require.Zero(t, o.Lease.Len(), "the buffer is the caller's again")
		require.Zero(t, o.recycled, "a part of it is still on the wire")
		require.Panics(t, o.Finish)
		o.Retire()
		require.Equal(t, 1, o.recycled)
	})

	next := start(h, o, nil)
	h.Do(func() { o.Complete(nil) })
	require.Equal(t, 1, o.recycled, "nobody has asked for the result")
	require.Equal(t, core.ErrStale, handle.Wait(t.Context()), "a handle of the earlier use")
	require.NoError(t, next.Wait(t.Context()))
	require.Equal(t, 2, o.recycled)
}

func TestEveryHandleOfAnInstantSuccessWorksOnce(t *testing.T) {
	h := coretest.New(t, nil)
	var handles []core.Handle
	for range 2000 { // more than there are tickets
		handles = append(handles, h.Succeeded())
		h.Do(func() { handles = append(handles, h.SucceededLocked()) })
	}
	for _, handle := range handles {
		op, err := handle.Claim(t.Context())
		require.NoError(t, err)
		require.Nil(t, op, "it has no result")
		require.Equal(t, core.ErrStale, handle.Wait(t.Context()))
	}
}
