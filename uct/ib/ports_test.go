package ib_test

import (
	"net/netip"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/ib"
)

// Each case changes ibmock.RoCEHost: GIDs 0 and 1 are link-local, 2 and 3 IPv4, 4
// and 5 IPv6, and the odd ones RoCE v2.
func TestTheGIDRule(t *testing.T) {
	unreadable := func(errno syscall.Errno, indexes ...int) func(*ibmock.Description, *ibmock.Port) {
		return func(_ *ibmock.Description, p *ibmock.Port) {
			for _, i := range indexes {
				p.GIDs[i].Type, p.GIDs[i].TypeErrno = "", ibmock.Errno(errno)
			}
		}
	}
	foreign := func(_ *ibmock.Description, p *ibmock.Port) {
		p.GIDs = append(p.GIDs, ibmock.GID{Index: 200, GID: netip.MustParseAddr("::ffff:203.0.113.9"), Type: ibmock.TypeV2, Netdev: "eth0"})
	}
	for _, c := range []struct {
		name          string
		change        func(*ibmock.Description, *ibmock.Port)
		env           []string
		index, hashed int
		reason        string
	}{
		{name: "plain", index: 3, hashed: 3},
		{name: "one type is missing", change: unreadable(syscall.ENOENT, 3), index: 5, hashed: 3},
		{name: "an address is hidden", change: unreadable(syscall.EINVAL, 2, 3), index: 5, hashed: 2},
		{name: "only v1 is left", change: unreadable(syscall.EINVAL, 1, 3, 5), index: 2, hashed: 3},
		{name: "all are hidden", change: unreadable(syscall.EINVAL, 0, 1, 2, 3, 4, 5), reason: "all 6 entries are skipped"},
		{name: "a read fails", change: unreadable(syscall.EACCES, 4), reason: "gid_attrs/types/4"},
		{name: "a type is unknown", index: 5, hashed: 3, change: func(_ *ibmock.Description, p *ibmock.Port) {
			p.GIDs[3].Type = "RoCE v3"
		}},
		{name: "IPv4 is only link-local", index: 5, hashed: 3, change: func(d *ibmock.Description, p *ibmock.Port) {
			d.Netdevs[0].Addresses[1] = netip.MustParsePrefix("169.254.0.1/16")
			p.GIDs[2].GID, p.GIDs[3].GID = netip.MustParseAddr("::ffff:169.254.0.1"), netip.MustParseAddr("::ffff:169.254.0.1")
		}},
		{name: "no handle works", reason: "no address handle", change: func(_ *ibmock.Description, p *ibmock.Port) {
			for i := range p.GIDs {
				p.GIDs[i].AHErrno = ibmock.Errno(syscall.ENODEV)
			}
		}},
		{name: "a foreign entry names our link", change: foreign, index: 3, hashed: 3},
		{name: "and is asked for", change: foreign, env: []string{"UCX_IB_GID_INDEX=200"}, index: 200, hashed: 4},
		{name: "none is ours", index: 3, hashed: 4, change: func(d *ibmock.Description, p *ibmock.Port) {
			foreign(d, p)
			d.Netdevs = nil
		}},
		{name: "down", reason: "down", change: func(_ *ibmock.Description, p *ibmock.Port) { p.State = "down" }},
		{name: "an empty index", env: []string{"UCX_IB_GID_INDEX=9"}, reason: "UCX_IB_GID_INDEX=3"},
		{name: "by subnet", env: []string{"UCX_IB_ROCE_SUBNETS=2001:db8::/32"}, index: 5, hashed: 3},
		{name: "by a link that is not there", env: []string{"UCX_IB_ROCE_NETDEVS=eth7"}, reason: "UCX_IB_ROCE_NETDEVS"},
		{name: "index and subnet", env: []string{"UCX_IB_GID_INDEX=3", "UCX_IB_ROCE_SUBNETS=198.18.0.0/15"}, reason: "remove one"},
		{name: "left out", env: []string{"UCX_NET_DEVICES=^mlx5_0"}, reason: "UCX_NET_DEVICES"},
	} {
		t.Run(c.name, func(t *testing.T) {
			d := ibmock.RoCEHost()
			if c.change != nil {
				c.change(&d, &d.Devices[0].Ports[0])
			}
			found, err := ucp.Survey(ucp.Options{
				Config: gtest.Env(c.env...), Logger: zap.NewNop(),
				Transports: []uct.Transport{ucp.RDMATransport(gtest.NewFabric(t, d).NewHost())},
			})
			require.NoError(t, err)
			ports := ib.Ports(found.Resources, found.Dropped)
			require.Len(t, ports, 1)
			p := ports[0]
			require.Equal(t, c.reason == "", p.Usable, p.Reason)
			require.Contains(t, p.Reason, c.reason)
			if p.Usable {
				require.Equal(t, c.index, p.GIDIndex)
				require.Len(t, p.GIDHash, c.hashed)
			}
		})
	}
}
