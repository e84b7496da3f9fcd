package native

import (
	"net/netip"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

func netdevNamed(t *testing.T, name string) verbs.Netdev {
	netdevs, err := New().Netdevs()
	require.NoError(t, err)
	i := slices.IndexFunc(netdevs, func(n verbs.Netdev) bool { return n.Name == name })
	require.GreaterOrEqual(t, i, 0, "no %s in %v", name, netdevs)
	return netdevs[i]
}

func requireRoutes(t *testing.T, netdev string, want map[string]bool) {
	for to, want := range want {
		got, err := New().HasRoute(netdev, netip.MustParseAddr(to))
		require.NoError(t, err)
		require.Equal(t, want, got, "%s to %s", netdev, to)
	}
}

func TestLoopback(t *testing.T) {
	lo := netdevNamed(t, "lo")
	require.Contains(t, lo.Addresses, netip.MustParsePrefix("127.0.0.1/8"))
	require.Zero(t, lo.VLAN)
	requireRoutes(t, "lo", map[string]bool{"127.0.0.9": true, "::ffff:127.0.0.1": true, "203.0.113.1": false, "2001:db8:9::1": false})
	_, err := New().HasRoute("no such link", netip.IPv6Loopback())
	require.ErrorIs(t, err, syscall.ENODEV)
}
