package spin

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestMutexExcludes(t *testing.T) {
	const goroutines, rounds = 16, 20000
	var (
		m     Mutex
		count int
		wg    sync.WaitGroup
	)
	m.Init()
	for range goroutines {
		wg.Go(func() {
			for i := range rounds {
				m.Lock()
				if i%100 == 0 {
					m.Offer(new(Pacer))
				}
				count++
				m.Unlock()
			}
		})
	}
	wg.Wait()
	require.Equal(t, goroutines*rounds, count)
	require.False(t, m.Wanted())
	require.Zero(t, m.state.Load(), "newcomers would queue for good")
}

func TestMutexReachesAWaiter(t *testing.T) {
	var (
		m    Mutex
		stop atomic.Bool
		wg   sync.WaitGroup
	)
	m.Init()
	m.Lock()
	wg.Go(func() {
		m.Lock()
		stop.Store(true)
		m.Unlock()
	})
	require.Eventually(t, func() bool { return m.state.Load() == held|starved }, 10*time.Second, time.Millisecond)
	require.True(t, m.Wanted())
	m.Unlock()
	m.Lock()
	require.True(t, stop.Load(), "the holder overtook a starved waiter")
	m.Unlock()
	wg.Wait()
}

func TestUnlockWakesAWaiterThatSleeps(t *testing.T) {
	var (
		m  Mutex
		wg sync.WaitGroup
	)
	m.Init()
	m.Lock()
	wg.Go(func() { m.sleep(time.Hour) })
	require.Eventually(t, func() bool { return m.flagged.Load() != 0 }, 10*time.Second, time.Millisecond)
	m.UnlockUnlessFlagged(m.Unlock)
	wg.Wait()
}

func TestLeadFollowsTheAnswer(t *testing.T) {
	var l Lead
	settle := func(answer int) int {
		for range 2000 {
			l.Learn(max(answer-l.time/pauseUnit, 0))
		}
		return l.time / pauseUnit
	}
	require.InDelta(t, 5, settle(5), 1)
	require.InDelta(t, 2, settle(2), 1)
	require.Zero(t, settle(1000), "a slow answer gains nothing from a lead")
	require.Zero(t, settle(0))
}

func TestAnOfferReachesAWaiterThatSleeps(t *testing.T) {
	var (
		m    Mutex
		came bool
		wg   sync.WaitGroup
	)
	m.Init()
	m.Lock()
	wg.Go(func() {
		m.Lock()
		came = true
		m.Unlock()
	})
	require.Eventually(t, m.sleeping.Load, 10*time.Second, time.Millisecond)
	m.Offer(new(Pacer))
	require.True(t, came)
	m.Unlock()
	wg.Wait()
}
