package grace_test

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucp/internal/grace"
	"github.com/ucxgo/ucxgo/ucs"
)

const brief = 100 * time.Millisecond

func inVain(g context.Context) { <-g.Done() }

func timed(f func()) time.Duration {
	start := time.Now()
	f()
	return time.Since(start)
}

func cancelled() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

func TestContextsThatEndedTogetherShareOneGrace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, deadline := grace.New(ucs.SystemClock{}), time.Now()
		require.Equal(t, brief, timed(func() {
			for range 50 {
				ctx, cancel := context.WithDeadline(t.Context(), deadline)
				b.Wait(ctx, grace.Message, inVain)
				task, cancelTask := context.WithCancelCause(t.Context())
				cancelTask(grace.Cause(ctx))
				b.Wait(task, grace.Message, inVain)
				cancel()
			}
		}))
		require.Equal(t, brief, timed(func() { b.Wait(cancelled(), grace.Message, inVain) }))
		for range 2 {
			require.Equal(t, brief, timed(func() { b.Wait(t.Context(), grace.Goodbye, inVain) }), "it has not ended")
		}
	})
}

func TestWaitsSideBySideAreChargedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, ctx := grace.New(ucs.SystemClock{}), cancelled()
		var waiters sync.WaitGroup
		for range 10 {
			waiters.Go(func() { b.Wait(ctx, grace.Message, func(context.Context) { time.Sleep(brief / 4) }) })
		}
		waiters.Wait()
		require.Equal(t, brief*3/4, timed(func() { b.Wait(ctx, grace.Message, inVain) }))
	})
}

func TestABudgetComesBackOnlyWhileNobodyWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, ctx := grace.New(ucs.SystemClock{}), cancelled()
		require.Equal(t, 2*brief, timed(func() {
			for range 3 {
				b.Wait(ctx, grace.Message, inVain)
				b.Wait(ctx, grace.Recall, inVain)
			}
		}))
		time.Sleep(time.Second)
		require.Equal(t, brief, timed(func() { b.Wait(ctx, grace.Message, inVain) }))
	})
}

func TestStuckTransfersLeaveTheSecondWaitToLaterOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, ctx := grace.New(ucs.SystemClock{}), cancelled()
		early := b.Epoch()
		require.Equal(t, brief, timed(func() {
			for range 5 {
				b.WaitForDevice(ctx, early, inVain)
			}
		}))
		require.Equal(t, brief, timed(func() {
			for range 5 {
				b.WaitForDevice(ctx, b.Epoch(), inVain)
			}
		}))
	})
}
