package perf

import (
	"runtime"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/cmd/ucxgo/internal/cpu"
)

const (
	// spins is the number of polls between yields: a few microseconds.
	spins = 64

	// How long to poll before sleeping. A sleep lasts a millisecond unless the
	// netpoller has an event, so it suits only puts that arrive as one. These
	// need it: a goroutine that merely yields keeps Go from asking the netpoller.
	nativePatience   = 100 * time.Millisecond
	emulatedPatience = 20 * time.Microsecond
)

// await polls until the peer has put want at p.
func (s *side) await(p *byte, want byte) error {
	patience := nativePatience
	if s.peerEmulates {
		patience = emulatedPatience
	}
	var start time.Time
	for {
		for range spins {
			if cpu.Peek(p) == want {
				return nil
			}
			cpu.Pause()
		}
		if err := s.ctx.Err(); err != nil {
			return err
		}
		if start.IsZero() {
			start = time.Now()
		}
		switch waited := time.Since(start); {
		case waited < patience:
			runtime.Gosched()                                        // to the worker's background goroutine
			_, _, _ = unix.RawSyscall(unix.SYS_SCHED_YIELD, 0, 0, 0) // to a peer on this core; cannot fail
		case s.ep.Err() != nil:
			return s.ep.Err()
		case waited > answerTimeout:
			return s.control.silent(answerTimeout)
		default:
			time.Sleep(emulatedPatience)
		}
	}
}
