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

func newStopwatch(a adapter) *stopwatch { return &stopwatch{adapter: a, base: time.Now()} }

// start first times the stopwatch itself, whose cost changes with the machine's other load.
func (s *stopwatch) start() {
	s.reset()
	for range sampleOps {
		s.pause()
		s.resume()
	}
	s.overhead = float64(s.spent) / sampleOps
	s.reset()
}

func (s *stopwatch) reset() {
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
