package ucp_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
)

// hastyClock reads a second later each time, and its timers never fire.
type hastyClock struct {
	*gtest.Clock
	reads *gtest.Clock
}

func (c hastyClock) Now() time.Time {
	c.reads.Advance(time.Second)
	return c.reads.Now()
}

// AfterFunc lets graces, which are shorter than a tick of the peer timeout, end at once.
func (c hastyClock) AfterFunc(d time.Duration, f func()) ucs.Timer {
	if d <= time.Second {
		return time.AfterFunc(time.Millisecond, f)
	}
	return c.Clock.AfterFunc(d, f)
}

type waiter func(context.Context) error

func waitFor[T any](f ucp.Future[T], err error) (waiter, error) {
	return func(ctx context.Context) error { _, err := f.Wait(ctx); return err }, err
}

func waitForRequest(r ucp.Request, err error) (waiter, error) { return r.Wait, err }

func TestMemoryDoesNotCloseUnderAnyOperation(t *testing.T) {
	// The node hears no answer, so whatever it starts stays pending.
	a := tappedNode(t, ucp.Options{AllowEmulation: true, Clock: hastyClock{gtest.NewClock(), gtest.NewClock()}},
		func(id uint8, _ []byte) bool {
			return id != wire.IDCompletion && id != wire.IDGetReply && id != wire.IDData
		})
	b := newNode(t, false)
	ep, w := a.Connect(b), a.Worker
	remote := a.Import(ep, b.Register(make([]byte, 64), readWrite))
	_, err := b.Connect(a).StartSendTagSync(9, make([]byte, 8))
	require.NoError(t, err)
	claimed, err := w.ClaimTag(t.Context(), 9, ucp.ExactMask)
	require.NoError(t, err)

	for name, start := range map[string]func(buf []byte) (waiter, error){
		"receive":        func(buf []byte) (waiter, error) { return waitFor(w.StartRecvTag(1, ucp.ExactMask, buf)) },
		"vector receive": func(buf []byte) (waiter, error) { return waitFor(w.StartRecvTagVector(1, 1, [][]byte{{0}, buf})) },
		"active payload": func(buf []byte) (waiter, error) { return waitFor(w.StartRecvActive(1, nil, buf)) },
		"active header":  func(buf []byte) (waiter, error) { return waitFor(w.StartRecvActive(1, buf[:0], nil)) },
		"read":           func(buf []byte) (waiter, error) { return waitForRequest(claimed.StartRead(buf)) },
		"send":           func(buf []byte) (waiter, error) { return waitForRequest(ep.StartSendTagSync(1, buf)) },
		"vector send": func(buf []byte) (waiter, error) {
			return waitForRequest(ep.StartSendTagVector(1, [][]byte{make([]byte, 1<<20), buf}))
		},
		"sent header": func(buf []byte) (waiter, error) {
			return waitForRequest(ep.StartSendActive(1, buf, make([]byte, 1<<20)))
		},
		"put": func(buf []byte) (waiter, error) { return waitForRequest(remote.StartPut(0, buf)) },
		"get": func(buf []byte) (waiter, error) { return waitForRequest(remote.StartGet(0, buf)) },
		"batch": func(buf []byte) (waiter, error) {
			return waitForRequest(ep.StartGetBatch(ucp.Batch{Blocks: []ucp.Block{{Remote: remote, Data: buf}}}))
		},
	} {
		backing := make([]byte, 64)
		wait, err := start(backing[:40]) // which only overlaps the Memory, and is older
		require.NoError(t, err, name)
		mem, beside := a.Register(backing[32:], 0), a.Register(make([]byte, 8), 0)
		require.NoError(t, beside.Close(), name)
		require.ErrorIs(t, mem.Close(), ucs.ErrTimeout, name)
		require.ErrorIs(t, wait(ended()), context.Canceled, name)
		require.NoError(t, mem.Close(), name)
	}
}
