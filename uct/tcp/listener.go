package tcp

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"go.uber.org/zap"
	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/ucs"
)

const (
	// maxStrangers bounds the connections that have not said who they are.
	maxStrangers = 512
	acceptBurst  = 32
)

func (s *stack) listen(ip netip.Addr) (fd int, at netip.AddrPort, err error) {
	for port := int(s.ports.first); port <= int(s.ports.last); port++ {
		if fd, at, err = s.listenAt(netip.AddrPortFrom(ip, uint16(port))); err == nil {
			return fd, at, nil
		} else if !errors.Is(err, unix.EADDRINUSE) {
			return -1, at, setupError("listening on "+ip.String(), err)
		}
	}
	return -1, at, fmt.Errorf("%w: no port of %s=%s is free on %s", ucs.ErrLimit, portsKey.Name(), s.ports, ip)
}

func (s *stack) listenAt(at netip.AddrPort) (int, netip.AddrPort, error) {
	fd, err := newSocket(at.Addr(), s.PeerTimeout)
	if err != nil {
		return -1, at, err
	}
	if at.Port() != 0 {
		_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1) // or else a restart takes the next port
	}
	var bound unix.Sockaddr
	if err = unix.Bind(fd, sockaddr(at)); err == nil {
		err = unix.Listen(fd, 1<<16-1) // the kernel lowers it to somaxconn
	}
	if err == nil {
		bound, err = unix.Getsockname(fd)
	}
	if err != nil {
		closeFD(fd)
	}
	return fd, addrPort(bound), err
}

func (i *iface) accept() {
	for range acceptBurst {
		fd, from, err := unix.Accept4(i.listener, socketFlags)
		switch {
		case errors.Is(err, unix.EAGAIN):
			return
		case errors.Is(err, unix.EINTR), errors.Is(err, unix.ECONNABORTED):
			continue
		case err != nil:
			i.starve(err)
			return
		}
		if len(i.strangers) == i.maxStrangers {
			oldest := i.strangers[0]
			if oldest.read(); slices.Contains(i.strangers, oldest) {
				oldest.fail(fmt.Errorf("%w: too many connections have sent no request", ucs.ErrLimit))
			}
		}
		e := i.newEndpoint(nil, awaitMagic)
		e.peer = addrPort(from)
		if err := e.attach(fd); err != nil {
			e.close()
			i.starve(err)
			return
		}
		i.strangers = append(i.strangers, e)
		e.read()
	}
}

// starve leaves connections in the kernel's queue until the next tick, since the
// listener stays readable while we cannot take them.
func (i *iface) starve(err error) {
	i.stack.Log.Warn("tcp cannot accept connections for now", zap.Error(setupError("accepting on "+i.at.String(), err)))
	i.starved = true
	i.reactor.change(i.listener, 0)
	i.reactor.wind()
}

func (i *iface) resumeAccepting() {
	if i.starved {
		i.starved = false
		i.reactor.change(i.listener, unix.EPOLLIN)
	}
}

// forgetStranger follows the end of a handshake.
func (i *iface) forgetStranger(e *endpoint) {
	if n := slices.Index(i.strangers, e); n >= 0 {
		i.strangers = slices.Delete(i.strangers, n, n+1)
	}
}
