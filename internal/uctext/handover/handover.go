// Package handover lets a transport make a connection by way of the one to a listener, for peers
// that its own addresses do not reach.
package handover

import (
	"context"
	"net"
	"os"

	"github.com/ucxgo/ucxgo/uct"
)

// Conduit passes a descriptor to the peer's worker. It does not wait, and leaves fd open.
type Conduit func(fd int) error

// Passer is a [uct.Dialer] whose connections are Unix sockets, so that an end of one can be passed
// to the peer. A socket pair does not say who holds its ends, so pid is the kernel's word on the
// peer of the conduit, or 0.
type Passer interface {
	// DialThrough is Dial for the interface that the conduit leads to.
	DialThrough(c Conduit, pid int, h uct.Handler) (uct.Endpoint, error)
	// AcceptPassed takes over what a peer has passed, which may be anything. The connection then
	// comes to [uct.Params.Accept]. It may run beside any call but Close, and waits while too many
	// connections do.
	AcceptPassed(ctx context.Context, socket *os.File, pid int)
}

// Passed is an endpoint of a [Passer].
type Passed interface {
	// Conduit leads to the peer's interface, once that has admitted us. It is nil unless this
	// connection has come through one.
	Conduit() Conduit
}

// Carrier is a [uct.Interface] that can send its messages over a listener's connection.
type Carrier interface {
	// Carries reports whether a connection with this local address is for this interface. It may
	// run beside any call.
	Carries(local net.Addr) bool
	// Carry returns an endpoint on a duplicate of conn. The peer's interface does the same, and
	// neither side may have unread bytes of anything else. A proxy may lie between them.
	Carry(conn Conn, h uct.Handler) (uct.Endpoint, error)
}
