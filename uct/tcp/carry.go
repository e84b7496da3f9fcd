package tcp

import (
	"fmt"
	"net"
	"slices"

	"github.com/ucxgo/ucxgo/internal/uctext/handover"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

var _ handover.Carrier = (*iface)(nil)

// carried describes a listener's connection that an endpoint has taken over. The kernel at its
// other end may be a proxy's, so only the peer's own ack ends a flush.
type carried struct {
	name string
	// overUnix is set for a socket that cannot say how many bytes it still holds.
	overUnix bool
	// received is the endpoint's count of bytes at the last tick.
	received uint64
}

// Carries implements [handover.Carrier]. Any interface will do for an address that no device has
// claimed, such as that of a Unix socket.
func (i *iface) Carries(local net.Addr) bool {
	at, isTCP := local.(*net.TCPAddr)
	if !isTCP {
		return true
	}
	ip := at.AddrPort().Addr().Unmap().WithZone("")
	return slices.Contains(i.device.addresses, ip) || !slices.Contains(i.stack.claimed, ip)
}

// Carry implements [handover.Carrier]. The introduction stands in for the handshake.
func (i *iface) Carry(conn handover.Conn, h uct.Handler) (uct.Endpoint, error) {
	const what = "taking over the listener's connection"
	if i.listener < 0 {
		return nil, ucs.ErrClosed
	}
	fd, err := handover.Duplicate(conn)
	if err != nil {
		return nil, setupError(what, err)
	}
	e := i.newEndpoint(h, open)
	e.native, e.answered = true, true
	if local, isTCP := conn.LocalAddr().(*net.TCPAddr); isTCP {
		e.carried = &carried{name: fmt.Sprintf("the listener's connection, %s to %s", local, conn.RemoteAddr())}
		setOptions(fd, local.AddrPort().Addr().Unmap(), i.stack.PeerTimeout)
	} else {
		e.carried = &carried{name: "the listener's connection, over a Unix socket", overUnix: true}
	}
	if err := e.attach(fd); err != nil {
		e.close()
		return nil, setupError(what, err)
	}
	return e, nil
}

// flushUnanswered is called on each tick. It reports whether a flush waits for a peer that has sent
// nothing since the last, of which no kernel would tell. A peer that is still getting our data
// sends signs of life.
func (e *endpoint) flushUnanswered() bool {
	c := e.carried
	if c == nil {
		return false
	}
	silent := c.received == e.in.received
	c.received = e.in.received
	return silent && len(e.flushes) > 0
}
