package ibmock

import (
	"net/netip"
)

// RoCEHost describes a host with mlx5_0 on eth0. GIDs 0 and 1 are link-local,
// 2 and 3 IPv4, and 4 and 5 IPv6; the odd ones are RoCE v2.
func RoCEHost() Description {
	link, port := Netdev{Name: "eth0"}, Port{LinkLayer: "ethernet"}
	for _, text := range []string{"fe80::1:1/64", "198.18.0.1/16", "2001:db8::1:1/64"} {
		address := netip.MustParsePrefix(text)
		link.Addresses = append(link.Addresses, address)
		for _, kind := range []string{TypeV1, TypeV2} {
			gid := netip.AddrFrom16(address.Addr().As16())
			port.GIDs = append(port.GIDs, GID{Index: len(port.GIDs), GID: gid, Type: kind, Netdev: link.Name})
		}
	}
	return Description{Format: format, Netdevs: []Netdev{link}, Devices: oneAdapter(port)}
}

// InfiniBandHost describes a host with mlx5_0, which has one InfiniBand port.
func InfiniBandHost() Description {
	gids := []GID{{GID: netip.MustParseAddr("fe80::2:c903:1:1"), Type: TypeV1}}
	return Description{Format: format, Devices: oneAdapter(Port{LinkLayer: "infiniband", GIDs: gids})}
}

func oneAdapter(p Port) []Device { return []Device{{Name: "mlx5_0", Driver: "mlx5", Ports: []Port{p}}} }
