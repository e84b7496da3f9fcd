package ib_test

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

func TestPeersThatCannotMeetAreRefused(t *testing.T) {
	partitioned := func(pkey ibmock.Hex) ibmock.Description {
		d := ibmock.InfiniBandHost()
		d.Devices[0].Ports[0].PKeys = []ibmock.Hex{pkey}
		return d
	}
	roce, elsewhere, otherSubnet := ibmock.RoCEHost(), ibmock.RoCEHost(), ibmock.InfiniBandHost()
	elsewhere.Netdevs[0].Addresses = []netip.Prefix{netip.MustParsePrefix("203.0.113.1/24")}
	elsewhere.Devices[0].Ports[0].GIDs = []ibmock.GID{{GID: netip.MustParseAddr("::ffff:203.0.113.1"), Type: ibmock.TypeV2}}
	otherSubnet.Devices[0].Ports[0].GIDs[0].GID = netip.MustParseAddr("fec0:0:0:7::1")
	for _, c := range []struct {
		a, b ibmock.Description
		env  []string // of b
		want string
	}{
		{roce, ibmock.InfiniBandHost(), nil, "link layers differ"},
		{roce, roce, []string{"UCX_IB_GID_INDEX=2"}, "RoCE versions differ.*RoCE v2.*RoCE v1"},
		{sampleHost(t, "roce"), roce, []string{"UCX_IB_GID_INDEX=5"}, "address families differ.*::ffff:.*2001:db8"},
		{sampleHost(t, "ipv6-only"), roce, []string{"UCX_IB_GID_INDEX=3"}, "address families differ.*2001:db8.*::ffff:"},
		{sampleHost(t, "ipv6-only"), roce, []string{"UCX_IB_ROCE_SUBNETS=198.18.0.0/15"}, "address families differ"},
		{linkLocalHost(t), roce, []string{"UCX_IB_GID_INDEX=3"}, "address families differ.*UCX_IB_GID_INDEX.*fe80.*::ffff:"},
		{routedHost(1, 0x3001), otherSubnet, nil, "subnet prefixes differ.*FLID"},
		{routedHost(1, 0x3001), routedHost(2, 0x3002), []string{"UCX_IB_FLID_ROUTE=n"}, "subnet prefixes differ.*UCX_IB_FLID_ROUTE"},
		{roce, elsewhere, nil, "eth0 has no route to 203.0.113"},
		{ibmock.InfiniBandHost(), otherSubnet, nil, "subnet prefixes differ.*fe80.*fec0"},
		{partitioned(0x8001), partitioned(0x8002), nil, "partitions differ.*8001.*8002"},
		{partitioned(1), partitioned(1), nil, "limited members"},
	} {
		fabric := gtest.NewFabric(t, c.a)
		a := fabric.NewNode(ucp.Options{})
		_, err := a.Worker.Connect(t.Context(), addNode(t, fabric, c.b, c.env...).Worker.Address())
		require.ErrorIs(t, err, ucs.ErrUnreachable)
		require.Regexp(t, "(?s)"+c.want, err.Error())
	}
}

// routedHost is in an InfiniBand subnet, on the switch that routers know by flid.
func routedHost(subnet, flid int) ibmock.Description {
	d := ibmock.InfiniBandHost()
	d.Devices[0].Ports[0].GIDs = []ibmock.GID{
		{GID: netip.MustParseAddr(fmt.Sprintf("fec0:0:0:%x:2:c903:1:1", subnet))},
		{Index: 1, GID: netip.MustParseAddr(fmt.Sprintf("fec0:0:%x:%x:14:500:0:1", flid, subnet))},
	}
	return d
}

// requireOfAll fails the test for the first packet that leads to no port or is not as wanted.
func requireOfAll(t *testing.T, fabric *gtest.Fabric, wanted func(ibmock.Packet) bool) {
	fabric.Tap(func(p ibmock.Packet) {
		if (p.To == nil || !wanted(p)) && !t.Failed() {
			p.Payload = nil
			t.Errorf("a wrong packet: %+v", p)
		}
	})
}

func TestInfiniBandRouters(t *testing.T) {
	byFLID := func(p ibmock.Packet) bool { return p.DestLID == uint16(p.DestGID[4])<<8|uint16(p.DestGID[5]) }
	plain := func(p ibmock.Packet) bool { return p.DestGID == verbs.GID{} }
	byLID := func(p ibmock.Packet) bool { return !plain(p) && !byFLID(p) }
	for _, c := range []struct {
		name   string
		b      ibmock.Description
		env    []string // of b
		wanted func(ibmock.Packet) bool
	}{
		{"another subnet", routedHost(2, 0x3002), nil, byFLID},
		{"with verbs", routedHost(2, 0x3002), []string{"UCX_TLS=rc_verbs,ud_verbs"}, byFLID},
		{"one subnet", routedHost(1, 0x3002), nil, plain},
		// These peers give only the GID with the FLID, as C UCX does.
		{"another subnet's FLID", routedHost(2, 0x3002), []string{"UCX_IB_GID_INDEX=1"}, byFLID},
		{"another switch's FLID", routedHost(1, 0x3002), []string{"UCX_IB_GID_INDEX=1"}, byLID},
		{"our own FLID", routedHost(1, 0x3001), []string{"UCX_IB_GID_INDEX=1"}, byLID},
	} {
		t.Run(c.name, func(t *testing.T) {
			fabric := gtest.NewFabric(t, routedHost(1, 0x3001))
			a, b := fabric.NewNode(ucp.Options{}), addNode(t, fabric, c.b, c.env...)
			requireOfAll(t, fabric, c.wanted)
			exchange(t, a, b)
		})
	}
}

func TestADualStackHostReachesBothFamilies(t *testing.T) {
	without := func(address int) ibmock.Description {
		d := ibmock.RoCEHost()
		d.Netdevs[0].Addresses = slices.Delete(d.Netdevs[0].Addresses, address, address+1)
		d.Devices[0].Ports[0].GIDs = slices.Delete(d.Devices[0].Ports[0].GIDs, 2*address, 2*address+2)
		return d
	}
	elsewhere := ibmock.RoCEHost()
	elsewhere.Netdevs[0].Addresses[1] = netip.MustParsePrefix("203.0.113.1/24")
	for i := 2; i < 4; i++ {
		elsewhere.Devices[0].Ports[0].GIDs[i].GID = netip.MustParseAddr("::ffff:203.0.113.1")
	}
	fabric := gtest.NewFabric(t, ibmock.RoCEHost())
	a := fabric.NewNode(ucp.Options{})
	for _, c := range []struct {
		b    ibmock.Description
		ipv4 bool
	}{{without(1), false}, {without(2), true}, {ibmock.RoCEHost(), true}, {elsewhere, false}} {
		b := addNode(t, fabric, c.b)
		requireOfAll(t, fabric, func(p ibmock.Packet) bool {
			return p.From != b.Host || p.SourceGID.Addr().Is4() == c.ipv4 && !p.SourceGID.Addr().IsLinkLocalUnicast()
		})
		exchange(t, a, b)
	}
}

// linkLocalHost has a RoCE port that nobody has given an address.
func linkLocalHost(t *testing.T) ibmock.Description {
	d := sampleHost(t, "ipv6-only")
	d.Netdevs[0].Addresses = d.Netdevs[0].Addresses[1:]
	return d
}

// hostWith has a RoCE v2 port with these addresses.
func hostWith(addresses ...string) ibmock.Description {
	d := ibmock.RoCEHost()
	link, port := &d.Netdevs[0], &d.Devices[0].Ports[0]
	link.Addresses, port.GIDs = nil, nil
	for i, text := range addresses {
		address := netip.MustParsePrefix(text)
		link.Addresses = append(link.Addresses, address)
		port.GIDs = append(port.GIDs, ibmock.GID{Index: i, GID: netip.AddrFrom16(address.Addr().As16()), Type: ibmock.TypeV2, Netdev: link.Name})
	}
	return d
}

func TestAPeerWithOnlyALinkLocalGID(t *testing.T) {
	linkLocal := func(p ibmock.Packet) bool {
		return p.SourceGID.Addr().IsLinkLocalUnicast() && p.DestGID.Addr().IsLinkLocalUnicast() && p.DestGID.Addr().Is6()
	}
	withRoute, selfAssigned := linkLocalHost(t), hostWith("fe80::1:1/64", "169.254.0.1/16")
	withRoute.Netdevs[0].Routes = []netip.Prefix{netip.MustParsePrefix("::/0")}
	ipv4 := hostWith("fe80::2:1/64", "198.18.0.1/16")
	ipv4.Netdevs[0].Routes = []netip.Prefix{netip.MustParsePrefix("0.0.0.0/0")}
	for name, hosts := range map[string][2]ibmock.Description{
		"and a dual-stack one":          {linkLocalHost(t), ibmock.RoCEHost()},
		"and one with IPv4":             {linkLocalHost(t), ipv4},
		"and one with IPv6":             {linkLocalHost(t), hostWith("fe80::2:1/64", "2001:db8::2:1/64")},
		"takes no default route":        {withRoute, ibmock.RoCEHost()},
		"of each family, and IPv4":      {selfAssigned, ipv4},
		"of each family, and only IPv6": {selfAssigned, linkLocalHost(t)},
	} {
		t.Run(name, func(t *testing.T) {
			fabric := gtest.NewFabric(t, hosts[0])
			a, b := fabric.NewNode(ucp.Options{}), addNode(t, fabric, hosts[1])
			requireOfAll(t, fabric, linkLocal)
			exchange(t, a, b)
		})
	}
	t.Run("is answered from a routed GID that it has dialed", func(t *testing.T) {
		// With no route to our link-local GID it dials the first, as C UCX would.
		dialer := hostWith("fe80::1:1/128")
		dialer.Netdevs[0].Routes = []netip.Prefix{netip.MustParsePrefix("2001:db8::/64")}
		fabric := gtest.NewFabric(t, dialer)
		a := fabric.NewNode(ucp.Options{Config: gtest.Env("UCX_TLS=ud_v")})
		b := addNode(t, fabric, hostWith("fe80::2:1/64", "2001:db8::2:1/64"))
		requireOfAll(t, fabric, func(p ibmock.Packet) bool { return p.SourceGID.Addr().IsLinkLocalUnicast() == (p.From == a.Host) })
		a.Connect(b)
	})
	t.Run("is passed over for a port with an address", func(t *testing.T) {
		both, idle := ibmock.RoCEHost(), linkLocalHost(t)
		idle.Netdevs[0].Name, idle.Devices[0].Name = "idle0", "idle_0"
		for i := range idle.Devices[0].Ports[0].GIDs {
			idle.Devices[0].Ports[0].GIDs[i].Netdev = "idle0"
		}
		both.Devices[0].Ports[0].Gbps, idle.Devices[0].Ports[0].Gbps = 25, 100
		both.Netdevs, both.Devices = append(both.Netdevs, idle.Netdevs[0]), append(both.Devices, idle.Devices[0])
		fabric := gtest.NewFabric(t, ibmock.RoCEHost())
		a, b := fabric.NewNode(ucp.Options{}), addNode(t, fabric, both)
		requireOfAll(t, fabric, func(p ibmock.Packet) bool { return p.SourceGID.Addr().Is4() })
		require.NoError(t, a.Import(a.Connect(b), b.Alloc(8, ucp.RemoteWrite)).Put(t.Context(), 0, []byte{1}))
	})
}
