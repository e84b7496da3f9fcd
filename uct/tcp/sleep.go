package tcp

import "github.com/ucxgo/ucxgo/internal/kernel/waitset"

// The signals from other goroutines.
const (
	signalRung uint32 = 1 << iota
	signalTick
)

func (r *reactor) signal(s uint32) {
	if r.signals.Or(s); r.armed.Swap(false) {
		r.wake()
	}
}

func (r *reactor) readable() (again bool) {
	r.signal(signalRung)
	return true
}

func (r *reactor) rest() {
	r.endSolo()
	r.active, r.crowd, r.burst = 0, 0, false
	if r.spent {
		r.spent = false
		r.waits.Rearm(r.epoll)
	}
}

func (r *reactor) arm() bool {
	r.armed.Store(true)
	if r.signals.Load() != 0 || len(r.gathering)+len(r.behind) > 0 {
		return false
	}
	if r.active > 0 {
		// A socket that is readable already would fire the one shot at once. Asking first
		// pays only after a burst.
		r.endSolo()
		if r.burst && len(waitset.Ready(r.epoll, r.events[:1])) > 0 {
			return false
		}
		r.rest()
	}
	return true
}
