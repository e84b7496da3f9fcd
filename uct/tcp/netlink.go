package tcp

import (
	"encoding/binary"
	"errors"
	"iter"
	"net/netip"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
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

// attributes yields the type and value of each attribute in b.
func attributes(b []byte) iter.Seq2[uint16, []byte] {
	return func(yield func(uint16, []byte) bool) {
		for len(b) >= unix.SizeofRtAttr {
			n := int(native.Uint16(b))
			if n < unix.SizeofRtAttr || n > len(b) || !yield(native.Uint16(b[2:])&^unix.NLA_F_NESTED, b[unix.SizeofRtAttr:n]) {
				return
			}
			b = b[min((n+3)&^3, len(b)):]
		}
	}
}

func attribute(b []byte, want uint16) []byte {
	for kind, value := range attributes(b) {
		if kind == want {
			return value
		}
	}
	return nil
}

// dump returns the bodies of a table's messages, each at least header bytes.
func dump(request, header int) (bodies [][]byte, err error) {
	raw, err := syscall.NetlinkRIB(request, unix.AF_UNSPEC)
	if err != nil {
		return nil, os.NewSyscallError("netlink", err)
	}
	messages, err := syscall.ParseNetlinkMessage(raw)
	for _, m := range messages {
		if m.Header.Type >= unix.RTM_BASE && len(m.Data) >= header {
			bodies = append(bodies, m.Data)
		}
	}
	return bodies, err
}

func listLinks() ([]*link, error) {
	bodies, err := dump(unix.RTM_GETLINK, unix.SizeofIfInfomsg)
	if err != nil {
		return nil, err
	}
	var links []*link
	byIndex := map[int]*link{}
	for _, b := range bodies {
		flags, rest := native.Uint32(b[8:]), b[unix.SizeofIfInfomsg:]
		l := &link{
			name:  unix.ByteSliceToString(attribute(rest, unix.IFLA_IFNAME)),
			kind:  unix.ByteSliceToString(attribute(attribute(rest, unix.IFLA_LINKINFO), unix.IFLA_INFO_KIND)),
			index: int(native.Uint32(b[4:])), loopback: flags&unix.IFF_LOOPBACK != 0,
			// RUNNING follows the carrier only after up to a second.
			running: flags&unix.IFF_UP != 0 && flags&(unix.IFF_RUNNING|unix.IFF_LOWER_UP) != 0,
		}
		links, byIndex[l.index] = append(links, l), l
	}
	bodies, err = dump(unix.RTM_GETADDR, unix.SizeofIfAddrmsg)
	for _, b := range bodies {
		value := attribute(b[unix.SizeofIfAddrmsg:], unix.IFA_LOCAL)
		if value == nil {
			value = attribute(b[unix.SizeofIfAddrmsg:], unix.IFA_ADDRESS)
		}
		ip, ok := netip.AddrFromSlice(value)
		passing := b[2]&(unix.IFA_F_TENTATIVE|unix.IFA_F_DEPRECATED) != 0 && ip.Is6()
		// A link-local IPv6 address needs a zone, for which UCX's addresses have no room.
		if l := byIndex[int(native.Uint32(b[4:]))]; ok && l != nil && !passing && (ip.Is4() || !ip.IsLinkLocalUnicast()) {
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
	r := route{local: body[7] == unix.RTN_LOCAL}
	if index := attribute(body[unix.SizeofRtMsg:], unix.RTA_OIF); len(index) == 4 {
		r.device = int(native.Uint32(index))
	}
	r.source, _ = netip.AddrFromSlice(attribute(body[unix.SizeofRtMsg:], unix.RTA_PREFSRC))
	return r, nil
}
