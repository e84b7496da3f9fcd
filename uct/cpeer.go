package uct

import "net/netip"

// The interfaces in this file are optional, and matter only to a resource with
// [Caps.UCXWire]. A C peer is a worker of C UCX.

// CDialer is a [Dialer] whose C counterpart makes one connection of the n-th
// endpoints that two interfaces open to each other, as C's tcp does. Without it,
// ucp connects to a C peer with Dial.
type CDialer interface {
	Dialer
	// DialC makes the next such connection to peer. Those of Dial are not counted.
	// If the peer has dialed it already, DialC returns the endpoint that
	// [Params.Accept] got, which keeps its handler. If the peer dials it later or at
	// the same time, Accept is not called. Send gives [ErrBusy] until the peer has
	// answered.
	//
	// A C peer that closes its side only stops sending, and the handler is not told.
	DialC(peer Address, h Handler) (Endpoint, error)
}

// CPairer is a [Dialer] over IP whose endpoints can also be connected by their
// addresses. ucp needs one to accept a C peer on a listener, or to dial a C peer's
// listener.
type CPairer interface {
	Dialer
	// NewEndpoint is [Pairer.NewEndpoint], except that Connect needs only the
	// peer's [Address.Device], and that either side may send without waiting for the
	// other's Connect. So messages may arrive before Connect is called.
	NewEndpoint(h Handler) (PairedEndpoint, error)
	// ListensAt reports whether a peer that knows this host as ip finds this
	// interface there.
	ListensAt(ip netip.Addr) bool
	// DeviceAt returns the [Address.Device] of the peer at ip, which C's listener
	// handshake leaves out. It gives an error if this interface cannot reach ip.
	DeviceAt(ip netip.Addr) ([]byte, error)
}

// Identified is an endpoint that can tell a ucxgo peer from a C peer. A dialed
// resource needs it to accept C peers: ucp expects its own handshake on any other
// endpoint that [Params.Accept] gets.
type Identified interface {
	// Native reports whether either side made the connection with [Dialer.Dial],
	// which a C peer never does. The answer is known when Accept is called. It is the
	// peer's own claim, and admits nobody.
	Native() bool
}

// Pauser is an endpoint that can hold back its peer's messages. A C peer keeps to
// no credits of ucp, so ucp pauses one that has sent more than it may hold. Without
// Pauser, such a peer's endpoint fails.
type Pauser interface {
	// Pause stops or resumes the delivery of messages, and loses none. Those that
	// the transport has taken in already may still come. Sending goes on meanwhile.
	Pause(paused bool)
}
