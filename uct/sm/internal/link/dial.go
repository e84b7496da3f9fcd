package link

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/internal/kernel/mmap"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// Dial implements [uct.Dialer]. The dialer makes the rings, so it can send at once.
func (i *Interface) Dial(peer uct.Address, h uct.Handler) (uct.Endpoint, error) {
	if i.listener == nil {
		return nil, ucs.ErrClosed
	}
	if err := i.Reachable(peer); err != nil {
		return nil, err
	}
	s, err := newDetachedSocket()
	if err != nil {
		return nil, err
	}
	memory, err := mmap.Alloc(memorySize(i.RingSize), true)
	if err != nil {
		return nil, errors.Join(err, s.close())
	}
	l := newLink(i, s, memory.Data, dialer)
	l.handler = h
	i.add(l)
	address := i.socketAddress(peer.Interface[1:])
	doubt := ""
	if Host(peer.Device) != i.Host || [bootIDSize]byte(peer.Device) == [bootIDSize]byte{} {
		doubt = ", or it is on another host or in another network namespace, which a masked /proc hides"
	}
	l.tasks.Go(func() {
		err := l.connect(address, memory.File, doubt)
		_ = memory.File.Close()
		if err != nil {
			_ = l.Fail(err)
			return
		}
		l.mu.Lock()
		l.connected = true
		l.startSending()
		l.mu.Unlock()
		i.post(l)
		l.watch()
	})
	return l.endpoint, nil
}

func (l *Link) connect(address *unix.SockaddrUnix, memory *os.File, doubt string) error {
	s := l.shared.socket
	if err := l.retry(func() error { return unix.Connect(s.fd, address) }); err != nil {
		return fmt.Errorf("%w: its worker is closed or its process has ended%s: %w", ucs.ErrUnreachable, doubt, mmap.Limit("connect", err))
	}
	return mmap.Limit("send the rings", l.retry(func() error { return s.send(helloPacket(l.ringSize), memory) }))
}
