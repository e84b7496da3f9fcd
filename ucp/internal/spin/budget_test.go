package spin

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const us = time.Microsecond

// exchange plays waits against a budget, on a clock of its own.
type exchange struct {
	Budget
	now, spun time.Duration
	slept     int
}

// run plays count waits, each after a gap. An answer takes the time given by answer.
func (e *exchange) run(count int, gap time.Duration, answer func() time.Duration) {
	e.spun, e.slept = 0, 0
	for range count {
		e.now += gap
		wait, spun := answer(), time.Duration(0)
		for spun < wait && e.allows(spun) {
			spun += us / 2
		}
		if spun >= wait {
			e.succeeded(spun, e.now+spun)
		} else {
			e.failed(spun, e.now+spun)
			e.slept++
		}
		e.now += wait
		e.spun += spun
	}
}

func after(d time.Duration) func() time.Duration { return func() time.Duration { return d } }

func TestSpinningShrinksWhenItDoesNotPay(t *testing.T) {
	const count = 10000
	for name, c := range map[string]struct{ gap, answer, roundTrip time.Duration }{
		"a server of 1,000 requests a second":           {us, 1000 * us, us},
		"a server of 30,000":                            {us, 33 * us, us},
		"a client whose server has to be woken":         {1000 * us, 30 * us, us},
		"a client of 10,000 requests a second over tcp": {70 * us, 30 * us, 70 * us},
	} {
		e := exchange{Budget: NewBudget(Auto)}
		e.RoundTrip = c.roundTrip
		e.run(count, 0, after(us))
		e.run(count, c.gap, after(c.answer))
		require.Less(t, e.spun, count*sleepCost/2, name)
	}
}

func TestSpinningReturnsWhenItPays(t *testing.T) {
	for name, c := range map[string]struct{ gap, answer, roundTrip time.Duration }{
		"a rare get from an adapter": {5000 * us, 4 * us, 10 * us},
		"ping-pong over tcp":         {10 * us, 30 * us, 70 * us},
	} {
		e := exchange{Budget: NewBudget(Auto)}
		e.RoundTrip = c.roundTrip
		e.run(5000, 0, after(time.Millisecond))
		require.False(t, e.Paying(), name)
		e.run(2*lastTrial, c.gap, after(c.answer))
		e.run(1000, c.gap, after(c.answer))
		require.Zero(t, e.slept, name)
	}
}

func TestABusyExchangeOutlastsAPreemptedPeer(t *testing.T) {
	e := exchange{Budget: NewBudget(Auto)}
	e.run(1000, 0, after(us))
	e.run(5, 0, after(3*time.Millisecond))
	require.Equal(t, 5*maxSpin, e.spun)
	require.True(t, e.Paying())
}

func TestALargeTransferIsWorthASpin(t *testing.T) {
	e := exchange{Budget: NewBudget(Auto)}
	e.run(5000, 0, after(time.Millisecond))
	e.run(100, time.Millisecond, func() time.Duration {
		e.Moving(1 << 20)
		return 50 * us
	})
	require.Zero(t, e.slept)
}

func TestPolicies(t *testing.T) {
	always, never := exchange{Budget: NewBudget(Always)}, exchange{Budget: NewBudget(Never)}
	always.run(100, 0, after(time.Millisecond))
	require.Zero(t, always.slept)
	never.run(1000, 0, after(us))
	require.Zero(t, never.spun)
	require.False(t, never.Paying())
}

func TestYieldsStopBesideABusyNeighbour(t *testing.T) {
	const slice = 3 * time.Millisecond
	var y yielding
	y.took(slice, slice)
	require.True(t, y.allowed(slice), "one slow yield proves nothing")
	now, lost := slice, time.Duration(0)
	for ; now < 10*time.Second; now += 100 * us {
		if y.allowed(now) {
			now, lost = now+slice, lost+slice
			y.took(slice, now)
		}
	}
	require.Less(t, lost, now/50)

	now += maxBan
	for range 2 << maxDoublings {
		y.took(us, now)
	}
	y.took(slice, now)
	require.True(t, y.allowed(now), "the neighbour has gone")
}

func TestAPacerDoubtsThatItSharesItsCore(t *testing.T) {
	b := NewBudget(Auto)
	shared := 0
	for range 100 {
		p := Pacer{Budget: &b, idle: 1, yield: toProcesses, took: us}
		p.Worked()
		if b.SharesCore() {
			shared++
		}
	}
	require.Greater(t, shared, 80)
	require.Less(t, shared, 96, "it never looks again")
	p := Pacer{Budget: &b, idle: 1}
	p.Worked()
	require.False(t, b.SharesCore())
}

func TestAShortQueueOfRequestsStartsNoSpinning(t *testing.T) {
	e := exchange{Budget: NewBudget(Auto)}
	e.RoundTrip = 70 * us
	e.run(5000, 0, after(time.Millisecond))
	const count = 10000
	request := 0
	e.run(count, 10*us, func() time.Duration {
		request++
		if request%10 < 3 {
			return 10 * us
		}
		return 90 * us
	})
	require.Less(t, e.spun, count*sleepCost/2)
}
