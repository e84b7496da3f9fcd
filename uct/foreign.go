package uct

import "net/netip"

// CDialer is a [Dialer] that can also connect as C UCX does, where the n-th
// endpoints that two interfaces make to each other are one connection.
type CDialer interface {
	Dialer
	// DialC makes our next connection to peer; those of Dial do not count. If the
	// peer has dialed that one already, DialC returns the endpoint that Accept got,
	// whose handler stays. If the peer dials it later or at the same time, there is
	// no Accept. Until the peer has answered, Send gives [ErrBusy].
	//
	// When C closes its side it only stops sending, and the handler is not told.
	DialC(peer Address, h Handler) (Endpoint, error)
}

// CPairer is a [Dialer] whose endpoints can also be connected by their
// addresses, as those of C UCX's listener are.
type CPairer interface {
	Dialer
	// NewEndpoint is [Pairer.NewEndpoint], except that Connect needs only the
	// peer's Device, and that either side may send without waiting for the other's
	// Connect. So messages may arrive before ours.
	NewEndpoint(h Handler) (PairedEndpoint, error)
	// ListensAt reports whether a peer that knows us by ip finds this interface.
	ListensAt(ip netip.Addr) bool
	// DeviceAt returns the peer's [Address.Device] for an IP address, which
	// listeners leave out. It gives an error if this interface does not lead there.
	DeviceAt(ip netip.Addr) ([]byte, error)
}

// Identified is an endpoint of a [CDialer].
type Identified interface {
	// Native reports whether either side made the connection with [Dialer.Dial],
	// which C never does. It is known when Accept is called, and proves nothing.
	Native() bool
}
