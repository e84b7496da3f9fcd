package link

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// These calls cannot block, so they bypass the scheduler.

// recvmsg is [unix.Recvmsg] without the sender's address, which that allocates.
func recvmsg(fd int, p, rights []byte) (n, rightsLen, flags int, errno unix.Errno) {
	vector := unix.Iovec{Base: &p[0], Len: uint64(len(p))}
	m := unix.Msghdr{Iov: &vector, Iovlen: 1, Control: &rights[0], Controllen: uint64(len(rights))}
	got, _, errno := unix.RawSyscall(unix.SYS_RECVMSG, uintptr(fd), uintptr(unsafe.Pointer(&m)), unix.MSG_CMSG_CLOEXEC|unix.MSG_DONTWAIT)
	return int(got), int(m.Controllen), int(m.Flags), errno
}

// sendByte sends a packet of one byte, if the socket takes it.
func sendByte(fd int, b byte) {
	_, _, _ = unix.RawSyscall6(unix.SYS_SENDTO, uintptr(fd), uintptr(unsafe.Pointer(&b)), 1, unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL, 0, 0)
}
