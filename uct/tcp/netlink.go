package tcp

import (
	"encoding/binary"
	"errors"
	"net/netip"

	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/internal/kernel/netlink"
)

var (
	native     = binary.NativeEndian
	errNoRoute = errors.New("no route")
)

// link is a network device as the kernel lists it.
type link struct {
	name, kind        string // kind is empty for hardware
	index             int
	running, loopback bool
	addresses         []netip.Addr // that can be bound, and mean something to a peer
}

func listLinks() ([]*link, error) {
	records, err := netlink.Links()
	if err != nil {
		return nil, err
	}
	var links []*link
	byIndex := map[int]*link{}
	for _, r := range records {
		flags := native.Uint32(r.Header[8:])
		l := &link{
			name: r.Text(unix.IFLA_IFNAME), kind: r.Get(unix.IFLA_LINKINFO).Text(unix.IFLA_INFO_KIND),
			index: r.Link(), loopback: flags&unix.IFF_LOOPBACK != 0,
			// RUNNING follows the carrier only after up to a second.
			running: flags&unix.IFF_UP != 0 && flags&(unix.IFF_RUNNING|unix.IFF_LOWER_UP) != 0,
		}
		links, byIndex[l.index] = append(links, l), l
	}
	records, err = netlink.Addresses()
	for _, r := range records {
		ip := r.Local()
		passing := r.Header[2]&(unix.IFA_F_TENTATIVE|unix.IFA_F_DEPRECATED) != 0 && ip.Is6()
		// A link-local IPv6 address needs a zone, for which UCX's addresses have no room.
		if l := byIndex[r.Link()]; ip.IsValid() && l != nil && !passing && (ip.Is4() || !ip.IsLinkLocalUnicast()) {
			l.addresses = append(l.addresses, ip)
		}
	}
	return links, err
}

type route struct {
	local  bool // the destination is this host
	device int
	source netip.Addr // that the kernel prefers
}

// findRoute asks how a packet would leave, without sending one. from is optional.
func findRoute(from, to netip.Addr) (route, error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.NETLINK_ROUTE)
	if err != nil {
		return route{}, err
	}
	defer closeFD(fd)
	b := make([]byte, unix.SizeofNlMsghdr+unix.SizeofRtMsg, 4096)
	copy(b[unix.SizeofNlMsghdr:], []byte{family(to), byte(to.BitLen()), byte(from.BitLen())})
	add := func(kind uint16, ip netip.Addr) {
		b = native.AppendUint16(b, uint16(unix.SizeofRtAttr+ip.BitLen()/8))
		b = append(native.AppendUint16(b, kind), ip.AsSlice()...)
	}
	if add(unix.RTA_DST, to); from.IsValid() {
		add(unix.RTA_SRC, from)
	}
	native.PutUint32(b, uint32(len(b)))
	native.PutUint16(b[4:], unix.RTM_GETROUTE)
	native.PutUint16(b[6:], unix.NLM_F_REQUEST)
	if _, err := unix.Write(fd, b); err != nil {
		return route{}, err
	}
	n, err := unix.Read(fd, b[:cap(b)]) // the kernel has answered within Write
	if err != nil {
		return route{}, err
	}
	return parseRoute(b[:n])
}

func parseRoute(b []byte) (route, error) {
	if len(b) < unix.SizeofNlMsghdr+unix.SizeofRtMsg {
		return route{}, unix.EBADMSG
	}
	body := b[unix.SizeofNlMsghdr:]
	if native.Uint16(b[4:]) == unix.NLMSG_ERROR {
		switch errno := unix.Errno(-int32(native.Uint32(body))); errno {
		case unix.ENETUNREACH, unix.EHOSTUNREACH, unix.EACCES, unix.EINVAL: // the last two: prohibit, blackhole
			return route{}, errNoRoute
		default:
			return route{}, errno
		}
	}
	a := netlink.Attributes(body[unix.SizeofRtMsg:])
	return route{local: body[7] == unix.RTN_LOCAL, device: a.Number(unix.RTA_OIF), source: a.Addr(unix.RTA_PREFSRC)}, nil
}
