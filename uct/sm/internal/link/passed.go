package link

import (
	"context"
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/internal/kernel/mmap"
	"github.com/ucxgo/ucxgo/internal/uctext/handover"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// A passed link is a socket pair, which needs no namespace in common. The dialer sends its hello
// before it passes the other end, so the acceptor never waits for one. The dialer may keep that
// end too, so the acceptor relies on none of its flags, options or credentials.

var (
	_ handover.Passer = (*Interface)(nil)
	_ handover.Passed = (*Link)(nil)
)

// DialThrough implements [handover.Passer].
func (i *Interface) DialThrough(pass handover.Conduit, pid int, h uct.Handler) (uct.Endpoint, error) {
	if i.listener == nil {
		return nil, ucs.ErrClosed
	}
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|socketFlags, 0)
	if err != nil {
		return nil, mmap.Limit("open a Unix socket", err)
	}
	defer func() { _ = unix.Close(ends[1]) }()
	s := &socket{fd: ends[0]}
	memory, err := mmap.Alloc(memorySize(i.RingSize), true)
	if err != nil {
		return nil, errors.Join(err, s.close())
	}
	if err = s.send(helloPacket(i.RingSize), memory.File); err == nil {
		err = pass(ends[1])
	}
	if err != nil {
		return nil, errors.Join(mmap.Limit("send the rings", err), s.close(), memory.Close())
	}
	_ = memory.File.Close()
	s.passed, s.pid = true, pid
	l := newLink(i, s, memory.Data, dialer)
	l.handler, l.connected = h, true
	i.add(l)
	l.watch()
	return l.endpoint, nil
}

// AcceptPassed implements [handover.Passer].
func (i *Interface) AcceptPassed(ctx context.Context, file *os.File, pid int) {
	select {
	case i.pending <- struct{}{}:
		i.greetPassed(file, pid)
	case <-ctx.Done():
		_ = file.Close()
	}
}

// greetPassed has a place in i.pending.
func (i *Interface) greetPassed(file *os.File, pid int) {
	s := &socket{fd: int(file.Fd()), file: file, passed: true, pid: pid}
	domain, _ := unix.GetsockoptInt(s.fd, unix.SOL_SOCKET, unix.SO_DOMAIN) // -1 or 0 for what is no socket
	kind, _ := unix.GetsockoptInt(s.fd, unix.SOL_SOCKET, unix.SO_TYPE)
	if domain != unix.AF_UNIX || kind != unix.SOCK_SEQPACKET {
		i.drop(s, errGarbage)
		return
	}
	var in inbox
	if err := in.read(s.fd); err != nil {
		i.drop(s, err)
		return
	}
	i.welcome(s, &in)
}

// Conduit implements [handover.Passed].
func (l *Link) Conduit() handover.Conduit {
	if !l.shared.socket.passed {
		return nil
	}
	return func(fd int) error {
		if err := l.Err(); err != nil {
			return err
		}
		return l.shared.socket.sendRights([]byte{kindPass}, unix.UnixRights(fd))
	}
}

// receivePassed takes a packet of the peer's [Link.Conduit]. It cannot wait, so without room the
// peer sees the new link end.
func (l *Link) receivePassed(in *inbox) error {
	l.mu.Lock()
	admitted := l.admitted
	l.mu.Unlock()
	s := l.shared.socket
	if !admitted || !s.passed || len(in.packet) != 1 || len(in.files) > 1 {
		return errGarbage
	}
	for _, file := range in.files {
		select {
		case l.iface.pending <- struct{}{}:
			l.iface.greetPassed(file, s.pid)
		default:
			_ = file.Close()
		}
	}
	return nil
}
