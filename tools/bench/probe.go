package main

import (
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/sys/cpu"
	"golang.org/x/sys/unix"
)

// distance is how far apart the two cores are. A hypervisor may move them between
// shared and separate caches every few seconds, which changes some rows threefold.
type distance string

const (
	near     distance = "near"
	far      distance = "far"
	moved    distance = "moved" // during a pair
	unprobed distance = ""

	// farFrom is the time for a cache line to cross at which far begins.
	farFrom = 130 * time.Nanosecond
)

// probe bounces a cache line between the cores for a few milliseconds.
func probe() (distance, error) {
	const batches, trips, stop = 15, 500, -1
	var line struct {
		_    cpu.CacheLinePad
		turn atomic.Int64 // odd while the echo has it
		_    cpu.CacheLinePad
	}
	// A swap, since a store could overwrite a stop.
	pass := func(from int64) bool {
		for {
			switch line.turn.Load() {
			case stop:
				return false
			case from:
				return line.turn.CompareAndSwap(from, from+1)
			}
		}
	}
	// Starved of a core, each trip would take a time slice.
	defer time.AfterFunc(2*time.Second, func() { line.turn.Store(stop) }).Stop()

	echoed := make(chan error)
	go func() {
		err := onCore(1, func() {
			for turn := int64(1); pass(turn); turn += 2 { //nolint:revive // pass does the work
			}
		})
		line.turn.Store(stop)
		echoed <- err
	}()
	var crossings []float64
	err := onCore(0, func() {
		for turn := int64(0); len(crossings) < batches; {
			start := time.Now()
			for range trips {
				if !pass(turn) {
					return
				}
				turn += 2
			}
			crossings = append(crossings, float64(time.Since(start))/(2*trips))
		}
	})
	line.turn.Store(stop)
	switch err = errors.Join(err, <-echoed); {
	case err != nil:
		return unprobed, err
	case len(crossings) < batches:
		return unprobed, errors.New("cores 0 and 1 are too busy to measure on; stop what else runs there")
	case spreadOf(crossings).median < float64(farFrom):
		return near, nil
	}
	return far, nil
}

// onCore calls f on a thread that is pinned to one core.
func onCore(core int, f func()) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var before, only unix.CPUSet
	only.Set(core)
	err := unix.SchedGetaffinity(0, &before)
	if err == nil {
		err = unix.SchedSetaffinity(0, &only)
	}
	if err != nil {
		return fmt.Errorf("cannot run on core %d: %w", core, err)
	}
	f()
	return unix.SchedSetaffinity(0, &before)
}
