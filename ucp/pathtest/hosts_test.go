package pathtest_test

import (
	"bytes"
	"fmt"
	"net/netip"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
	"github.com/ucxgo/ucxgo/uct/tcp"
)

const transferSize = 1 << 20

// port is one of a host's. Packets pass only between the ports of one segment.
type port struct {
	adapter int
	roce    bool
	gbps    float64
	segment int
	subnet  int // on RoCE; each port has a default route too
	// families are those of a RoCE port's routed addresses. It has a link-local one besides.
	families families
}

type families int

const (
	ipv4Only families = iota
	dualStack
	ipv6Only
	linkLocalOnly
)

// place is a port's host, and its index there.
type place struct{ host, index int }

// site is a fabric that is cut into segments.
type site struct {
	t      *testing.T
	fabric *ibmock.Fabric
	hosts  [][]port
	// lockedMemory is each host's limit, or 0.
	lockedMemory int64
	// cut has bit n while segment n carries nothing, though its ports are active.
	cut atomic.Uint64
	// cutRC is the same for RC's packets alone.
	cutRC atomic.Uint64
	// cutLong is the same for the packets that carry more than 1 KiB.
	cutLong atomic.Uint64

	mu      sync.Mutex
	written map[[2]place]int // bytes of RDMA writes, by source and destination
	sent    map[[2]place]int // the same for RC's sends
}

func newSite(t *testing.T, hosts ...[]port) *site {
	s := &site{t: t, fabric: ibmock.NewFabric(ibmock.Options{}), hosts: hosts}
	t.Cleanup(func() { require.NoError(t, s.fabric.Close()) })
	s.forget()
	s.fabric.DropIf(func(p ibmock.Packet) bool {
		from, to := ends(p)
		cut := s.cut.Load()
		if p.Type == verbs.RC {
			cut |= s.cutRC.Load()
		}
		if len(p.Payload) > 1<<10 {
			cut |= s.cutLong.Load()
		}
		return s.port(from).segment != s.port(to).segment || cut>>s.port(from).segment&1 != 0
	})
	s.fabric.Tap(s.count)
	return s
}

func (s *site) port(at place) port { return s.hosts[at.host][at.index] }

// number is a port's LID, or the last byte of its IP address.
func (at place) number() int { return 1 + 16*at.host + at.index }

func ends(p ibmock.Packet) (from, to place) {
	source, dest := int(p.SourceLID), int(p.DestLID)
	if source == 0 {
		source, dest = int(p.SourceGID[15]), int(p.DestGID[15])
	}
	return place{(source - 1) / 16, (source - 1) % 16}, place{(dest - 1) / 16, (dest - 1) % 16}
}

func (s *site) count(p ibmock.Packet) {
	if p.Type != verbs.RC || p.Reply {
		return
	}
	from, to := ends(p)
	if p.Dropped == "filter" && s.port(from).segment != s.port(to).segment {
		s.t.Errorf("there is a lane from %v to %v, which are not joined", from, to)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(p.Payload) > 0 && p.Op == verbs.OpWrite {
		s.written[[2]place{from, to}] += len(p.Payload)
	} else if from.host == 0 && p.Op == verbs.OpSend {
		s.sent[[2]place{from, to}] += len(p.Payload)
	}
}

// forget returns what has been counted, and starts again.
func (s *site) forget() (written, sent map[[2]place]int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	written, sent = s.written, s.sent
	s.written, s.sent = map[[2]place]int{}, map[[2]place]int{}
	return written, sent
}

// link is the network link of a RoCE port.
func (p port) link(name string, number int) ibmock.Netdev {
	link := ibmock.Netdev{Name: name, Addresses: []netip.Prefix{netip.MustParsePrefix(fmt.Sprintf("fe80::%x/64", number))}}
	add := func(address, route string) {
		link.Addresses = append(link.Addresses, netip.MustParsePrefix(address))
		link.Routes = append(link.Routes, netip.MustParsePrefix(route))
	}
	if p.families == ipv4Only || p.families == dualStack {
		add(fmt.Sprintf("198.18.%d.%d/24", p.subnet, number), "0.0.0.0/0")
	}
	if p.families == ipv6Only || p.families == dualStack {
		add(fmt.Sprintf("2001:db8:%x::%x/64", p.subnet, number), "::/0")
	}
	return link
}

// describe needs an adapter's ports to be listed together.
func (s *site) describe(host int) ibmock.Description {
	d := ibmock.Description{Format: 1, LockedMemory: s.lockedMemory}
	for i, p := range s.hosts[host] {
		number := place{host, i}.number()
		described := ibmock.Port{LinkLayer: "infiniband", LID: number, Gbps: p.gbps, GIDs: []ibmock.GID{
			{GID: netip.MustParseAddr(fmt.Sprintf("fe80::2:c903:1:%x", number)), Type: ibmock.TypeV1},
		}}
		if p.roce {
			link := p.link(fmt.Sprint("rail", i), number)
			d.Netdevs = append(d.Netdevs, link)
			described = ibmock.Port{LinkLayer: "ethernet", Gbps: p.gbps}
			for index, address := range link.Addresses {
				gid := netip.AddrFrom16(address.Addr().As16())
				described.GIDs = append(described.GIDs, ibmock.GID{Index: index, GID: gid, Type: ibmock.TypeV2, Netdev: link.Name})
			}
		}
		if i == 0 || p.adapter != s.hosts[host][i-1].adapter {
			d.Devices = append(d.Devices, ibmock.Device{Name: fmt.Sprint("mlx5_", p.adapter), Driver: "mlx5"})
		}
		device := &d.Devices[len(d.Devices)-1]
		device.Ports = append(device.Ports, described)
	}
	return d
}

// node starts one of a host's 8 ranks, with RDMA and tcp.
func (s *site) node(host, rank int, o ucp.Options, env ...string) *gtest.Node {
	provider, err := s.fabric.AddHost(s.describe(host))
	require.NoError(s.t, err)
	o.Transports = []uct.Transport{ucp.RDMATransport(provider), tcp.New()}
	o.Config = gtest.Env(append(env, "UCX_IB_NUM_PATHS=1", "UCX_IB_RX_QUEUE_LEN=64",
		"OMPI_COMM_WORLD_SIZE=16", fmt.Sprint("OMPI_COMM_WORLD_RANK=", 8*(host%2)+rank),
		"OMPI_COMM_WORLD_LOCAL_SIZE=8", fmt.Sprint("OMPI_COMM_WORLD_LOCAL_RANK=", rank))...)
	n := gtest.NewNode(s.t, o)
	n.Host = provider
	return n
}

// put returns the pairs of ports that a large put takes.
func (s *site) put(a *gtest.Node, ep *ucp.Endpoint, b *gtest.Node) (rails [][2]place) {
	mem := b.Alloc(transferSize, ucp.RemoteRead|ucp.RemoteWrite)
	remote, data := a.Import(ep, mem), bytes.Repeat([]byte("0123456789abcde\n"), transferSize/16)
	s.forget()
	require.NoError(s.t, remote.Put(s.t.Context(), 0, data))
	require.NoError(s.t, ep.Flush(s.t.Context()))
	require.True(s.t, bytes.Equal(data, mem.Bytes()))
	written, _ := s.forget()
	for rail := range written {
		rails = append(rails, rail)
	}
	return rails
}

// message returns the RC paths that a small message takes.
func (s *site) message(ep *ucp.Endpoint, b *gtest.Node) (paths [][2]place) {
	s.forget()
	require.NoError(s.t, ep.SendTag(s.t.Context(), 7, []byte("hello")))
	got := make([]byte, 5)
	_, err := b.Worker.RecvTag(s.t.Context(), 7, ucp.ExactMask, got)
	require.NoError(s.t, err)
	require.Equal(s.t, "hello", string(got))
	_, sent := s.forget()
	for path := range sent {
		paths = append(paths, path)
	}
	return paths
}

func (s *site) gbps(path [2]place) float64 { return min(s.port(path[0]).gbps, s.port(path[1]).gbps) }
