// Package cpeer is what ucp needs of our own transports, beyond package uct, to
// talk to C UCX. Each interface is optional.
package cpeer

import (
	"net/netip"

	"github.com/ucxgo/ucxgo/uct"
)

// Dialer is a [uct.Dialer] that can also connect as C UCX does, where the n-th
// endpoints that two interfaces make to each other are one connection.
type Dialer interface {
	uct.Dialer
	// DialC makes our next connection to peer; those of Dial do not count. If the
	// peer has dialed that one already, DialC returns the endpoint that Accept got,
	// whose handler stays. If the peer dials it later or at the same time, there is
	// no Accept. Until the peer has answered, Send gives [uct.ErrBusy].
	//
	// When C closes its side it only stops sending, and the handler is not told.
	DialC(peer uct.Address, h uct.Handler) (uct.Endpoint, error)
}

// Pairer is a [uct.Dialer] whose endpoints can also be connected by their
// addresses, as those of C UCX's listener are.
type Pairer interface {
	uct.Dialer
	// NewEndpoint is [uct.Pairer.NewEndpoint], except that Connect needs only the
	// peer's Device, and that either side may send without waiting for the other's
	// Connect. So messages may arrive before ours.
	NewEndpoint(h uct.Handler) (uct.PairedEndpoint, error)
	// ListensAt reports whether a peer that knows us by ip finds this interface.
	ListensAt(ip netip.Addr) bool
	// DeviceAt returns the peer's [uct.Address.Device] for an IP address, which
	// listeners leave out. It gives an error if this interface does not lead there.
	DeviceAt(ip netip.Addr) ([]byte, error)
}

// Identified is an endpoint that C may have dialed.
type Identified interface {
	// Native reports whether either side made the connection with [uct.Dialer.Dial],
	// which C never does. It is known when Accept is called, and proves nothing.
	Native() bool
}

// Pauser is an endpoint that can hold back a peer that keeps to no credits.
type Pauser interface {
	// Pause stops or resumes the delivery of messages, losing none. Those that the
	// transport has taken in already may still come. Sending goes on meanwhile.
	Pause(paused bool)
}
