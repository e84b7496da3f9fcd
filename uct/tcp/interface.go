package tcp

import (
	"errors"
	"fmt"
	"net/netip"

	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/internal/cause"
	"github.com/ucxgo/ucxgo/internal/kernel/mmap"
	"github.com/ucxgo/ucxgo/uct"
)

// iface is a worker's listener on one device.
type iface struct {
	leads   bool // its Progress and Arm drive the reactor for all
	reactor *reactor

	stack    *stack
	params   uct.Params
	device   device
	id       uint64
	at       netip.AddrPort
	listener int // -1 once closed
	starved  bool

	endpoints    map[*endpoint]struct{}
	strangers    []*endpoint // oldest first
	maxStrangers int
	// For connections made as C does.
	dialed   map[netip.AddrPort]uint64
	numbered map[pairing]*endpoint
	keyed    map[uint64]*endpoint
}

func (s *stack) open(d device, p uct.Params) (uct.Interface, error) {
	i := &iface{
		stack: s, params: p, device: d, id: randomID(), endpoints: map[*endpoint]struct{}{},
		dialed: map[netip.AddrPort]uint64{}, numbered: map[pairing]*endpoint{}, keyed: map[uint64]*endpoint{},
		maxStrangers: mmap.ShareOfDescriptors(maxStrangers, 8),
	}
	var err error
	if i.listener, i.at, err = s.listen(d.ip); err != nil {
		return nil, err
	}
	if err := s.join(i); err != nil {
		closeFD(i.listener)
		return nil, err
	}
	if err := i.reactor.want(unix.EPOLL_CTL_ADD, i.listener, unix.EPOLLIN); err != nil {
		return nil, errors.Join(setupError("epoll", err), i.Close())
	}
	return i, nil
}

func (i *iface) Address() uct.Address {
	h := i.stack.host
	return uct.Address{
		Device:    h.deviceAddress(i.at.Addr(), flagNative),
		Interface: le.AppendUint64(le.AppendUint64(be.AppendUint16(nil, i.at.Port()), i.id), h.digest()),
	}
}

func (i *iface) Reachable(peer uct.Address) error {
	t, err := i.resolve(peer)
	if err != nil || t.at.Addr().IsLoopback() {
		return err
	}
	return i.device.leadsTo(t.at.Addr(), i.stack.host.digest(), t.host)
}

func (i *iface) resolve(peer uct.Address) (target, error) {
	t, err := i.stack.host.parseAddress(peer)
	if err == nil {
		err = i.pairsWith(t.at.Addr())
	}
	return t, err
}

func (i *iface) pairsWith(ip netip.Addr) error {
	switch own := i.at.Addr(); {
	case ip.IsLoopback() != own.IsLoopback():
		return cause.Errorf(cause.Inapplicable, "%s does not lead to %s: loopback pairs only with loopback", own, ip)
	case ip.Is4() != own.Is4():
		return fmt.Errorf("%s and %s are of different families; set %s alike on both sides", own, ip, familiesKey.Name())
	}
	return nil
}

func (i *iface) Progress() int {
	if !i.leads || i.reactor.idles() {
		return 0
	}
	return i.reactor.progress()
}

func (i *iface) Arm() bool { return !i.leads || i.reactor.arm() }

func (i *iface) Close() error {
	if i.listener < 0 {
		return nil
	}
	for e := range i.endpoints {
		e.close()
	}
	i.reactor.release(i.listener)
	i.listener = -1
	i.stack.leave(i)
	return nil
}
