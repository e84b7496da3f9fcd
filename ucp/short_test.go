package ucp_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

// ringPair has b's receives looking at the ring of ep. Ring and credit are small, so that
// both run out often.
func ringPair(t *testing.T) (ctx context.Context, ep *ucp.Endpoint, a, b *gtest.Node) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	env := []string{"UCX_TLS=posix", "UCX_SHM_RING_SIZE=16K", "UCX_MAX_UNEXPECTED=256K"}
	a, b = newNode(t, false, env...), newNode(t, false, env...)
	ep = a.Connect(b)
	for range 8 {
		require.NoError(t, ep.SendTag(ctx, 0, nil))
		_, err := b.Worker.RecvTag(ctx, 0, ucp.ExactMask, nil)
		require.NoError(t, err)
	}
	return ctx, ep, a, b
}

func numbered(n int) []byte { return binary.LittleEndian.AppendUint64(nil, uint64(n)) }

func TestShortReceivesKeepTheOrderOfPosting(t *testing.T) {
	ctx, ep, _, b := ringPair(t)
	for round := range 2000 {
		var bufs [4][8]byte
		first, err1 := b.Worker.StartRecvTag(0, 0, bufs[0][:])
		second, err2 := b.Worker.StartRecvTag(1, ucp.ExactMask, bufs[1][:])
		require.NoError(t, errors.Join(err1, err2))
		for i, tag := range []uint64{1, 1, 2, 1} {
			require.NoError(t, ep.SendTag(ctx, tag, numbered(4*round+i)))
		}
		_, err1 = b.Worker.RecvTag(ctx, 1, ucp.ExactMask, bufs[3][:])
		_, err2 = b.Worker.RecvTag(ctx, 0, 0, bufs[2][:])
		_, err3 := first.Wait(ctx)
		_, err4 := second.Wait(ctx)
		require.NoError(t, errors.Join(err1, err2, err3, err4))
		for i := range bufs {
			require.Equal(t, numbered(4*round+i), bufs[i][:])
		}
	}
}

func TestShortReceivesTruncateAndAreWaitedForOnce(t *testing.T) {
	ctx, ep, _, b := ringPair(t)
	for n := range 2000 {
		require.NoError(t, errors.Join(ep.SendTag(ctx, 1, numbered(n)), ep.SendTag(ctx, 2, numbered(n))))
		buf := bytes.Repeat([]byte{0xff}, 8)
		info, err := b.Worker.RecvTag(ctx, 0, 0, buf[:7])
		require.ErrorIs(t, err, ucs.ErrTruncated)
		require.Equal(t, ucp.TagInfo{Tag: 1, Length: 8}, info)
		require.Equal(t, byte(0xff), buf[7])

		future, err := b.Worker.StartRecvTag(0, 0, buf)
		require.NoError(t, err)
		info, err = future.Wait(ctx)
		require.NoError(t, err)
		require.Equal(t, ucp.TagInfo{Tag: 2, Length: 8}, info)
		_, err = future.Wait(ctx)
		require.ErrorIs(t, err, ucs.ErrInvalid)
	}
}

// Old messages hold all but a little of the credit, and the rest must keep coming back.
func TestShortReceivesGiveCreditBack(t *testing.T) {
	ctx, ep, _, b := ringPair(t)
	for range 1000 {
		require.NoError(t, ep.SendTag(ctx, 9, nil))
	}
	buf := make([]byte, 8)
	for n := range 5000 {
		require.NoError(t, ep.SendActive(ctx, 1, nil, numbered(n)))
		m, err := b.Worker.RecvActive(ctx, 1, nil, buf)
		require.NoError(t, err)
		require.Equal(t, numbered(n), buf[:m.Length])
	}
}

func TestMoreRequestsThanTickets(t *testing.T) {
	ctx, ep, _, b := ringPair(t)
	const count = 3000
	sends, receives, got := make([]ucp.Request, count), make([]ucp.Future[ucp.TagInfo], count), make([]byte, 8*count)
	var want []byte
	for n := range count {
		var err1, err2 error
		sends[n], err1 = ep.StartSendTag(uint64(n), numbered(n))
		receives[n], err2 = b.Worker.StartRecvTag(0, 0, got[8*n:][:8])
		require.NoError(t, errors.Join(err1, err2))
		want = append(want, numbered(n)...)
	}
	for n := count - 1; n >= 0; n-- {
		info, err := receives[n].Wait(ctx)
		require.NoError(t, errors.Join(err, sends[n].Wait(ctx)))
		require.Equal(t, uint64(n), info.Tag)
		require.ErrorIs(t, sends[n].Wait(ctx), ucs.ErrInvalid)
	}
	require.Equal(t, want, got)
}

func TestAGatheredSendWakesASleepingPeer(t *testing.T) {
	ctx, ep, _, b := ringPair(t)
	for range 20 {
		first, err := ep.StartSendTag(1, nil)
		require.NoError(t, err)
		var wg sync.WaitGroup
		wg.Go(func() {
			_, err := b.Worker.RecvTag(ctx, 2, ucp.ExactMask, nil)
			assert.NoError(t, err)
		})
		time.Sleep(3 * time.Millisecond) // for both workers to fall asleep
		second, err := ep.StartSendTag(2, nil)
		require.NoError(t, err)
		wg.Wait()
		require.NoError(t, errors.Join(first.Wait(ctx), second.Wait(ctx)))
	}
}

func TestPingPongBetweenGoroutines(t *testing.T) {
	ctx, ep, a, b := ringPair(t)
	const count = 20000
	echoed := make(chan error, 1)
	go func() {
		var err error
		for buf, n := make([]byte, 8), 0; n < count && err == nil; n++ {
			var m ucp.Message
			if m, err = b.Worker.RecvActive(ctx, 1, nil, buf); err == nil {
				err = m.From.SendTag(ctx, 2, buf)
			}
		}
		echoed <- err
	}()
	buf := make([]byte, 8)
	for n := range count {
		sent := ep.SendActive(ctx, 1, nil, numbered(n))
		if _, err := a.Worker.RecvTag(ctx, 2, ucp.ExactMask, buf); errors.Join(sent, err) != nil || !bytes.Equal(numbered(n), buf) {
			t.Fatalf("round %d: %v, %v, %x", n, sent, err, buf)
		}
	}
	require.NoError(t, <-echoed)
}

func TestManyGoroutinesStreamOnOneEndpoint(t *testing.T) {
	ctx, ep, _, b := ringPair(t)
	const tags, count = 16, 2000
	send := func(tag uint64) error {
		previous, err := ep.StartSendTag(tag, numbered(0))
		for n := 1; n < count && err == nil; n++ {
			req, failed := ep.StartSendTag(tag, numbered(n))
			previous, err = req, errors.Join(failed, previous.Wait(ctx))
		}
		return errors.Join(err, previous.Wait(ctx))
	}
	receive := func(tag uint64) error {
		buf := make([]byte, 8)
		for n := range count {
			if _, err := b.Worker.RecvTag(ctx, tag, ucp.ExactMask, buf); err != nil || !bytes.Equal(numbered(n), buf) {
				return errors.Join(err, fmt.Errorf("message %d of tag %d is %x", n, tag, buf))
			}
		}
		return nil
	}
	results := make(chan error, 2*tags)
	for tag := range uint64(tags) {
		go func() { results <- send(tag) }()
		go func() { results <- receive(tag) }()
	}
	for range 2 * tags {
		require.NoError(t, <-results)
	}
}

func TestWakingAPeerAllocatesNothing(t *testing.T) {
	ctx, ep, _, b := ringPair(t)
	var failed error
	exchange := func() {
		time.Sleep(3 * time.Millisecond) // for the receiver to fall asleep
		failed = cmp.Or(failed, ep.SendTag(ctx, 1, nil))
		time.Sleep(time.Millisecond)
		_, err := b.Worker.RecvTag(ctx, 1, ucp.ExactMask, nil)
		failed = cmp.Or(failed, err)
	}
	require.Zero(t, testing.AllocsPerRun(50, exchange))
	require.NoError(t, failed)
}
