package native

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// Links and routes come from netlink, which answers for our network namespace.
// sysfs shows the namespace of whoever mounted it.

// attributes are netlink's, by type.
type attributes map[uint16][]byte

func align(n int) int { return (n + 3) &^ 3 }

func parseAttributes(b []byte) attributes {
	all := attributes{}
	for len(b) >= unix.SizeofRtAttr {
		n := int(binary.NativeEndian.Uint16(b))
		if n < unix.SizeofRtAttr || n > len(b) {
			break
		}
		all[binary.NativeEndian.Uint16(b[2:])&^unix.NLA_F_NESTED] = b[unix.SizeofRtAttr:n]
		b = b[min(align(n), len(b)):]
	}
	return all
}

func (a attributes) text(kind uint16) string { return strings.TrimRight(string(a[kind]), "\x00") }

// number is 0 for an absent attribute.
func (a attributes) number(kind uint16) uint32 {
	var b [4]byte
	copy(b[:], a[kind])
	return binary.LittleEndian.Uint32(b[:])
}

// record is a message of a dump: a fixed header, then attributes.
type record struct {
	header []byte
	attributes
}

// link is the index in the header of a link or of an address.
func (r record) link() uint32 { return binary.NativeEndian.Uint32(r.header[4:]) }

func dump(request, family, headerSize int) ([]record, error) {
	raw, err := syscall.NetlinkRIB(request, family)
	if err != nil {
		return nil, os.NewSyscallError("netlink", err)
	}
	messages, err := syscall.ParseNetlinkMessage(raw)
	if err != nil {
		return nil, os.NewSyscallError("netlink", err)
	}
	var records []record
	for _, m := range messages {
		if m.Header.Type >= unix.NLMSG_MIN_TYPE && len(m.Data) >= headerSize {
			records = append(records, record{m.Data[:headerSize], parseAttributes(m.Data[headerSize:])})
		}
	}
	return records, nil
}

func dumpLinks() ([]record, error) {
	return dump(unix.RTM_GETLINK, unix.AF_UNSPEC, unix.SizeofIfInfomsg)
}

func (*provider) Netdevs() ([]verbs.Netdev, error) {
	links, err := dumpLinks()
	if err != nil {
		return nil, err
	}
	records, err := dump(unix.RTM_GETADDR, unix.AF_UNSPEC, unix.SizeofIfAddrmsg)
	if err != nil {
		return nil, err
	}
	addresses := map[uint32][]netip.Prefix{}
	for _, r := range records {
		own, ok := r.attributes[unix.IFA_LOCAL] // with it, IFA_ADDRESS may be the peer's
		if !ok {
			own = r.attributes[unix.IFA_ADDRESS]
		}
		if addr, ok := netip.AddrFromSlice(own); ok {
			addresses[r.link()] = append(addresses[r.link()], netip.PrefixFrom(addr, int(r.header[1])))
		}
	}
	netdevs := make([]verbs.Netdev, len(links))
	for i, l := range links {
		netdevs[i] = verbs.Netdev{Name: l.text(unix.IFLA_IFNAME), Addresses: addresses[l.link()]}
		if info := parseAttributes(l.attributes[unix.IFLA_LINKINFO]); info.text(unix.IFLA_INFO_KIND) == "vlan" {
			netdevs[i].VLAN = int(parseAttributes(info[unix.IFLA_INFO_DATA]).number(unix.IFLA_VLAN_ID))
		}
	}
	return netdevs, nil
}

// HasRoute looks in every table, since hosts with several rails pick one by
// source address. Asking the kernel for one route would not do: given a link, it
// takes any IPv4 address to be on it.
func (*provider) HasRoute(netdev string, to netip.Addr) (bool, error) {
	links, err := dumpLinks()
	if err != nil {
		return false, err
	}
	i := slices.IndexFunc(links, func(l record) bool { return l.text(unix.IFLA_IFNAME) == netdev })
	if i < 0 {
		return false, fmt.Errorf("link %s: %w", netdev, syscall.ENODEV)
	}
	to = to.Unmap().WithZone("")
	family := unix.AF_INET6
	if to.Is4() {
		family = unix.AF_INET
	}
	routes, err := dump(unix.RTM_GETROUTE, family, unix.SizeofRtMsg)
	return slices.ContainsFunc(routes, func(r record) bool {
		return int(r.header[0]) == family && r.covers(to) && r.leavesBy(links[i].link())
	}), err
}

// covers reports whether a route delivers to an address.
func (r record) covers(to netip.Addr) bool {
	bits, kind := int(r.header[1]), r.header[7]
	destination, _ := netip.AddrFromSlice(r.attributes[unix.RTA_DST])
	return (kind == unix.RTN_UNICAST || kind == unix.RTN_LOCAL) && (bits == 0 || netip.PrefixFrom(destination, bits).Contains(to))
}

func (r record) leavesBy(link uint32) bool {
	for hops := r.attributes[unix.RTA_MULTIPATH]; len(hops) >= unix.SizeofRtNexthop; {
		if binary.NativeEndian.Uint32(hops[4:]) == link {
			return true
		}
		n := max(unix.SizeofRtNexthop, align(int(binary.NativeEndian.Uint16(hops))))
		hops = hops[min(n, len(hops)):]
	}
	return r.number(unix.RTA_OIF) == link
}
