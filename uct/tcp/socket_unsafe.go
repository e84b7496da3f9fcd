package tcp

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// These calls never block and move at most a few frames, so they skip the scheduler.

// transfer is sendmsg or recvmsg on two buffers, of which the second may be empty.
func transfer(call uintptr, fd int, first, second []byte) (int, unix.Errno) {
	vectors := [2]unix.Iovec{
		{Base: unsafe.SliceData(first), Len: uint64(len(first))},
		{Base: unsafe.SliceData(second), Len: uint64(len(second))},
	}
	m := unix.Msghdr{Iov: &vectors[0], Iovlen: 2}
	for {
		n, _, errno := unix.RawSyscall(call, uintptr(fd), uintptr(unsafe.Pointer(&m)), unix.MSG_NOSIGNAL)
		if errno != unix.EINTR {
			return int(n), errno
		}
	}
}

// transferOne is sendto or recvfrom, which cost less.
func transferOne(call uintptr, fd int, b []byte) (int, unix.Errno) {
	for {
		n, _, errno := unix.RawSyscall6(call, uintptr(fd), uintptr(unsafe.Pointer(unsafe.SliceData(b))), uintptr(len(b)),
			unix.MSG_NOSIGNAL, 0, 0)
		if errno != unix.EINTR {
			return int(n), errno
		}
	}
}

func send(fd int, first, second []byte) (int, unix.Errno) {
	if len(second) == 0 {
		return transferOne(unix.SYS_SENDTO, fd, first)
	}
	return transfer(unix.SYS_SENDMSG, fd, first, second)
}

func receive(fd int, first, second []byte) (int, unix.Errno) {
	if len(first) == 0 {
		return transferOne(unix.SYS_RECVFROM, fd, second)
	}
	return transfer(unix.SYS_RECVMSG, fd, first, second)
}

// ready returns the events that an epoll descriptor has now.
func ready(epoll int, events []unix.EpollEvent) []unix.EpollEvent {
	n, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(epoll), uintptr(unsafe.Pointer(&events[0])),
		uintptr(len(events)), 0, 0, 0)
	if errno != 0 { // without a wait there is no EINTR
		return nil
	}
	return events[:n]
}
