//go:build rdmalab

package gtest_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/binary"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

// crossing is an endpoint to a region behind another device.
type crossing struct {
	from, to *gtest.Node
	mem      *ucp.Memory
	ep       *ucp.Endpoint
	remote   *ucp.Remote
}

func cross(t *testing.T, tls string, env ...string) *crossing {
	return crossBetween(t, labNode(t, tls == overUD, append([]string{tls, onRxe0}, env...)...),
		labNode(t, false, append([]string{tls, onRxe1}, env...)...))
}

func crossBetween(t *testing.T, from, to *gtest.Node) *crossing {
	c := &crossing{from: from, to: to}
	c.mem, c.ep = c.to.Alloc(1<<20, readWrite), c.from.Connect(c.to)
	c.remote = c.from.Import(c.ep, c.mem)
	c.check(t, 100)
	return c
}

func (c *crossing) check(t *testing.T, size int) {
	src, dst := make([]byte, size), make([]byte, size)
	rand.Read(src)
	require.NoError(t, c.remote.Put(t.Context(), 0, src))
	require.NoError(t, c.remote.Get(t.Context(), 0, dst))
	require.True(t, bytes.Equal(src, dst))
}

// checkMessages sends more messages before the first is received than a short receive queue holds.
func (c *crossing) checkMessages(t *testing.T) {
	const count, step = 60, 100
	src, dst := make([]byte, count*step), make([]byte, count*step)
	rand.Read(src)
	for n := range count {
		require.NoError(t, c.ep.SendTag(t.Context(), 1, src[n*step:]))
	}
	for n := range count {
		_, err := c.to.Worker.RecvTag(t.Context(), 1, ucp.ExactMask, dst[n*step:])
		require.NoError(t, err)
		require.True(t, bytes.Equal(src[n*step:], dst[n*step:]))
	}
}

// fails returns the error that ends the endpoint.
func (c *crossing) fails(t *testing.T) error {
	err := c.remote.Get(t.Context(), 0, make([]byte, 8))
	require.ErrorIs(t, err, ucs.ErrPeerFailed)
	<-c.ep.Done()
	t.Log(err)
	return err
}

// recovers connects the same two workers again.
func (c *crossing) recovers(t *testing.T) {
	require.EventuallyWithT(t, func(attempt *assert.CollectT) {
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		ep, err := c.from.Worker.Connect(ctx, c.to.Worker.Address())
		require.NoError(attempt, err)
		c.remote, err = ep.Import(ctx, c.mem.Export())
		require.NoError(attempt, err)
		// An endpoint that was made while the port was coming back may have only UD.
		_, err = c.remote.Explain(ucp.OpPut, nil)
		require.NoError(attempt, err)
	}, 15*time.Second, 100*time.Millisecond)
	c.check(t, 64<<10)
}

// packet is what a capture shows of a RoCE v2 packet.
type packet struct {
	source       netip.Addr
	trafficClass uint8
	datagram     bool
}

// capture listens on lab1. The function returns the kinds of packet that have arrived.
func capture(t *testing.T) func() map[packet]bool {
	const all = unix.ETH_P_ALL << 8 // in network byte order
	inLab(t)
	link, err := net.InterfaceByName("lab1")
	require.NoError(t, err)
	fd, err := unix.Socket(unix.AF_PACKET, unix.SOCK_DGRAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, unix.Close(fd)) })
	require.NoError(t, unix.Bind(fd, &unix.SockaddrLinklayer{Protocol: all, Ifindex: link.Index}))
	return func() map[packet]bool {
		seen, ip := map[packet]bool{}, make([]byte, 128)
		for {
			_, from, err := unix.Recvfrom(fd, ip, 0)
			if err != nil {
				require.ErrorIs(t, err, unix.EAGAIN)
				return seen
			}
			if p, ok := parseRoCE(ip); ok && from.(*unix.SockaddrLinklayer).Pkttype == unix.PACKET_HOST {
				seen[p] = true
			}
		}
	}
}

func parseRoCE(ip []byte) (p packet, ok bool) {
	const rocePort, udOpcodes = 4791, 3
	var udp []byte
	switch {
	case ip[0] == 0x45 && ip[9] == unix.IPPROTO_UDP:
		p, udp = packet{source: netip.AddrFrom4([4]byte(ip[12:])), trafficClass: ip[1]}, ip[20:]
	case ip[0]>>4 == 6 && ip[6] == unix.IPPROTO_UDP:
		p, udp = packet{source: netip.AddrFrom16([16]byte(ip[8:])), trafficClass: ip[0]<<4 | ip[1]>>4}, ip[40:]
	default:
		return p, false
	}
	p.datagram = udp[8]>>5 == udOpcodes
	return p, binary.BigEndian.Uint16(udp[2:]) == rocePort
}

func TestLabTrafficClassAndSource(t *testing.T) {
	for _, c := range []struct {
		source string
		class  uint8
		env    []string
	}{
		{"192.0.2.1", 96, []string{"UCX_IB_TRAFFIC_CLASS=96"}},
		{"2001:db8::1", 40, []string{"UCX_IB_TRAFFIC_CLASS=40", "UCX_IB_GID_INDEX=2"}},
	} {
		t.Run(c.source, func(t *testing.T) {
			arrived, source := capture(t), netip.MustParseAddr(c.source)
			cross(t, overRC, c.env...)
			require.Equal(t, map[packet]bool{{source, c.class, true}: true, {source, c.class, false}: true}, arrived())
		})
	}
}

func TestLabDualStack(t *testing.T) {
	both, ipv6 := labNode(t, false, overRC, onRxe0), labNode(t, false, overRC, onRxe1, "UCX_IB_ROCE_SUBNETS=2001:db8::/32")
	arrived, source := capture(t), netip.MustParseAddr("2001:db8::1")
	crossBetween(t, both, ipv6)
	crossBetween(t, ipv6, both)
	require.Equal(t, map[packet]bool{{source, 106, true}: true, {source, 106, false}: true}, arrived())
}

func TestLabLinkLocal(t *testing.T) {
	both, bare := labNode(t, false, overRC, onRxe0), labNode(t, false, overRC, onRxe1, "UCX_IB_ROCE_SUBNETS=fe80::/10")
	arrived := capture(t)
	crossBetween(t, bare, both).check(t, 64<<10)
	crossBetween(t, both, bare).check(t, 64<<10)
	packets := arrived()
	require.Len(t, packets, 2, "UD and RC")
	for p := range packets {
		require.True(t, p.source.IsLinkLocalUnicast(), p.source)
	}
}

func TestLabWithoutSRQ(t *testing.T) {
	own := labNode(t, false, overRC, onRxe0, "UCX_RC_USE_SRQ=n", "UCX_RC_RX_QUEUE_LEN=16")
	for _, setting := range []string{"UCX_RC_USE_SRQ=n", "UCX_RC_USE_SRQ=y"} {
		other := labNode(t, false, overRC, onRxe1, setting)
		for _, c := range []*crossing{crossBetween(t, own, other), crossBetween(t, other, own)} {
			c.checkMessages(t)
			c.check(t, 64<<10)
			require.NoError(t, c.ep.Close())
		}
	}
}

func TestLabPacketLoss(t *testing.T) {
	for _, tls := range []string{overRC, overUD} {
		t.Run(tls, func(t *testing.T) {
			for _, link := range []string{"lab0", "lab1"} {
				change(t, "tc qdisc add dev "+link+" root netem loss 2%", "tc qdisc del dev "+link+" root")
			}
			c := cross(t, tls, "UCX_RC_TIMEOUT=130ms")
			for range 24 {
				c.check(t, 128<<10)
			}
			require.Regexp(t, `dropped [1-9]`, run(t, "tc -s qdisc show dev lab0"))
		})
	}
}

// The adapter would resend after a minute, so it is our probe that ends the wait.
func TestLabLostLastPacket(t *testing.T) {
	c := cross(t, overRC, "UCX_RC_TIMEOUT=60s")
	c.mem.Bytes()[0] = 7
	dst := make([]byte, 1)
	run(t, "tc qdisc add dev lab1 ingress", "tc filter add dev lab1 ingress protocol ip flower ip_proto udp dst_port 4791 action drop")
	get, err := c.remote.StartGet(0, dst)
	ready := err == nil && get.Ready()
	run(t, "tc qdisc del dev lab1 ingress")
	require.NoError(t, err)
	require.False(t, ready)
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	require.NoError(t, get.Wait(ctx))
	require.Equal(t, []byte{7}, dst)
}

func TestLabRetryExceeded(t *testing.T) {
	c := cross(t, overRC, "UCX_RC_RETRY_COUNT=3", "UCX_RC_TIMEOUT=130ms", "UCX_IB_SL=3")
	run(t, "tc qdisc add dev lab1 ingress", "tc filter add dev lab1 ingress protocol ip flower ip_proto udp dst_port 4791 action drop")
	err := func() error {
		defer run(t, "tc qdisc del dev lab1 ingress")
		return c.fails(t)
	}()
	for _, fact := range []string{"retry exceeded", "rxe0:1", "QP", "SL 3", "192.0.2.1", "192.0.2.2"} {
		require.ErrorContains(t, err, fact)
	}
	c.recovers(t)
}

func TestLabLinkDown(t *testing.T) {
	c := cross(t, overRC, "UCX_PEER_TIMEOUT=4s")
	func() {
		run(t, "ip link set lab0 down")
		defer run(t, "ip link set lab0 up")
		require.ErrorContains(t, c.fails(t), "rxe0:1")
	}()
	c.recovers(t)
}

// This comes last, as it leaves the address at another index.
func TestLabGIDChange(t *testing.T) {
	c := cross(t, overRC, "UCX_PEER_TIMEOUT=4s")
	before := gidIndex(t, "192.0.2.1")
	batch(t, "ip", []string{"address del 192.0.2.1/24 dev lab0", "address add 192.0.2.1/24 dev lab0"})
	require.NotEqual(t, before, gidIndex(t, "192.0.2.1"), "the QP holds the old entry")
	c.check(t, 64<<10)
	c.checkMessages(t)
	require.Positive(t, c.ep.Stats().Repairs)
	c.recovers(t)
}

// The kernel refuses to pin such pages for writing.
func TestLabReadOnlySource(t *testing.T) {
	c := cross(t, overRC)
	src, err := unix.Mmap(-1, 0, 64<<10, unix.PROT_READ, unix.MAP_PRIVATE|unix.MAP_ANON)
	require.NoError(t, err)
	defer func() { require.NoError(t, unix.Munmap(src)) }()
	c.check(t, len(src))
	require.NoError(t, c.remote.Put(t.Context(), 0, src))
	back := []byte{1}
	require.NoError(t, c.remote.Get(t.Context(), 1000, back))
	require.Zero(t, back[0])
}

// Before Linux 6.2 an adapter cannot pin a shared mapping that is read-only.
func TestLabReadOnlyFile(t *testing.T) {
	c := cross(t, overRC)
	want := make([]byte, 256<<10)
	rand.Read(want)
	name := filepath.Join(t.TempDir(), "source")
	require.NoError(t, os.WriteFile(name, want, 0o600))
	file, err := os.Open(name)
	require.NoError(t, err)
	defer func() { require.NoError(t, file.Close()) }()
	for _, flags := range []int{unix.MAP_PRIVATE, unix.MAP_SHARED} {
		src, err := unix.Mmap(int(file.Fd()), 0, len(want), unix.PROT_READ, flags)
		require.NoError(t, err)
		for _, size := range []int{8, 4096, len(want)} {
			got := make([]byte, size)
			receive, err := c.to.Worker.StartRecvTag(1, ucp.ExactMask, got)
			require.NoError(t, err)
			require.NoError(t, c.ep.SendTag(t.Context(), 1, src[:size]))
			_, err = receive.Wait(t.Context())
			require.NoError(t, err)
			require.True(t, bytes.Equal(want[:size], got))

			c.check(t, size)
			err = c.remote.Put(t.Context(), 0, src[:size])
			t.Logf("a put of %d bytes with flags %#x: %v", size, flags, err)
			if err != nil && flags == unix.MAP_SHARED && size == len(want) {
				require.ErrorIs(t, err, ucs.ErrAccess)
			} else {
				require.NoError(t, err)
				require.NoError(t, c.remote.Get(t.Context(), 0, got))
				require.True(t, bytes.Equal(want[:size], got))
			}
			require.ErrorIs(t, c.remote.Get(t.Context(), 0, src[:size]), ucs.ErrAccess)
		}
		require.NoError(t, unix.Munmap(src))
	}
	c.check(t, len(want))
}
