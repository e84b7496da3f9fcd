package main

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// leastPace is the share of its rate that a run must reach.
const leastPace = 0.9

// cpu measures the CPU time of a client and its server, at so many requests a second.
func (l *load) cpu(protocol, rateText string) error {
	rate, err := strconv.Atoi(rateText)
	if err != nil || rate < 1 || rate > 1e6 {
		return fmt.Errorf("the rate is from 1 to 1000000 requests a second, not %q", rateText)
	}
	c, err := l.connect(protocol, l.over())
	if err != nil {
		return err
	}
	interval := time.Second / time.Duration(rate)
	// The warm-up is paced too, since a worker learns from its traffic how to wait.
	if _, _, err := pace(c.calls, interval, l.length/4); err != nil {
		return err
	}
	before, err := c.cpuTimes()
	if err != nil {
		return err
	}
	start := time.Now()
	made, behind, err := pace(c.calls, interval, l.length)
	if err != nil {
		return err
	}
	reached := float64(made) / time.Since(start).Seconds()
	after, err := c.cpuTimes()
	if err != nil {
		return err
	}
	if l.length >= shortRun && reached < leastPace*float64(rate) {
		return fmt.Errorf("made only %.0f of %d requests a second; stop what else runs, or raise -callers", reached, rate)
	}
	own, servers := usec(after[0]-before[0])/float64(made), usec(after[1]-before[1])/float64(made)
	details := fmt.Sprintf("client %.1f, server %.1f; %.0f a second, %d of %d behind their time", own, servers, reached, behind, made)
	return errors.Join(report(own+servers, "µs of CPU a request", details), c.server.stop())
}

// cpuTimes returns what this process and the server have used.
func (c *client) cpuTimes() (times [2]time.Duration, err error) {
	const schedClock = 2 // CPUCLOCK_SCHED, as in clock_getcpuclockid(3)
	for i, pid := range []int{os.Getpid(), c.server.cmd.Process.Pid} {
		var used unix.Timespec
		if err := unix.ClockGettime(int32(^pid<<3|schedClock), &used); err != nil {
			return times, fmt.Errorf("read the CPU time of process %d: %w", pid, err)
		}
		times[i] = time.Duration(used.Nano())
	}
	return times, nil
}

// pace makes the calls in turn, one in each interval, and each on a goroutine of its own.
func pace(calls []call, interval, length time.Duration) (made, behind int, err error) {
	period := interval * time.Duration(len(calls))
	each := max(1, int(length/period))
	missed, errs := make([]int, len(calls)), make([]error, len(calls))
	var callers sync.WaitGroup
	for i, call := range calls {
		callers.Go(func() { missed[i], errs[i] = tick(call, interval*time.Duration(i+1), period, each) })
	}
	callers.Wait()
	for _, n := range missed {
		behind += n
	}
	return each * len(calls), behind, errors.Join(errs...)
}

// tick makes count calls on a schedule, and returns how many began a whole period late.
// Go's timers are too coarse for it. A timerfd wakes the goroutine through the
// runtime's poller, as a request from outside would.
func tick(call call, first, period time.Duration, count int) (behind int, err error) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return 0, err
	}
	timer := os.NewFile(uintptr(fd), "timer")
	defer func() { err = errors.Join(err, timer.Close()) }()
	schedule := unix.ItimerSpec{Value: unix.NsecToTimespec(int64(first)), Interval: unix.NsecToTimespec(int64(period))}
	if err := unix.TimerfdSettime(fd, 0, &schedule, nil); err != nil {
		return 0, err
	}
	for expirations := make([]byte, 8); count > 0; {
		if _, err := timer.Read(expirations); err != nil {
			return 0, err
		}
		due := min(count, int(binary.NativeEndian.Uint64(expirations)))
		for range due {
			if err := call(); err != nil {
				return 0, err
			}
		}
		count, behind = count-due, behind+due-1
	}
	return behind, nil
}
