package tcp

import (
	"fmt"
	"net"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// listenAsC returns the address of a listener that the test serves.
func (n *node) listenAsC() (uct.Address, func() raw) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(n.tb, err)
	n.tb.Cleanup(func() { _ = l.Close() })
	device, err := n.DeviceAt(loopback(true))
	require.NoError(n.tb, err)
	port := be.AppendUint16(nil, uint16(l.Addr().(*net.TCPAddr).Port))
	return uct.Address{Device: device, Interface: port}, func() raw { return n.rawOn(l.Accept()) }
}

func TestGoldenFrames(t *testing.T) {
	n := newNode(t)
	address, accept := n.listenAsC()
	for number := range 2 {
		a := n.dialWith(n.DialC, address)
		require.False(t, a.ep.(uct.Identified).Native())
		c := accept()
		c.expect(cMagic + fmt.Sprintf("20 1d000000 01000000 00 %02x00000000000000 0200 %04x 7f000001 0000000000000000", number, n.at.Port()))
		require.ErrorIs(t, a.ep.Send(2, nil, nil, 0), uct.ErrBusy)
		c.say(cAck)
		n.send(a, "hi")
		c.expect("01 02000000 6869")

		c.say("23 01000000 ff" + "20 04000000 04000000") // keepalive, fin
		c.say("21 14000000 0000000000000000 0000000000000000 07000000")
		c.expect("22 04000000 07000000")

		done, err := a.ep.Flush(a)
		require.NoError(t, err)
		require.False(t, done)
		c.expect("21 14000000 0000000000000000 0000000000000000 01000000")
		require.Zero(t, a.flushed)
		c.say("22 04000000 01000000")
		n.until("the flush", func() bool { return a.flushed == 1 })
	}
}

func TestGoldenIPv6Request(t *testing.T) {
	r := request{paired: true, number: 0x0102, from: netip.MustParseAddrPort("[fd00::7]:258")}
	want := unhex("20 29000000 01000000 01 0201000000000000 0a00 0102 00000000 fd000000000000000000000000000007 00000000")
	require.Equal(t, want, r.append(nil))
	got, ok := parseRequest(want[frameHeader:], false)
	require.True(t, ok)
	require.Equal(t, r, got)
}

func TestDialCSharesTheSocketOfAPeerThatCameFirst(t *testing.T) {
	a, b := newNode(t), newNode(t)
	first := a.dialWith(a.DialC, b.Address())
	a.until("Accept", func() bool { return len(b.accepted) == 1 }, b)
	require.Same(t, b.accepted[0].ep, b.dialWith(b.DialC, a.Address()).ep)
	a.exchange(first, b, b.accepted[0])
	require.Empty(t, a.accepted)
}

func TestCrossingDialsMerge(t *testing.T) {
	a, b := newNode(t), newNode(t)
	for range 2 { // each side gets to move first
		x, y := a.dialWith(a.DialC, b.Address()), b.dialWith(b.DialC, a.Address())
		a.exchange(x, b, y)
		a, b = b, a
	}
	a.until("the spare sockets to close", func() bool { return len(a.endpoints)+len(b.endpoints) == 4 }, b)
	require.Empty(t, a.accepted)
	require.Empty(t, b.accepted)
}

func TestEndpointsConnectByAddress(t *testing.T) {
	a, b := newNode(t), newNode(t)
	for _, peer := range []*node{a, b} {
		x, y := new(inbox), new(inbox)
		ours, err := a.NewEndpoint(x)
		require.NoError(t, err)
		theirs, err := peer.NewEndpoint(y)
		require.NoError(t, err)
		x.ep, y.ep = ours, theirs
		require.Error(t, ours.Connect(peer.Address(), theirs.Address()[:9]))
		require.NoError(t, ours.Connect(uct.Address{Device: peer.Address().Device}, theirs.Address()))
		require.NoError(t, theirs.Connect(a.Address(), ours.Address()))
		a.exchange(x, peer, y)
		require.Empty(t, peer.accepted)
	}
}

func TestWrongAnswererFailsAtOnce(t *testing.T) {
	a, b := newNode(t), newNode(t)
	other := b.Address()
	other.Interface[2] ^= 1
	x := a.dialWith(a.Dial, other)
	a.until("the failure", func() bool { return x.err != nil }, b)
	require.ErrorContains(t, x.err, "is not the peer")
	require.Empty(t, b.accepted)

	c, accept := a.listenAsC()
	copy(other.Interface, c.Interface)
	x = a.dialWith(a.Dial, other)
	accept().say(cAck)
	a.until("the failure", func() bool { return x.err != nil })
	require.ErrorIs(t, x.err, ucs.ErrUnreachable)
	require.ErrorContains(t, x.err, "is not the peer")
}
