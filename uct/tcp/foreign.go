package tcp

import (
	"cmp"
	"net/netip"

	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// The ways to connect that only C needs. See [handshake].

var (
	_ uct.CDialer = (*iface)(nil)
	_ uct.CPairer = (*iface)(nil)
)

// pairing names a connection of DialC.
type pairing struct {
	peer   netip.AddrPort
	number uint64
}

func (i *iface) DialC(peer uct.Address, h uct.Handler) (uct.Endpoint, error) {
	t, err := i.resolve(peer)
	if err != nil {
		return nil, err
	}
	p := pairing{t.at, i.dialed[t.at]}
	opening := request{number: p.number, from: i.at}.append(nil)
	e := i.numbered[p]
	if e != nil {
		e.claimed = true
		e.out.data = append(e.pending(), opening...)
		e.write(nil)
	} else if e, err = i.dial(t.at, h, handshake{pairing: p, claimed: true}, opening); err != nil {
		return nil, err
	}
	if i.dialed[t.at]++; t.at != i.at {
		i.numbered[p] = e
	}
	return e, nil
}

func (i *iface) NewEndpoint(h uct.Handler) (uct.PairedEndpoint, error) {
	if i.listener < 0 {
		return nil, ucs.ErrClosed
	}
	e := i.newEndpoint(h, unpaired)
	e.key = randomID()
	i.keyed[e.key] = e
	return e, nil
}

func (e *endpoint) Address() []byte {
	return le.AppendUint64(be.AppendUint16(nil, e.iface.at.Port()), e.key)
}

func (e *endpoint) Connect(peer uct.Address, address []byte) error {
	i := e.iface
	if len(address) < endpointAddressLength {
		return errAddress
	}
	ip, err := i.stack.host.parseDevice(peer.Device)
	if err == nil {
		err = i.pairsWith(ip)
	}
	if err != nil || e.state != unpaired {
		return cmp.Or(err, e.err)
	}
	to, key := netip.AddrPortFrom(ip, be.Uint16(address)), le.Uint64(address[2:])
	if e.peer = to; cmp.Or(i.at.Compare(to), cmp.Compare(e.key, key)) > 0 {
		return nil
	}
	if err := e.dial(to, request{paired: true, number: key, from: i.at}.append(nil)); err != nil {
		return err
	}
	delete(i.keyed, e.key)
	e.opened()
	return nil
}

func (i *iface) ListensAt(ip netip.Addr) bool {
	if ip = ip.Unmap(); ip.IsLoopback() {
		ip = loopback(ip.Is4())
	}
	return ip.WithZone("") == i.at.Addr().WithZone("")
}

func (i *iface) DeviceAt(ip netip.Addr) ([]byte, error) {
	device := i.stack.host.deviceAddress(ip.Unmap(), 0)
	return device, i.Reachable(uct.Address{Device: device, Interface: make([]byte, 2)})
}

// adopt takes over a stranger's socket and unread input.
func (e *endpoint) adopt(stranger *endpoint) {
	e.detach()
	fd := stranger.fd
	e.in, e.events = stranger.in, stranger.events
	stranger.fd, stranger.in = -1, input{}
	stranger.end(ucs.ErrClosed)
	e.own(fd)
	e.opened()
}
