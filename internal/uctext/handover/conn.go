package handover

import (
	"cmp"
	"net"
	"syscall"

	"golang.org/x/sys/unix"
)

// Conn is a TCP or Unix stream socket.
type Conn interface {
	net.Conn
	syscall.Conn
	CloseWrite() error
}

// Control makes a call with the descriptor of conn, unless that is closed.
func Control(conn Conn, call func(fd int) error) error {
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	closed := raw.Control(func(fd uintptr) { err = call(int(fd)) })
	return cmp.Or(closed, err)
}

// Duplicate returns another descriptor of conn.
func Duplicate(conn Conn) (copied int, err error) {
	err = Control(conn, func(fd int) (err error) {
		copied, err = unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
		return err
	})
	return copied, err
}
