package waitset

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// Ready returns the events that an epoll descriptor has now. It bypasses the scheduler.
func Ready(epoll int, events []unix.EpollEvent) []unix.EpollEvent {
	n, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(epoll), uintptr(unsafe.Pointer(&events[0])),
		uintptr(len(events)), 0, 0, 0)
	if errno != 0 { // without a wait there is no EINTR
		return nil
	}
	return events[:n]
}
