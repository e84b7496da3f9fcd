package tcp

import (
	"golang.org/x/sys/unix"
)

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

func (r *reactor) setBell(op int) error {
	return unix.EpollCtl(r.bell, op, r.epoll, &unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLONESHOT})
}

func (r *reactor) awaitBell() {
	defer close(r.stopped)
	conn, err := r.bellFile.SyscallConn()
	if err != nil {
		return // closed already
	}
	var event [1]unix.EpollEvent
	_ = conn.Read(func(uintptr) bool { // until the file is closed
		if len(ready(r.bell, event[:])) > 0 {
			r.signal(signalRung)
		}
		return false
	})
}

func (r *reactor) rest() {
	r.endSolo()
	r.active, r.crowd = 0, 0
	_ = r.setBell(unix.EPOLL_CTL_MOD) // it allocates nothing, so it cannot fail
}

func (r *reactor) arm() bool {
	r.armed.Store(true)
	if r.signals.Load() != 0 || len(r.gathering)+len(r.behind) > 0 {
		return false
	}
	if r.active > 0 {
		if r.endSolo(); len(ready(r.epoll, r.events[:1])) > 0 {
			return false
		}
		r.rest()
	}
	return true
}
