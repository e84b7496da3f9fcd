package peertest_test

import (
	"io"
	"net"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
)

// C's side of each handshake, in steps, so that a test can stop after any of them.

// request starts a wireup by address, and asks for some RC lanes if there is RC.
func (c *cPeer) request(count int) (lanes []cLane) {
	for i := 0; c.tls == cOverRC.tls && i < count; i++ {
		lanes = append(lanes, c.newLane(uint8(2*i))) // C's numbers need not be ours
	}
	if c.out == nil {
		c.out = c.dial()
	}
	m := c.wireup(wire.Request, c.entries(addressesOf(lanes)...)...)
	m.To = 0
	c.send(wire.IDWireup, m.Append(nil))
	return lanes
}

// takeReply connects the lanes of a request, and moves to the last of them.
func (c *cPeer) takeReply(lanes []cLane) *wire.CWireup {
	reply, _ := c.expectWireup(wire.Reply)
	c.epID = reply.From
	require.Len(c.t, lanesIn(reply), len(lanes))
	for i, theirs := range lanesIn(reply) {
		require.Equal(c.t, lanes[i].Lane, theirs.Lane)
		c.connectLane(lanes[i], theirs)
		c.out = lanes[i].link
	}
	return reply
}

// initiate plays all of a wireup that C starts.
func (c *cPeer) initiate(count int) *cPeer {
	lanes := c.request(count)
	c.takeReply(lanes)
	if len(lanes) > 0 {
		c.sendWireup(wire.Ack)
	}
	c.ep, c.wiredUp = c.introduce(), true
	return c
}

// takeRequest has the worker connect to the peer's address, and returns its request.
func (c *cPeer) takeRequest() *wire.CWireup {
	var err error
	c.ep, err = c.Worker.Connect(c.ctx(), c.address())
	require.NoError(c.t, err)
	request, _ := c.expectWireup(wire.Request)
	c.epID, c.serial, c.out = request.From, request.Serial, c.dial()
	return request
}

// reply accepts all the lanes of a request.
func (c *cPeer) reply(request *wire.CWireup, step wire.Step) {
	var lanes []cLane
	for _, theirs := range lanesIn(request) {
		l := c.newLane(theirs.Lane)
		c.connectLane(l, theirs)
		lanes = append(lanes, l)
	}
	c.sendWireup(step, c.entries(addressesOf(lanes)...)...)
	if len(lanes) > 0 || step == wire.ReplyReconfig {
		_, c.out = c.expectWireup(wire.Ack)
	}
	c.sync()
	c.wiredUp = true
}

// respond plays all of a wireup that the worker starts.
func (c *cPeer) respond() *cPeer {
	c.reply(c.takeRequest(), wire.Reply)
	return c
}

// speakNameless sends a message with no wireup.
func (c *cPeer) speakNameless() *cPeer {
	c.out = c.dial()
	c.ep = c.introduce()
	return c
}

// firstLane is C's number for the lane of the greetings.
const firstLane = 1

// cSocket is a C peer on either side of a listener's socket.
type cSocket struct {
	*cPeer
	socket  *net.TCPConn
	first   cLane
	compact bool                      // the version of its greeting
	dialing ucp.Future[*ucp.Endpoint] // the worker's, if the peer is the server
}

func (s *cSocket) own(socket net.Conn) {
	s.socket, s.first = socket.(*net.TCPConn), s.newLane(firstLane)
	s.out = s.first.link
	require.NoError(s.t, socket.SetDeadline(time.Now().Add(patience)))
	s.stops = append(s.stops, s.hangUp)
	s.teardown = s.hangUp
}

func (s *cSocket) hangUp() { _ = s.socket.Close() } // it may be closed already

// followHangUp closes the socket once the worker has closed its half, as C does.
func (s *cSocket) followHangUp() {
	require.NoError(s.t, s.socket.SetDeadline(time.Time{}))
	go func() {
		_, _ = io.Copy(io.Discard, s.socket) // any end will do
		s.hangUp()
	}()
}

func (s *cSocket) write(f wire.Frame) {
	_, err := s.socket.Write(f.Append(nil))
	require.NoError(s.t, err)
}

func (s *cSocket) read() wire.Frame {
	f, err := wire.ReadFrame(s.socket, wire.MaxFrame)
	require.NoError(s.t, err)
	return f
}

func (s *cSocket) greeting() *wire.Greeting {
	lane := s.pairer.entry(s.first.LaneAddress)
	return &wire.Greeting{Endpoint: s.id, Compact: s.compact, PeerErrors: s.errorMode == ucp.CErrorModePeer, Lane: &lane}
}

// takeGreeting connects the first lane.
func (s *cSocket) takeGreeting() *wire.Greeting {
	f := s.read()
	require.False(s.t, f.Rejected)
	theirs, err := wire.ParseGreeting(f.Data)
	require.NoError(s.t, err)
	s.epID = theirs.Endpoint
	s.connectLane(s.first, theirs.Lane.Endpoints[0])
	return theirs
}

// newClient opens a socket to the worker's listener.
func (r *rig) newClient() *cSocket {
	var err error
	if r.listener == nil {
		r.listener, err = r.Worker.Listen("127.0.0.1:0")
		require.NoError(r.t, err)
	}
	socket, err := net.Dial("tcp", r.listener.Addr().String())
	require.NoError(r.t, err)
	s := &cSocket{cPeer: r.newC()}
	s.own(socket)
	return s
}

// greetServer plays the client until the worker has asked for its request.
func (s *cSocket) greetServer() *cSocket {
	s.write(wire.Frame{Data: s.greeting().Append(nil)})
	theirs := s.takeGreeting()
	require.Equal(s.t, s.compact, theirs.Compact)
	require.Equal(s.t, s.errorMode == ucp.CErrorModePeer, theirs.PeerErrors)
	s.write(wire.Frame{})
	pre, _ := s.expectWireup(wire.PreRequest)
	require.Equal(s.t, theirs.Lane.Endpoints, lanesIn(pre), "C replaces a lane whose address is not repeated")
	return s
}

// requestLanes plays the client from its request to the worker's reply.
func (s *cSocket) requestLanes(lanes ...cLane) *cSocket {
	s.sendWireup(wire.Request, s.pairer.entry(addressesOf(lanes)...))
	s.takeReply(lanes)
	return s
}

// accept passes over the endpoints of earlier clients, which nobody has accepted.
func (s *cSocket) accept() *cSocket {
	for {
		ep, err := s.listener.Accept(s.ctx())
		require.NoError(s.t, err)
		if ep.Stream().RemoteAddr().String() == s.socket.LocalAddr().String() {
			s.ep, s.wiredUp = ep, true
			return s
		}
	}
}

// connectClient plays all of a client that keeps the first lane.
func (r *rig) connectClient() *cSocket {
	s := r.newClient().greetServer()
	s.requestLanes(s.first).sendWireup(wire.Ack)
	return s.accept()
}

// newServer has the worker dial a socket of the peer.
func (r *rig) newServer() *cSocket {
	l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(r.t, err)
	defer func() { require.NoError(r.t, l.Close()) }()
	require.NoError(r.t, l.SetDeadline(time.Now().Add(patience)))
	s := &cSocket{cPeer: r.newC()}
	s.dialing, err = r.Worker.StartDial(l.Addr().String())
	require.NoError(r.t, err)
	socket, err := l.Accept()
	require.NoError(r.t, err)
	s.own(socket)
	return s
}

// greetClient plays the server until the first lane is connected.
func (s *cSocket) greetClient() *cSocket {
	s.takeGreeting()
	s.write(wire.Frame{Data: s.greeting().Append(nil)})
	require.Empty(s.t, s.read().Data)
	return s
}

// askForRequest returns the spare lane that the worker offers.
func (s *cSocket) askForRequest() wire.LaneAddress {
	s.sendWireup(wire.PreRequest, s.pairer.entry(s.first.LaneAddress))
	request, _ := s.expectWireup(wire.Request)
	require.Len(s.t, lanesIn(request), 1)
	return lanesIn(request)[0]
}

// replyWith plays the rest of the server, which has chosen lane.
func (s *cSocket) replyWith(lane cLane) *cSocket {
	s.sendWireup(wire.Reply, s.pairer.entry(lane.LaneAddress))
	_, s.out = s.expectWireup(wire.Ack)
	require.Same(s.t, lane.link, s.out)
	var err error
	s.ep, err = s.dialing.Wait(s.ctx())
	require.NoError(s.t, err)
	s.wiredUp = true
	return s
}

// connectServer plays all of a server that keeps the first lane.
func (r *rig) connectServer() *cSocket {
	s := r.newServer().greetClient()
	s.askForRequest()
	return s.replyWith(s.first)
}
