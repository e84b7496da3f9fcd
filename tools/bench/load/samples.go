package main

import (
	"fmt"
	"slices"
	"time"
)

// samples are times in rising order. There is at least one.
type samples []time.Duration

// quantileNamed returns the share of the samples that lie below p50, p99 or max.
func quantileNamed(name string) (float64, error) {
	if share, ok := map[string]float64{"p50": 0.5, "p99": 0.99, "max": 1}[name]; ok {
		return share, nil
	}
	return 0, fmt.Errorf("no quantile %q; use p50, p99 or max", name)
}

func (s samples) at(share float64) time.Duration { return s[int(share*float64(len(s)-1))] }

func (s samples) mean() time.Duration {
	var sum time.Duration
	for _, d := range s {
		sum += d
	}
	return sum / time.Duration(len(s))
}

func (s samples) String() string {
	return fmt.Sprintf("%d samples, mean %v, p50 %v, p99 %v, max %v", len(s), s.mean(), s.at(0.5), s.at(0.99), s.at(1))
}

// roundTrips times calls that follow each other at once, after a quarter as long of warm-up.
func roundTrips(call call, length time.Duration) (samples, error) {
	const shortest = 200 * time.Nanosecond
	times := make(samples, 0, min(length/shortest, 1<<26)) // so that no collection runs meanwhile
	for _, length := range []time.Duration{length / 4, length} {
		times = times[:0]
		for start, last := time.Now(), time.Duration(0); last <= length; {
			if err := call(); err != nil {
				return nil, err
			}
			now := time.Since(start)
			times, last = append(times, now-last), now
		}
	}
	slices.Sort(times)
	return times, nil
}
