package ud_test

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/ib/internal/adapter"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// awaitPort waits for a change to reach the node, which takes an event.
func (n *node) awaitPort(err error, seen func(*adapter.State) bool) {
	n.t.Helper()
	n.NoError(err)
	n.Eventually(func() bool { return seen(n.view.Port.State()) }, time.Minute, time.Millisecond)
}

func TestDestinationGID(t *testing.T) {
	for _, c := range []struct{ index, extra string }{{"3", "::ffff:198.51.100.77"}, {"5", "2001:db8:77::77"}} {
		for _, check := range []bool{true, false} {
			t.Run(fmt.Sprint(c.extra, " check ", check), func(t *testing.T) {
				w, n := scripted(t, "UCX_IB_GID_INDEX="+c.index, fmt.Sprint("UCX_UD_ETH_DGID_CHECK=", check))
				conn := w.connect()
				entry := ibmock.GID{Index: 9, GID: netip.MustParseAddr(c.extra), Type: ibmock.TypeV2, Netdev: "net1"}
				to, _, err := adapter.ParseAddress(n.address.Device)
				w.NoError(err)
				to.GID = entry.GID.As16()

				// The address is another container's.
				n.awaitPort(n.host.SetGID("mlx5_0", 1, entry), func(s *adapter.State) bool { return len(s.Table) == 7 })
				w.send(to.Encode(), w.bytes("ID09 0200 0100 aa"))
				w.Equal(check, len(conn.inbox) == 0)
				w.Equal(check, n.count("rx_foreign_gid") == 1)

				// Now it is ours.
				entry.Netdev = "eth0"
				n.awaitPort(n.host.SetGID("mlx5_0", 1, entry), func(s *adapter.State) bool { return s.Hash.Has(to.GID) })
				w.send(to.Encode(), w.bytes("ID09 0200 0100 aa"))
				w.Len(conn.inbox, 1)
				w.LessOrEqual(n.count("rx_foreign_gid"), uint64(1))
			})
		}
	}
}

// An IPv4 packet leaves the start of the buffer as the IPv6 one before it did.
func TestIPv4AfterIPv6(t *testing.T) {
	w, n := scripted(t, "UCX_UD_RX_QUEUE_LEN=16")
	conn := w.connect()
	six := w.newRaw(w.addNode("UCX_IB_GID_INDEX=5"), n)
	to, _, err := adapter.ParseAddress(n.address.Device)
	w.NoError(err)
	to.GID = n.view.Port.State().Table[5].GID
	for range 32 {
		six.send(to.Encode(), six.bytes("00000000 0100 0000"))
	}
	w.EqualValues(32, n.count("rx_stale"))
	w.exchange("ID0b 0200 0100 aa", "01020300 0200 0200")
	w.Len(conn.inbox, 1)
}

func TestGIDMoves(t *testing.T) {
	r := newRig(t, ibmock.RoCEHost())
	a, b := r.connectNodes(r.a, r.b)
	gid := r.a.view.Port.State().GID
	moved := ibmock.GID{Index: 9, GID: netip.AddrFrom16(gid.GID), Type: ibmock.TypeV2, Netdev: gid.Netdev}
	r.NoError(r.a.host.SetGID("mlx5_0", 1, moved))
	r.a.awaitPort(r.a.host.RemoveGID("mlx5_0", 1, gid.Index), func(s *adapter.State) bool { return s.GID.Index == 9 })
	r.True(a.trySend(nil, 0))
	r.settle()
	r.Len(b.inbox, 1)
	r.Zero(r.a.count("qp_resets"))
	r.roundTrip(a)
}

func TestPortOutage(t *testing.T) {
	r := newRig(t, ibmock.RoCEHost())
	a, b := r.connectNodes(r.a, r.b)
	down := func() {
		r.a.awaitPort(r.a.host.PortDown("mlx5_0", 1), func(s *adapter.State) bool { return s.Err != nil })
		r.True(a.trySend(nil, 0))
	}
	down()
	r.pass(peerTimeout / 2)
	r.Empty(b.inbox)
	r.a.awaitPort(r.a.host.PortUp("mlx5_0", 1), func(s *adapter.State) bool { return s.Err == nil })
	r.pass(time.Second)
	r.Len(b.inbox, 1)

	down()
	r.pass(peerTimeout + time.Second)
	r.ErrorIs(a.failure, ucs.ErrTimeout)
	r.ErrorContains(a.failure, "the port is down")
}

func TestSettingsReachTheWire(t *testing.T) {
	for _, n := range networks() {
		t.Run(n.name, func(t *testing.T) {
			r := newRig(t, n.host, append(n.settings,
				"UCX_IB_SL=1", "UCX_UD_SL=2", "UCX_"+strings.ToUpper(protocol(t).Name)+"_SL=3", "UCX_IB_TRAFFIC_CLASS=96", "UCX_UD_IS_GLOBAL=y")...)
			type marks struct {
				sl, class uint8
				from      verbs.GID
			}
			seen := map[marks]bool{}
			r.fabric.Tap(func(p ibmock.Packet) { seen[marks{p.SL, p.TrafficClass, p.SourceGID}] = true })
			a, _ := r.connectNodes(r.a, r.b)
			r.roundTrip(a)
			r.fabric.Tap(nil)
			r.Equal(map[marks]bool{
				{3, 96, r.a.view.Port.State().GID.GID}: true, {3, 96, r.b.view.Port.State().GID.GID}: true,
			}, seen)
		})
	}
}

func TestSmallerMTU(t *testing.T) {
	r := newRig(t, ibmock.InfiniBandHost())
	r.host.Devices[0].Ports[0].MTU = 256
	a, b := r.connectNodes(r.a, r.addNode())
	for _, c := range []*conn{a, b} {
		r.Equal(248, c.ep.MaxMessage())
		r.ErrorIs(c.ep.Send(0, []byte{1}, make([]byte, 248), 0), ucs.ErrInvalid)
		r.True(c.trySend(make([]byte, 248), 0))
		r.settle()
		r.Len(c.peer.inbox, 1)
	}
}

func TestLittleInlineData(t *testing.T) {
	d := ibmock.RoCEHost()
	d.Devices[0].Limits.MaxInline = 20
	r := newRig(t, d)
	a, _ := r.connectNodes(r.a, r.b)
	r.roundTrip(a)
}

func TestBetterGIDReplacesAStopGap(t *testing.T) {
	r := newRig(t, ibmock.RoCEHost())
	best := r.a.host.Description().Devices[0].Ports[0].GIDs[3]
	r.a.awaitPort(r.a.host.RemoveGID("mlx5_0", 1, 3), func(s *adapter.State) bool { return s.GID.Index == 5 })
	stopGap, six := r.a.iface.Address(), r.addNode("UCX_IB_GID_INDEX=5")
	dialed, _ := r.connectNodes(r.a, six)

	best.GID = netip.MustParseAddr("::ffff:198.51.100.77")
	r.a.awaitPort(r.a.host.SetGID("mlx5_0", 1, best), func(s *adapter.State) bool { return s.GID.Index == 3 })
	r.roundTrip(dialed)
	for from, address := range map[*node]uct.Address{six: stopGap, r.b: r.a.iface.Address()} {
		r.a.address = address
		c, _ := r.connectNodes(from, r.a)
		r.roundTrip(c)
	}

	// One that is only as good changes nothing.
	best.Index, best.GID = 2, best.GID.Next()
	r.a.awaitPort(r.a.host.SetGID("mlx5_0", 1, best), func(s *adapter.State) bool { return s.Hash.Has(best.GID.As16()) })
	r.Equal(3, r.a.view.Port.State().GID.Index)
}
