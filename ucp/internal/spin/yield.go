package spin

import (
	"time"

	"golang.org/x/sys/unix"
)

const (
	// A yield that lasts longer than slowYield has given a time slice to a busy neighbour.
	slowYield = 500 * time.Microsecond
	// No such yield follows for banFactor times as long, which bounds the share of time lost.
	banFactor = 100
	maxBan    = 2 * time.Second
)

// yielding says whether it is safe to make way for others: for goroutines, or for processes.
// That lets a peer answer that needs our CPU. But a sleeper is woken ahead of a busy
// neighbour, while one that has yielded waits behind it.
type yielding struct {
	bannedUntil time.Duration
	// slow counts the slow yields since the last long run of quick ones. A single one is
	// most often a garbage collection or a page fault.
	slow, quick int
}

func (y *yielding) allowed(now time.Duration) bool { return now >= y.bannedUntil }

// took follows a yield that has ended at about now.
func (y *yielding) took(duration, now time.Duration) {
	if duration < slowYield {
		y.quick++
		return
	}
	if y.quick > banFactor {
		y.slow = 0
	}
	y.slow, y.quick = y.slow+1, 0
	if y.slow > 1 {
		y.bannedUntil = now + min(banFactor*duration, maxBan)
	}
}

func yieldToProcesses() { unix.RawSyscallNoError(unix.SYS_SCHED_YIELD, 0, 0, 0) }

var epoch = time.Now()

// Now reads only the monotonic clock, which takes half as long as [time.Now]. It is above 0.
func Now() time.Duration { return time.Since(epoch) + 1 }
