package configtype

import (
	"errors"
	"net/netip"

	"github.com/ucxgo/ucxgo/ucs/config"
)

// A SubnetList allows or denies IP subnets. The zero value allows all.
type SubnetList struct{ allowList[netip.Prefix] }

// Subnets is an allow list of subnets such as 192.0.2.0/24 or 2001:db8::/32.
func Subnets() config.Type[SubnetList] {
	return allowListType[SubnetList]("subnets such as 192.0.2.0/24", parseSubnet)
}

func parseSubnet(s string) ([]netip.Prefix, error) {
	p, err := netip.ParsePrefix(s)
	if err != nil {
		return nil, errors.New("not an address/length")
	}
	if p.Addr().Is4In6() && p.Bits() >= 96 {
		p = netip.PrefixFrom(p.Addr().Unmap(), p.Bits()-96)
	}
	return []netip.Prefix{p.Masked()}, nil
}

// Allows reports whether the list allows addr. An IPv4-mapped address, as in a
// GID, counts as IPv4.
func (l SubnetList) Allows(addr netip.Addr) bool {
	return l.allows(func(p netip.Prefix) bool { return p.Contains(addr.Unmap().WithZone("")) })
}
