package tcp

import (
	"errors"
	"fmt"
	"net/netip"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/internal/kernel/mmap"
	"github.com/ucxgo/ucxgo/ucs"
)

const socketFlags = unix.SOCK_NONBLOCK | unix.SOCK_CLOEXEC

func closeFD(fd int) { _ = unix.Close(fd) } // it is gone whatever the result

func sockaddr(a netip.AddrPort) unix.Sockaddr {
	if a.Addr().Is4() {
		return &unix.SockaddrInet4{Addr: a.Addr().As4(), Port: int(a.Port())}
	}
	return &unix.SockaddrInet6{Addr: a.Addr().As16(), Port: int(a.Port())}
}

func addrPort(sa unix.Sockaddr) netip.AddrPort {
	switch sa := sa.(type) {
	case *unix.SockaddrInet4:
		return netip.AddrPortFrom(netip.AddrFrom4(sa.Addr), uint16(sa.Port))
	case *unix.SockaddrInet6:
		return netip.AddrPortFrom(netip.AddrFrom16(sa.Addr), uint16(sa.Port))
	}
	return netip.AddrPort{}
}

// setupError gives a status to an error from making a socket or connection.
func setupError(what string, err error) error {
	switch {
	case errors.Is(err, unix.EMFILE), errors.Is(err, unix.ENFILE), errors.Is(err, unix.ENOMEM), errors.Is(err, unix.ENOBUFS):
		return mmap.Limit(what, err)
	case errors.Is(err, unix.ENOSPC):
		return fmt.Errorf("%w: %s: %w; raise the sysctl fs.epoll.max_user_watches", ucs.ErrExhausted, what, err)
	}
	return fmt.Errorf("%w: %s: %w", ucs.ErrUnreachable, what, err)
}

// newSocket sets the options of a connection. A listener hands them down.
func newSocket(ip netip.Addr, peerTimeout time.Duration) (int, error) {
	fd, err := unix.Socket(int(family(ip)), unix.SOCK_STREAM|socketFlags, 0)
	if err != nil {
		return -1, err
	}
	setOptions(fd, ip, peerTimeout)
	return fd, nil
}

func setOptions(fd int, ip netip.Addr, peerTimeout time.Duration) {
	_ = unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1)
	setKernelTimers(fd, peerTimeout)
	if ip.IsLoopback() {
		// Loopback has no congestion, and a default such as BBR would pace it with timers.
		// Every kernel has Reno, and lets anybody choose it.
		_ = unix.SetsockoptString(fd, unix.IPPROTO_TCP, unix.TCP_CONGESTION, "reno")
	}
}

// connect starts a connection. Until it is made, writing gives EAGAIN.
func (s *stack) connect(from netip.Addr, to netip.AddrPort) (int, error) {
	fd, err := newSocket(from, s.PeerTimeout)
	if err != nil {
		return -1, err
	}
	_ = unix.SetsockoptInt(fd, unix.IPPROTO_IP, unix.IP_BIND_ADDRESS_NO_PORT, 1) // only saves ports
	if err = unix.Bind(fd, sockaddr(netip.AddrPortFrom(from, 0))); err == nil {
		err = unix.Connect(fd, sockaddr(to))
	}
	if err != nil && !errors.Is(err, unix.EINPROGRESS) {
		closeFD(fd)
		return -1, err
	}
	return fd, nil
}
