// Package spin paces a polling loop: spin, then yield, then give up.
package spin

import (
	"runtime"

	"golang.org/x/sys/unix"
)

const (
	// burst polls take about a microsecond.
	burst = 32
	// patience is about 60 microseconds. Giving up sooner than a wake-up takes
	// would make both sides of a connection lapse into sleeping.
	patience = 32 * burst
	// fairness bounds the busy polls between two turns of other goroutines.
	fairness = 1024
)

// Pacer counts the polls of one wait. It reads no clock.
type Pacer struct {
	// Crowded makes it give up at the first idle poll: others need the CPU.
	Crowded bool
	// Shared makes it yield at the first idle poll: the peer may need our core.
	Shared bool

	idle, busy int
	yielded    bool // in the last Step
}

// Step follows each poll. It returns false when it is time to sleep.
func (p *Pacer) Step(worked bool) bool {
	p.yielded = false
	if worked {
		p.idle = 0
		p.busy++
		if p.busy%fairness == 0 {
			runtime.Gosched()
		}
		return true
	}
	if p.Crowded {
		runtime.Gosched()
		return false
	}
	p.idle++
	p.yielded = p.idle%burst == 0 || p.Shared && p.idle == 1
	if p.yielded {
		yield()
	} else {
		Pause()
	}
	return p.idle < patience
}

// SkipPolls makes the next Step yield, for a loop that has nothing to poll.
func (p *Pacer) SkipPolls() { p.idle |= burst - 1 }

// yield makes way for a goroutine, and for a process that shares our core.
func yield() {
	runtime.Gosched()
	unix.RawSyscallNoError(unix.SYS_SCHED_YIELD, 0, 0, 0)
}

// Core learns whether the peer shares our core, from waits that end right after a yield.
type Core struct {
	fed int // such waits in a row
}

// Shared is the [Pacer.Shared] of the next wait. Now and then it is false anyway: two
// sides on different cores that both yield would keep each other believing it.
func (c *Core) Shared() bool { return c.fed > 4 && c.fed%32 != 0 }

// Learn follows a wait.
func (c *Core) Learn(p *Pacer) {
	c.fed++
	if !p.yielded {
		c.fed = 0
	}
}
