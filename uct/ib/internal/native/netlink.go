package native

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/internal/kernel/netlink"
	"github.com/ucxgo/ucxgo/ucs/sysfs"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

func (*provider) Netdevs() ([]verbs.Netdev, error) {
	links, err := netlink.Links()
	if err != nil {
		return nil, err
	}
	records, err := netlink.Addresses()
	if err != nil {
		return nil, err
	}
	addresses := map[int][]netip.Prefix{}
	for _, r := range records {
		if addr := r.Local(); addr.IsValid() {
			addresses[r.Link()] = append(addresses[r.Link()], netip.PrefixFrom(addr, int(r.Header[1])))
		}
	}
	netdevs := make([]verbs.Netdev, len(links))
	for i, l := range links {
		netdevs[i] = verbs.Netdev{Name: l.Text(unix.IFLA_IFNAME), Addresses: addresses[l.Link()]}
		if info := l.Get(unix.IFLA_LINKINFO); info.Text(unix.IFLA_INFO_KIND) == "vlan" {
			netdevs[i].VLAN = info.Get(unix.IFLA_INFO_DATA).Number(unix.IFLA_VLAN_ID)
		}
		netdevs[i].BondPorts = bondPorts(sysfs.Host(), netdevs[i].Name, netdevs[i].VLAN != 0)
	}
	return netdevs, nil
}

// HasRoute looks in every table, since hosts with several rails pick one by
// source address. Asking the kernel for one route would not do: given a link, it
// takes any IPv4 address to be on it.
func (*provider) HasRoute(netdev string, to netip.Addr) (bool, error) {
	links, err := netlink.Links()
	if err != nil {
		return false, err
	}
	i := slices.IndexFunc(links, func(l netlink.Record) bool { return l.Text(unix.IFLA_IFNAME) == netdev })
	if i < 0 {
		return false, fmt.Errorf("link %s: %w", netdev, syscall.ENODEV)
	}
	to = to.Unmap().WithZone("")
	family := unix.AF_INET6
	if to.Is4() {
		family = unix.AF_INET
	}
	routes, err := netlink.Routes(family)
	return slices.ContainsFunc(routes, func(r netlink.Record) bool {
		return int(r.Header[0]) == family && covers(r, to) && leavesBy(r, links[i].Link())
	}), err
}

// covers reports whether a route delivers to an address.
func covers(r netlink.Record, to netip.Addr) bool {
	bits, kind := int(r.Header[1]), r.Header[7]
	destination := r.Addr(unix.RTA_DST)
	return (kind == unix.RTN_UNICAST || kind == unix.RTN_LOCAL) && (bits == 0 || netip.PrefixFrom(destination, bits).Contains(to))
}

func leavesBy(r netlink.Record, link int) bool {
	for hops := r.Get(unix.RTA_MULTIPATH); len(hops) >= unix.SizeofRtNexthop; {
		if int(binary.NativeEndian.Uint32(hops[4:])) == link {
			return true
		}
		n := max(unix.SizeofRtNexthop, netlink.Align(int(binary.NativeEndian.Uint16(hops))))
		hops = hops[min(n, len(hops)):]
	}
	return r.Number(unix.RTA_OIF) == link
}
