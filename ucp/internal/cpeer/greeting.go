package cpeer

import (
	"fmt"
	"net"
	"net/netip"

	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/settings"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucp/internal/wireup"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// This file is the part of an [introduction] that happens on the socket. It runs in the
// goroutine of a Dial or a listener, and takes the lock for each step.

// Greeting is our greeting to a peer that may be C, and the endpoint that it offers.
type Greeting struct {
	wire.Greeting
	worker *Worker
	socket *wireup.Socket

	// introduction is nil if the greeting offers no endpoint, and err then says why.
	introduction *introduction
	err          error
	peerDevice   []byte
}

var (
	errNeedsAllowC = fmt.Errorf("%w: the peer is C UCX, which needs Options.AllowCPeers", ucs.ErrRejected)
	errNeedsPort   = fmt.Errorf("%w: the peer is C UCX, which needs a TCP port", ucs.ErrRejected)
)

// NewGreeting returns the greeting of a client. Call Withdraw afterwards.
func (w *Worker) NewGreeting(s *wireup.Socket) *Greeting {
	return w.newGreeting(s, w.errorMode, firstLaneAtC)
}

// newGreeting opens a lane, which will have the given number at C.
func (w *Worker) newGreeting(s *wireup.Socket, mode ErrorMode, number uint8) *Greeting {
	g := &Greeting{worker: w, socket: s}
	g.Endpoint, g.PeerErrors = wire.RandomID(), mode == ErrorModePeer
	if !w.core.Settings.AllowCPeers {
		g.err = errNeedsAllowC
		return g
	}
	if s.IsUnix() {
		g.err = errNeedsPort
		return g
	}
	w.core.Lock()
	defer w.core.Unlock()
	g.err = g.offerEndpoint(mode, number)
	return g
}

func (g *Greeting) offerEndpoint(mode ErrorMode, number uint8) error {
	iface, err := g.findIface()
	if err != nil {
		return err
	}
	e := g.worker.core.NewEndpoint(0)
	in := &introduction{worker: g.worker}
	in.Endpoint, in.errorMode = e, mode
	e.SetHandshake(in)
	g.socket.Label(e)
	in.first, in.own, err = in.openLane(iface, number)
	e.SetMessages(in.first)
	if err != nil {
		e.Fail(err)
		return err
	}
	g.introduction, g.Endpoint, g.Lane = in, e.ID(), &in.own
	return nil
}

func ipOf(a net.Addr) netip.Addr { return a.(*net.TCPAddr).AddrPort().Addr().Unmap() }

// findIface finds the interface at the socket's own address, as C looks for it there.
func (g *Greeting) findIface() (_ *core.Iface, err error) {
	w, here := g.worker.core, ipOf(g.socket.Conn.LocalAddr())
	if w.Closing() {
		return nil, ucs.ErrClosed
	}
	for _, iface := range w.Ifaces {
		pairer, ok := iface.Interface.(uct.CPairer)
		if !ok || iface.WireupOnly || !pairer.ListensAt(here) {
			continue
		}
		g.peerDevice, err = pairer.DeviceAt(ipOf(g.socket.Conn.RemoteAddr()))
		if err != nil {
			return nil, fmt.Errorf("%w: %s: %w", ucs.ErrUnreachable, iface, err)
		}
		return iface, nil
	}
	return nil, fmt.Errorf("%w: the peer is C UCX, which needs tcp on the device that has %s; see %s, %s and UCX_TCP_AF_PRIO",
		ucs.ErrUnreachable, here, settings.Transports.Name(), settings.Devices.Name())
}

// Withdraw ends the endpoint that was offered, unless it has been given to the caller.
func (g *Greeting) Withdraw() {
	if in := g.introduction; in != nil {
		g.worker.core.Lock()
		defer g.worker.core.Unlock()
		g.introduction = nil
		in.Endpoint.Fail(ucs.ErrClosed)
	}
}

func parseGreeting(data []byte) (*wire.Greeting, error) {
	peer, err := wire.ParseGreeting(data)
	if err == nil && peer.Lane == nil {
		err = fmt.Errorf("%w: the peer offers no tcp lane; see its UCX_TLS", ucs.ErrUnreachable)
	}
	return peer, err
}

// Dial is the rest of a client's part, once a C server has answered the greeting.
func (g *Greeting) Dial(answer wire.Frame) (*core.Endpoint, error) {
	peer, err := parseGreeting(answer.Data)
	switch {
	case err != nil && !answer.Rejected:
		return nil, err
	case g.err != nil:
		return nil, g.err
	case answer.Rejected:
		return nil, fmt.Errorf("%w: by a listener of C UCX, which does not say why", ucs.ErrRejected)
	}
	if err := g.connect(peer, awaitPreRequest); err != nil {
		return nil, err
	}
	if err := g.socket.Write(wire.Frame{}); err != nil {
		return nil, err
	}
	return g.awaitWireup()
}

// Serve is a server's part, once a C client has sent its greeting.
func (w *Worker) Serve(s *wireup.Socket, greeting []byte) (*core.Endpoint, error) {
	peer, err := parseGreeting(greeting)
	if peer == nil {
		return nil, err
	}
	if err != nil {
		return nil, s.Reject(nil, err)
	}
	mode := ErrorModeNone
	if peer.PeerErrors {
		mode = ErrorModePeer
	}
	g := w.newGreeting(s, mode, peer.Lane.Endpoints[0].Lane)
	defer g.Withdraw()
	if err := g.admit(peer); err != nil {
		return nil, s.Reject(nil, err)
	}
	g.Compact = peer.Compact
	if err := s.Write(wire.Frame{Data: g.Append(nil)}); err != nil {
		return nil, err
	}
	if _, err := s.Read(0); err != nil {
		return nil, err
	}
	return g.awaitWireup()
}

func (g *Greeting) admit(client *wire.Greeting) error {
	if g.err != nil {
		return g.err
	}
	w := g.worker
	w.core.Lock()
	err := w.messages.CheckRoom()
	if err == nil {
		w.messages.OfferWindow(g.introduction.Endpoint)
	}
	w.core.Unlock()
	if err != nil {
		return err
	}
	return g.connect(client, awaitClientPorts)
}

// connect joins the first lane to the one in the peer's greeting.
func (g *Greeting) connect(peer *wire.Greeting, next introductionStage) error {
	g.worker.core.Lock()
	defer g.worker.core.Unlock()
	in := g.introduction
	if err := in.Endpoint.Err(); err != nil {
		return err
	}
	entry := *peer.Lane
	entry.Device, entry.Endpoints = g.peerDevice, entry.Endpoints[:1]
	introductionStages.Move(&in.stage, next)
	in.Endpoint.Peer().Endpoint, in.peer = peer.Endpoint, entry
	return wireup.ConnectPaired(in.first, &entry)
}

// awaitWireup waits for the steps on the first lane, which the server starts.
func (g *Greeting) awaitWireup() (*core.Endpoint, error) {
	s, in := g.socket, g.introduction
	e := in.Endpoint
	s.Timer.Stop() // the endpoint has a timeout of its own, which says more
	g.worker.core.Lock()
	defer g.worker.core.Unlock()
	if err := e.Err(); err != nil && !e.WiredUp() {
		return nil, err
	}
	if in.stage == awaitClientPorts {
		in.askForPorts()
	}
	request := e.StartConnect()
	request.Uncounted()
	if err := request.Consume(s.Context); err != nil {
		return nil, err
	}
	g.introduction = nil
	if e.Err() == nil {
		in.socket, s.Watch = s.Conn, in.watchSocket
		e.Socket().CloseWrite = func() { _ = s.Conn.CloseWrite() } // which fails only if the connection has ended
	}
	return e, nil
}
