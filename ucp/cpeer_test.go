package ucp_test

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
)

// handC plays C UCX by hand, for what the real one does only by accident.
type handC struct {
	*testing.T
	*gtest.Node
	tcp wire.Entry // the node's
}

func newHandC(t *testing.T, settings ...string) handC {
	o := options(false, append(settings, "UCX_TLS=tcp", "UCX_NET_DEVICES=lo")...)
	o.AllowCPeers = true
	node := gtest.NewNode(t, o)
	address, err := wire.ParseWorkerAddress(node.Worker.Address())
	require.NoError(t, err)
	return handC{t, node, address.Entries[0]}
}

func tcpFrame(id uint8, body []byte) []byte {
	return append(binary.LittleEndian.AppendUint32([]byte{id}, uint32(len(body))), body...)
}

// dial opens a connection to the node's tcp interface. A key names a paired lane.
func (c handC) dial(key []byte) net.Conn {
	request := append([]byte{1, 0, 0, 0, 0}, make([]byte, 8)...)
	if copy(request[5:], key) > 0 {
		request[4] = 1
	}
	request = append(request, 2, 0, 0xff, 0xff, 127, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0)
	to := netip.AddrPortFrom(netip.MustParseAddr("127.0.0.1"), binary.BigEndian.Uint16(c.tcp.Interface))
	magic := binary.LittleEndian.AppendUint64(nil, 0xcafebabe12345678)
	return rawClient(c.T, to.String(), append(magic, tcpFrame(32, request)...))
}

func (c handC) write(socket net.Conn, data []byte) {
	_, err := socket.Write(data)
	require.NoError(c, err)
}

func (c handC) read(socket net.Conn) []byte {
	var head [5]byte
	_, err := io.ReadFull(socket, head[:])
	require.NoError(c, err)
	body := make([]byte, binary.LittleEndian.Uint32(head[1:]))
	_, err = io.ReadFull(socket, body)
	require.NoError(c, err)
	return body
}

func (c handC) readWireup(socket net.Conn) *wire.CWireup {
	m, err := wire.ParseCWireup(c.read(socket))
	require.NoError(c, err)
	return m
}

// lane has port 0, which is the lower, so that the node dials nothing.
func (c handC) lane(key byte) wire.Entry {
	entry := c.tcp
	entry.Endpoints = []wire.LaneAddress{{Lane: 1, Address: append(make([]byte, 9), key)}}
	return entry
}

func (c handC) greet(address string) (net.Conn, wire.Frame) {
	lane := c.lane(1)
	lane.Interface = make([]byte, 2)
	greeting := wire.Greeting{Endpoint: 1, Lane: &lane}
	socket := rawClient(c.T, address, wire.Frame{Data: greeting.Append(nil)}.Append(nil))
	answer, err := wire.ReadFrame(socket, wire.MaxFrame)
	require.NoError(c, err)
	return socket, answer
}

func TestCLosesItsMessageLaneBeforeTheAck(t *testing.T) {
	c := newHandC(t, "UCX_PEER_TIMEOUT=10m")
	_, address := listen(t, c.Node)
	socket, answer := c.greet(address)
	server, err := wire.ParseGreeting(answer.Data)
	require.NoError(t, err)
	c.write(socket, wire.Frame{}.Append(nil))
	first := c.dial(server.Lane.Endpoints[0].Address[2:])
	require.Equal(t, wire.PreRequest, c.readWireup(first).Step)

	request := wire.CWireup{Step: wire.Request, From: 1, To: server.Endpoint}
	request.Address.Entries = []wire.Entry{c.lane(2)}
	c.write(first, tcpFrame(wire.IDWireup, request.Append(nil)))
	second := c.dial(c.readWireup(first).Address.Entries[0].Endpoints[0].Address[2:])
	require.NoError(t, second.(*net.TCPConn).CloseWrite())
	requireDropped(t, second)

	_, _, _ = c.Worker.ProbeTag(0, 0)                                // waits until the loss has been handled
	_, _ = first.Write(tcpFrame(wire.IDTag, wire.AppendTag(nil, 1))) // it may be closed already
	requireDropped(t, socket)
}

func TestCGetsNoNewWindowByReconnecting(t *testing.T) {
	c := newHandC(t, "UCX_MAX_UNEXPECTED=256K", "UCX_PEER_TIMEOUT=10m")
	data := make([]byte, 60<<10)
	frame := tcpFrame(wire.IDTag, append(wire.AppendTag(nil, 1), data...))
	const visits, each = 5, 4
	visit := func() net.Conn {
		socket := c.dial(nil)
		c.read(socket)
		c.write(socket, frame)
		return socket
	}
	for range visits {
		socket := visit()
		c.write(socket, slices.Repeat(frame, each-1))
		require.NoError(t, socket.(*net.TCPConn).CloseWrite())
		requireDropped(t, socket)
	}
	require.Eventually(t, func() bool { return c.Worker.Stats().FailedEndpoints == visits }, time.Minute, time.Millisecond)
	received := func() uint64 { return c.Worker.Stats().Received.Ops }
	last := visit()
	require.Eventually(t, func() bool { return received() == visits*each+1 }, time.Minute, time.Millisecond)
	c.write(last, frame)
	require.Never(t, func() bool { return received() > visits*each+1 }, 50*time.Millisecond, time.Millisecond)

	for range visits*each + 2 {
		_, err := c.Worker.RecvTag(t.Context(), 1, ucp.ExactMask, data)
		require.NoError(t, err)
	}
}

func TestAHugeEagerMessageOfCWaitsForItsReceive(t *testing.T) {
	const part, parts = 32 << 10, 2048 // more than the sockets hold
	c := newHandC(t, "UCX_MAX_UNEXPECTED=256K")
	socket, data := c.dial(nil), slices.Repeat([]byte{7}, part)
	c.read(socket)
	message := tcpFrame(wire.IDTagFirst, append(wire.AppendTagFirst(nil, 1, part*parts, 9), data...))
	for i := uint64(1); i < parts; i++ {
		message = append(message, tcpFrame(wire.IDTagMore, append(wire.Part{Of: 9, Offset: i * part}.Append(nil), data...))...)
	}
	require.NoError(t, socket.SetWriteDeadline(time.Now().Add(500*time.Millisecond)))
	sent, err := socket.Write(message)
	require.ErrorIs(t, err, os.ErrDeadlineExceeded)

	buf := make([]byte, part*parts)
	future, err := c.Worker.StartRecvTag(1, ucp.ExactMask, buf)
	require.NoError(t, err)
	require.NoError(t, socket.SetWriteDeadline(time.Now().Add(time.Minute)))
	c.write(socket, message[sent:])
	_, err = future.Wait(t.Context())
	require.NoError(t, err)
	require.Equal(t, len(buf), bytes.Count(buf, []byte{7}))
}
