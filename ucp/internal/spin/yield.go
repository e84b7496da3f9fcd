package spin

import (
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// A yield that lasts longer than slowYield has given a time slice to a busy neighbour.
	slowYield = 500 * time.Microsecond
	// No yield follows it for a multiple of its time, which doubles with each up to
	// 1<<maxDoublings. That bounds the share of time lost.
	maxDoublings = 7
	maxBan       = 2 * time.Second
)

// yielding says whether it is safe to make way for others, with one kind of yield.
// That lets a peer answer that needs our CPU. But a sleeper is woken ahead of a busy
// neighbour, while one that has yielded waits behind it.
type yielding struct {
	bannedUntil time.Duration
	// slow counts the slow yields since the last long run of quick ones. The first few are
	// most often a garbage collection, or a peer that is starting up.
	slow, quick int
}

func (y *yielding) allowed(now time.Duration) bool { return now >= y.bannedUntil }

// took follows a yield that has ended at about now.
func (y *yielding) took(duration, now time.Duration) {
	if duration < slowYield {
		y.quick++
		return
	}
	if y.quick > 1<<maxDoublings {
		y.slow = 0
	}
	y.bannedUntil = now + min(duration<<y.slow-duration, maxBan)
	y.slow, y.quick = min(y.slow+1, maxDoublings), 0
}

type yieldKind uint8

const (
	noYield yieldKind = iota
	toGoroutines
	toProcesses
	yieldKinds
)

func (k yieldKind) yield() {
	if k == toGoroutines {
		runtime.Gosched()
	} else {
		unix.RawSyscallNoError(unix.SYS_SCHED_YIELD, 0, 0, 0)
	}
}

var epoch = time.Now()

// Now reads only the monotonic clock, which takes half as long as [time.Now]. It is above 0.
func Now() time.Duration { return time.Since(epoch) + 1 }
