// Package cpu gives a benchmark what it needs from the processor: a cheap
// clock, a way to poll memory, and affinity.
package cpu

import "time"

// TicksPerSecond measures the rate of [Ticks], which takes a few milliseconds.
func TicksPerSecond() float64 {
	t0, c0 := readBoth()
	time.Sleep(2 * time.Millisecond)
	t1, c1 := readBoth()
	return float64(c1-c0) / t1.Sub(t0).Seconds()
}

// readBoth reads both clocks at one moment. It keeps the tightest of several
// tries, since any one may be preempted.
func readBoth() (at time.Time, ticks uint64) {
	best := ^uint64(0)
	for range 8 {
		before, now, after := Ticks(), time.Now(), Ticks()
		if gap := after - before; gap <= best {
			best, at, ticks = gap, now, before+gap/2
		}
	}
	return at, ticks
}
