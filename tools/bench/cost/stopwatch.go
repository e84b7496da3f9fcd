package main

import "time"

// stopwatch adds up the time between the adapter's steps.
type stopwatch struct {
	adapter
	base         time.Time
	overhead     float64 // of timing one stretch, in nanoseconds
	spent, since time.Duration
	stretches    int
}

func newStopwatch(a adapter) *stopwatch {
	s := &stopwatch{adapter: a, base: time.Now()}
	least := time.Hour
	for range 100 {
		s.start()
		for range sampleOps {
			s.pause()
			s.resume()
		}
		least = min(least, s.spent)
	}
	s.overhead = float64(least) / sampleOps
	return s
}

func (s *stopwatch) start() {
	s.spent, s.stretches = 0, 0
	s.resume()
}

func (s *stopwatch) pause() {
	s.spent += time.Since(s.base) - s.since
	s.stretches++
}

func (s *stopwatch) resume() { s.since = time.Since(s.base) }

// step lets the adapter work, untimed.
func (s *stopwatch) step() {
	s.pause()
	s.adapter.step()
	s.resume()
}

// stop returns nanoseconds.
func (s *stopwatch) stop() float64 {
	s.pause()
	return float64(s.spent) - float64(s.stretches)*s.overhead
}
