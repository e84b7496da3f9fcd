package service_test

import (
	"context"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

func TestNothingIsLostAtAClose(t *testing.T) {
	overEachTransport(t, func(t *testing.T, tls string) {
		s, c := startServer(t, ucp.Options{}, ucp.ListenOptions{}), startClient(t, tls)
		for round := range 30 {
			size := []int{1, 3000, 400_000}[round%3]
			c.Tell(order{Dial: s.address, Tags: []uint64{1, 2, 3, 4, 5}, Size: size, Close: true})
			ep, buf := s.accept(), make([]byte, size)
			for want := range uint64(5) {
				info, err := ep.RecvTag(s.ctx, 0, 0, buf)
				require.NoError(t, err)
				require.Equal(t, want+1, info.Tag)
				require.Equal(t, payload(info.Tag, size), buf)
			}
			for range 2 {
				_, err := ep.RecvTag(s.ctx, 0, 0, buf)
				require.ErrorIs(t, err, ucs.ErrPeerClosed)
				require.ErrorIs(t, err, ucs.ErrPeerFailed)
			}
			a, err := c.Hear()
			require.NoError(t, err)
			require.Empty(t, a.Err)
		}
		require.Zero(t, s.Worker.Stats().Errors)
	})
}

func TestACrashIsToldFromAClose(t *testing.T) {
	overEachTransport(t, func(t *testing.T, tls string) {
		s := startServer(t, ucp.Options{}, ucp.ListenOptions{})
		c, ep := s.join(tls)
		waiting, err := ep.StartRecvTag(1, ucp.ExactMask, nil)
		require.NoError(t, err)
		c.do(order{Actives: []uint16{7}})
		c.Kill()
		_, err = waiting.Wait(s.ctx)
		require.ErrorIs(t, err, ucs.ErrPeerFailed)
		require.NotErrorIs(t, err, ucs.ErrPeerClosed)
		_, err = ep.RecvActive(s.ctx, 7, nil, nil)
		require.NoError(t, err, "it had arrived")
		_, err = ep.RecvAnyActive(s.ctx, nil, nil)
		require.ErrorIs(t, err, ucs.ErrPeerFailed)
	})
}

func TestAReceiveWaitsForAQuietPeerAndNotForAStoppedOne(t *testing.T) {
	overEachTransport(t, func(t *testing.T, tls string) {
		s := startServer(t, ucp.Options{Config: gtest.Env("UCX_PEER_TIMEOUT=600ms")}, ucp.ListenOptions{})
		c, ep := s.join(tls)
		waiting, err := ep.StartRecvActive(1, nil, nil)
		require.NoError(t, err)
		brief, cancel := context.WithTimeout(s.ctx, 900*time.Millisecond)
		defer cancel()
		_, err = ucp.WaitAny(brief, waiting)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		c.Signal(syscall.SIGSTOP)
		_, err = waiting.Wait(s.ctx)
		require.ErrorIs(t, err, ucs.ErrPeerFailed)
	})
}

func TestAServerTakesAnyIDAndDropsWhatItWillNotRead(t *testing.T) {
	overEachTransport(t, func(t *testing.T, tls string) {
		s := startServer(t, ucp.Options{}, ucp.ListenOptions{})
		good, fromGood := s.join(tls)
		bad, fromBad := s.join(tls)
		bad.do(order{Tags: []uint64{1, 2}, Actives: []uint16{9, 65535, 0}, Size: 10})
		m, err := fromBad.RecvActive(s.ctx, 0, nil, nil) // the last
		require.NoError(t, err)
		require.NoError(t, m.Close())
		good.do(order{Actives: []uint16{300, 4}, Size: 10})
		require.Equal(t, 4, fromBad.DiscardUnread())
		for _, id := range []uint64{300, 4} {
			m, err := s.Worker.RecvAnyActive(s.ctx, nil, make([]byte, 10))
			require.NoError(t, err)
			require.Equal(t, id, m.Tag)
			require.Same(t, fromGood, m.From)
		}

		bad.Tell(order{Tags: []uint64{3}, Size: 1 << 20}) // which waits for its receive
		require.Eventually(t, func() bool { return fromBad.DiscardUnread() == 1 }, time.Minute, time.Millisecond)
		a, err := bad.Hear()
		require.NoError(t, err)
		require.Empty(t, a.Err)
	})
}

func TestWaitingForAnyOfMany(t *testing.T) {
	overEachTransport(t, func(t *testing.T, tls string) {
		s := startServer(t, ucp.Options{}, ucp.ListenOptions{})
		c, ep := s.join(tls)
		futures := make([]ucp.Future[ucp.TagInfo], 100)
		post := func(tag int) {
			var err error
			futures[tag], err = ep.StartRecvTag(uint64(tag), ucp.ExactMask, make([]byte, 300_000))
			require.NoError(t, err)
		}
		for tag := range futures {
			post(tag)
		}
		for i, tag := range []int{57, 0, 99, 57} {
			c.Tell(order{Tags: []uint64{uint64(tag)}, Size: i * 100_000})
			if i%2 == 0 {
				index, err := ucp.WaitAny(s.ctx, futures...)
				require.NoError(t, err)
				require.Equal(t, tag, index)
			} else {
				select {
				case <-futures[tag].Done():
				case <-s.ctx.Done():
				}
			}
			info, err := futures[tag].Wait(s.ctx)
			require.NoError(t, err)
			require.Equal(t, i*100_000, info.Length)
			post(tag)
		}
		_, err := ucp.WaitAny[ucp.Request](s.ctx)
		require.ErrorIs(t, err, ucs.ErrInvalid)
		require.NoError(t, s.Worker.Close())
		<-futures[1].Done()
	})
}
