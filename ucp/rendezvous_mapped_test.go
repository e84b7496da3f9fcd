package ucp_test

import (
	"bytes"
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucp"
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
