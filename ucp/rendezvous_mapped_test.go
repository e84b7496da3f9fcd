package ucp_test

import (
	"bytes"
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
)

// mappedPair has passed messages between two regions, so that each side maps the other's.
func mappedPair(t *testing.T, size int) (ep *ucp.Endpoint, receiver *ucp.Worker, src, dst []byte) {
	t.Helper()
	a, b := newNode(t, false, "UCX_TLS=posix"), newNode(t, false, "UCX_TLS=posix")
	ep, src, dst = a.Connect(b), a.Alloc(size, readWrite).Bytes(), b.Alloc(size, readWrite).Bytes()
	for range 20 {
		req, err := ep.StartSendTag(0, src[:64<<10])
		require.NoError(t, err)
		_, err = b.Worker.RecvTag(t.Context(), 0, 0, dst)
		require.NoError(t, errors.Join(err, req.Wait(t.Context())))
		time.Sleep(time.Millisecond)
	}
	return ep, b.Worker, src, dst
}

func TestAWindowOfMappedMessages(t *testing.T) {
	const slot = 256<<10 + 1
	sizes := []int{20_000, 32 << 10, 32<<10 + 1, 65_537, 256 << 10, slot}
	ep, receiver, src, dst := mappedPair(t, len(sizes)*slot)
	for round := range 50 {
		clear(dst)
		var waits []func(context.Context) error
		want := make([]byte, len(dst))
		for i, size := range sizes {
			payload := src[i*slot:][:size]
			copy(payload, bytes.Repeat([]byte{byte(round), byte(i), 1}, size/3+1))
			copy(want[i*slot:], payload)
			req, err1 := ep.StartSendTag(uint64(i), payload)
			future, err2 := receiver.StartRecvTag(uint64(i), ucp.ExactMask, dst[i*slot:][:slot])
			require.NoError(t, errors.Join(err1, err2))
			waits = append(waits, req.Wait, func(ctx context.Context) error { _, err := future.Wait(ctx); return err })
		}
		for _, wait := range waits {
			require.NoError(t, wait(t.Context()))
		}
		require.True(t, bytes.Equal(want, dst), "round %d", round)
	}
}

func TestAMappedSendThatIsGivenUpArrivesWholeOrNotAtAll(t *testing.T) {
	const size = 128 << 10
	ep, receiver, src, dst := mappedPair(t, size)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	delivered := 0
	for round := range 200 {
		want := bytes.Repeat([]byte{byte(round)}, size)
		copy(src, want)
		future, err1 := receiver.StartRecvTag(uint64(round), ucp.ExactMask, dst)
		req, err2 := ep.StartSendTag(uint64(round), src)
		require.NoError(t, errors.Join(err1, err2))
		if round%2 == 0 {
			future.Ready() // lets the receiver match
		}
		if err := req.Wait(ended); err != nil {
			require.ErrorIs(t, err, context.Canceled)
		}
		copy(src, bytes.Repeat([]byte{0xff}, size))
		if _, err := future.Wait(ended); err == nil {
			delivered++
			require.True(t, bytes.Equal(want, dst), "round %d", round)
		}
	}
	require.Positive(t, delivered)
}

func TestASendThatIsGivenUpBehindAFullRingDeliversNoLaterBytes(t *testing.T) {
	for _, c := range []struct {
		size     int
		shutdown bool
	}{{128 << 10, false}, {1 << 20, false}, {128 << 10, true}, {1 << 20, true}} {
		size := c.size
		var stop atomic.Bool
		stopped, resume := make(chan struct{}), make(chan struct{})
		o := options(false, "UCX_TLS=posix", "UCX_SHM_RING_SIZE=16K")
		a, b := gtest.NewNode(t, o), tappedNode(t, o, func(id uint8, _ []byte) bool {
			if id == wire.IDRTS && stop.CompareAndSwap(true, false) {
				close(stopped)
				<-resume
			}
			return true
		})
		ctx, src, dst := t.Context(), a.Alloc(size, readWrite).Bytes(), make([]byte, size)
		require.NoError(t, b.Connect(a).SendActive(ctx, 1, nil, nil))
		hello, err := a.Worker.RecvActive(ctx, 1, nil, nil)
		require.NoError(t, err)
		var future ucp.Future[ucp.TagInfo]
		var req ucp.Request
		for round := 20; round >= 0; round-- { // all but the last only map src
			future, err = b.Worker.StartRecvTag(1, ucp.ExactMask, dst)
			require.NoError(t, err)
			stop.Store(round == 0)
			req, err = hello.From.StartSendTag(1, src)
			require.NoError(t, err)
			if round > 0 {
				_, err = future.Wait(ctx)
				require.NoError(t, errors.Join(err, req.Wait(ctx)))
				time.Sleep(time.Millisecond)
			}
		}
		<-stopped
		for fits := true; fits; {
			filler, err := hello.From.StartSendTag(2, nil)
			require.NoError(t, err)
			if fits = filler.Ready(); fits {
				require.NoError(t, filler.Wait(ctx))
			}
		}
		ended, cancel := context.WithCancel(ctx)
		cancel()
		if c.shutdown {
			require.Error(t, hello.From.Shutdown(ended))
		}
		require.Error(t, req.Wait(ended))
		src[0] = 0xff
		close(resume)
		if _, err := future.Wait(ctx); err == nil {
			assert.Zero(t, dst[0], "%+v", c)
		}
	}
}
