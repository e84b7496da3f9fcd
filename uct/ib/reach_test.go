package ib_test

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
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
		{roce, roce, []string{"UCX_IB_GID_INDEX=5"}, "address families differ.*::ffff:.*2001:db8"},
		{roce, elsewhere, nil, "eth0 has no route to 203.0.113"},
		{ibmock.InfiniBandHost(), otherSubnet, nil, "subnet prefixes differ.*fe80.*fec0"},
		{partitioned(0x8001), partitioned(0x8002), nil, "partitions differ.*8001.*8002"},
		{partitioned(1), partitioned(1), nil, "limited members"},
	} {
		fabric := gtest.NewFabric(t, c.a)
		a := fabric.NewNode(ucp.Options{})
		host, err := fabric.AddPeer(c.b)
		require.NoError(t, err)
		b := gtest.NewNode(t, ucp.Options{Config: gtest.Env(c.env...), Transports: []uct.Transport{ucp.RDMATransport(host)}})
		_, err = a.Worker.Connect(t.Context(), b.Worker.Address())
		require.ErrorIs(t, err, ucs.ErrUnreachable)
		require.Regexp(t, c.want, err.Error())
	}
}
