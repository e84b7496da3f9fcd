package tcp

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// No call here blocks, and those that move at most maxRaw bytes skip the scheduler.
const maxRaw = 256 << 10

// transfer is sendmsg or recvmsg. vectors has room for the parts.
func transfer(call uintptr, fd int, vectors []unix.Iovec, parts ...[]byte) (int, unix.Errno) {
	size := 0
	vectors = vectors[:len(parts)]
	for i, part := range parts {
		vectors[i] = unix.Iovec{Base: unsafe.SliceData(part), Len: uint64(len(part))}
		size += len(part)
	}
	m := unix.Msghdr{Iov: &vectors[0], Iovlen: uint64(len(vectors))}
	n, errno := uintptr(0), unix.EINTR
	for errno == unix.EINTR {
		if size <= maxRaw {
			n, _, errno = unix.RawSyscall(call, uintptr(fd), uintptr(unsafe.Pointer(&m)), unix.MSG_NOSIGNAL)
		} else {
			n, _, errno = unix.Syscall(call, uintptr(fd), uintptr(unsafe.Pointer(&m)), unix.MSG_NOSIGNAL)
		}
	}
	return int(n), errno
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
	return transfer(unix.SYS_SENDMSG, fd, make([]unix.Iovec, 2), first, second)
}

func receive(fd int, first, second []byte) (int, unix.Errno) {
	if len(first) == 0 {
		return transferOne(unix.SYS_RECVFROM, fd, second)
	}
	return transfer(unix.SYS_RECVMSG, fd, make([]unix.Iovec, 2), first, second)
}

// iovecs is where the parts of a write are described to the kernel.
type iovecs [1 + 2*maxSplit]unix.Iovec

func (v *iovecs) send(fd int, parts [][]byte) (int, unix.Errno) {
	defer clear(v[:len(parts)])
	return transfer(unix.SYS_SENDMSG, fd, v[:], parts...)
}
