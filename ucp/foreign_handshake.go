package ucp

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"

	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucp/internal/wireup"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// A handshake with C UCX, with the client on the left:
//
//	socket    greeting ->                 a tcp endpoint's address
//	                   <- greeting        likewise
//	          nothing  ->
//	tcp lane           <- PreRequest      see foreign_listener.go
//	          Request  ->
//	                   <- Reply
//	          Ack      ->

var errNeedsAllowC = errors.New("the peer is C UCX, which needs Options.AllowCPeers")

// cOffer is an endpoint made for a peer that may be C, and our greeting.
type cOffer struct {
	wire.Greeting
	endpoint *Endpoint
	device   []byte // the peer's
	err      error  // why there is no endpoint
}

func ipOf(a net.Addr) netip.Addr { return a.(*net.TCPAddr).AddrPort().Addr().Unmap() }

// offerToC opens a lane, which will have the given number at C.
func (h *handshake) offerToC(mode CErrorMode, number uint8) *cOffer {
	w := h.worker
	o := &cOffer{Greeting: wire.Greeting{Endpoint: randomID(), PeerErrors: mode == CErrorModePeer}}
	if !w.context.allowC {
		o.err = fmt.Errorf("%w: %w", ucs.ErrRejected, errNeedsAllowC)
		return o
	}
	w.mu.Lock()
	defer w.unlock()
	var local *wireup.Local
	if local, o.device, o.err = h.interfaceForC(); o.err != nil {
		return o
	}
	e := w.newEndpoint()
	l := &lane{endpoint: e, local: local}
	e.foreign, e.errorMode, e.lanes, e.messages = true, mode, []*lane{l}, l
	e.wiring.stage, e.introduced = awaitCGreeting, new(introduction)
	entry, err := l.openPaired()
	if o.err = err; err != nil {
		e.fail(err)
		return o
	}
	entry.Endpoints[0].Lane = number
	e.introduced.own, o.endpoint, o.Endpoint, o.Lane = entry, e, e.id, &entry
	return o
}

// interfaceForC finds the one at the socket's own address, as C looks for it there.
func (h *handshake) interfaceForC() (_ *wireup.Local, peerDevice []byte, err error) {
	if h.worker.closing {
		return nil, nil, ucs.ErrClosed
	}
	here := ipOf(h.socket.LocalAddr())
	for _, local := range h.worker.locals {
		pairer, ok := local.Interface.(uct.CPairer)
		if !ok || local.WireupOnly || !pairer.ListensAt(here) {
			continue
		}
		if peerDevice, err = pairer.DeviceAt(ipOf(h.socket.RemoteAddr())); err != nil {
			return nil, nil, fmt.Errorf("%w: %s: %w", ucs.ErrUnreachable, local, err)
		}
		return local, peerDevice, nil
	}
	return nil, nil, fmt.Errorf("%w: the peer is C UCX, which needs tcp on the device that has %s; see %s and %s",
		ucs.ErrUnreachable, here, transportsKey.Name(), devicesKey.Name())
}

// withdraw ends the endpoint, unless the handshake has given it away.
func (o *cOffer) withdraw() {
	if e := o.endpoint; e != nil {
		e.worker.mu.Lock()
		defer e.worker.unlock()
		o.endpoint = nil
		e.fail(ucs.ErrClosed)
	}
}

// connect joins the lane to the one in the peer's greeting.
func (o *cOffer) connect(peer *wire.Greeting, next stage) error {
	e := o.endpoint
	e.worker.mu.Lock()
	defer e.worker.unlock()
	if e.err != nil {
		return e.err
	}
	entry := *peer.Lane
	entry.Device, entry.Endpoints = o.device, entry.Endpoints[:1]
	e.peerID, e.wiring.stage, e.introduced.peer = peer.Endpoint, next, entry.Endpoints[0].Address
	return e.messages.connectPaired(&entry)
}

func parseCGreeting(data []byte) (*wire.Greeting, error) {
	peer, err := wire.ParseGreeting(data)
	if err == nil && peer.Lane == nil {
		err = fmt.Errorf("%w: the peer offers no tcp lane; see its UCX_TLS", ucs.ErrUnreachable)
	}
	return peer, err
}

func (h *handshake) callC(o *cOffer, answer wire.Frame) (*Endpoint, error) {
	peer, err := parseCGreeting(answer.Data)
	switch {
	case err != nil && !answer.Rejected:
		return nil, err
	case o.err != nil:
		return nil, o.err
	case answer.Rejected:
		return nil, fmt.Errorf("%w: by a listener of C UCX, which does not say why", ucs.ErrRejected)
	}
	if err := o.connect(peer, awaitCPreRequest); err != nil {
		return nil, err
	}
	if err := h.write(wire.Frame{}); err != nil {
		return nil, err
	}
	return h.wireUpC(o, false)
}

func (h *handshake) serveC(data []byte) (*Endpoint, error) {
	peer, err := parseCGreeting(data)
	if peer == nil {
		return nil, err
	} else if err != nil {
		return nil, h.reject(nil, err)
	}
	mode := CErrorModeNone
	if peer.PeerErrors {
		mode = CErrorModePeer
	}
	o := h.offerToC(mode, peer.Lane.Endpoints[0].Lane)
	defer o.withdraw()
	if err = cmp.Or(o.err, h.roomForC(o)); err == nil {
		err = o.connect(peer, awaitCRequest)
	}
	if err != nil {
		return nil, h.reject(nil, err)
	}
	o.Compact = peer.Compact
	if err := h.write(wire.Frame{Data: o.Append(nil)}); err != nil {
		return nil, err
	}
	if _, err := h.read(0); err != nil {
		return nil, err
	}
	return h.wireUpC(o, true)
}

func (h *handshake) roomForC(o *cOffer) error {
	h.worker.mu.Lock()
	defer h.worker.unlock()
	if why := h.worker.overfull(); why != "" {
		return errors.New(why)
	}
	if o.endpoint != nil {
		o.endpoint.offerWindow()
	}
	return nil
}

// wireUpC waits for the wireup, which the server starts.
func (h *handshake) wireUpC(offer *cOffer, server bool) (*Endpoint, error) {
	w, e := h.worker, offer.endpoint
	h.timer.Stop() // the wireup has its own, and says more
	w.mu.Lock()
	defer w.unlock()
	if e.wiring != nil && e.err != nil {
		return nil, e.err
	}
	if e.wiring != nil {
		o := w.newOp(e, kindConnect, "connect")
		o.uncounted = true
		if e.setups.push(&o.order, o); server {
			e.sendCWireup(e.messages, wire.PreRequest, e.introduced.own)
		}
		if _, err := w.consume(h.ctx, o); err != nil {
			return nil, err
		}
	}
	if offer.endpoint, h.kept = nil, e.err == nil; h.kept {
		e.introduced.socket = h.socket
	}
	return e, nil
}
