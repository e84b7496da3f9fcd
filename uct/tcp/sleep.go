package tcp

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
	r.active, r.crowd = 0, 0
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
		r.rest() // a socket that is readable already fires the one shot at once
	}
	return true
}
