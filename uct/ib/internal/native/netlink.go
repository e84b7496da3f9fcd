package native

import (
	"net/netip"

	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/internal/kernel/netlink"
	"github.com/ucxgo/ucxgo/ucs/sysfs"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

func (p *provider) Netdevs() ([]verbs.Netdev, error) {
	p.routes.forget() // a port is read after each change of its link or addresses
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
