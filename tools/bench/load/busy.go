package main

import (
	"errors"
	"fmt"
	"runtime"
	"strconv"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// busy measures the mean round trip while others want every CPU.
func (l *load) busy(others string) error {
	if others != "processes" && others != "goroutines" {
		return fmt.Errorf("processes or goroutines can be busy, not %q", others)
	}
	c, err := l.connect("tag", l.over())
	if err != nil {
		return err
	}
	if others == "goroutines" {
		defer occupyProcs()()
	} else if err := l.occupyCPUs(); err != nil {
		return err
	}
	times, err := roundTrips(c.calls[0], l.length)
	if err != nil {
		return err
	}
	return errors.Join(report(usec(times.mean()), "µs a round trip", times.String()), c.server.stop())
}

// occupyProcs starts a CPU-bound goroutine for each P.
func occupyProcs() (stop func()) {
	var stopped atomic.Bool
	for range runtime.GOMAXPROCS(0) {
		go burn(&stopped)
	}
	return func() { stopped.Store(true) }
}

func burn(stopped *atomic.Bool) {
	for !stopped.Load() { //nolint:revive // the loop is the load
	}
}

// occupyCPUs starts a CPU-bound process on each CPU that this one may use.
func (l *load) occupyCPUs() error {
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		return err
	}
	for cpu := 0; allowed.Count() > 0; cpu++ {
		if !allowed.IsSet(cpu) {
			continue
		}
		allowed.Clear(cpu)
		if _, err := l.spawn(hogRole, strconv.Itoa(cpu)); err != nil {
			return err
		}
	}
	return nil
}

func hog(cpuText string) error {
	cpu, err := strconv.Atoi(cpuText)
	if err != nil {
		return err
	}
	go func() {
		runtime.LockOSThread()
		var only unix.CPUSet
		only.Set(cpu)
		if err := unix.SchedSetaffinity(0, &only); err != nil {
			exit(err)
		}
		burn(new(atomic.Bool))
	}()
	return ready("")
}
