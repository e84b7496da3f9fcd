package core

import (
	"errors"
	"fmt"

	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/internal/ring"
	"github.com/ucxgo/ucxgo/internal/uctext/bulk"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// Lane is one transport connection of an endpoint, and that connection's [uct.Handler].
// Protocols reach a transport only through it.
type Lane struct {
	Iface *Iface
	// RemoteDomain is the slot of the peer's keys that serves this lane.
	RemoteDomain uint8
	// RemoteBandwidth is that of the peer's device, in bytes a second.
	RemoteBandwidth float64

	endpoint *Endpoint
	index    int

	conn      uct.Endpoint // nil before Attach and after Close
	transfers uct.TransferEndpoint
	atomics   uct.AtomicEndpoint
	poster    uct.Poster
	splitter  bulk.Splitter
	copier    bulk.Copier
	rings     *ring.Duplex
	placer    Placer // that has given the transport a buffer

	// rmaTraffic is set at the first use, after which the lane stays with its endpoint.
	rmaTraffic *RMATraffic

	outbox outbox
	// log is that of the endpoint, if this is its message lane and replaceable.
	log *messageLog
	// copies is set if the log needs a copy of each message, as the transport keeps none.
	copies bool
	// broken is why a replaceable lane is of no more use.
	broken      error
	replaceable bool
	// counted is set while conn is among its interface's connections.
	counted bool
	// full is set when the transport has refused something; see [turns].
	full bool
	// expendable is set if the lane's failure is none of the endpoint's.
	expendable bool
}

// Attach gives the lane its connection, if that has what the interface's Caps claim.
func (l *Lane) Attach(conn uct.Endpoint) error {
	l.conn, l.counted = conn, true
	l.Iface.CountConnection(1)
	l.transfers, _ = conn.(uct.TransferEndpoint)
	l.atomics, _ = conn.(uct.AtomicEndpoint)
	l.poster, _ = conn.(uct.Poster)
	l.splitter, _ = conn.(bulk.Splitter)
	l.copier, _ = conn.(bulk.Copier)
	if lender, ok := conn.(ring.Lender); ok {
		l.rings = lender.Rings()
	}
	_, imports := conn.(uct.Importer)
	caps := &l.Iface.Caps
	if caps.HasRMA() && !imports || caps.Transfer.Max > 0 && l.transfers == nil ||
		caps.Atomic32|caps.Atomic64 != 0 && l.atomics == nil {
		return fmt.Errorf("%w: the transport's endpoints lack what its Caps claim", ucs.ErrInvalid)
	}
	return nil
}

// Borrow is Attach for a connection that only sends messages, whatever the interface can do.
func (l *Lane) Borrow(conn uct.Endpoint) { l.conn = conn }

// Detach takes the connection away without closing it. The lane stays its handler.
func (l *Lane) Detach() uct.Endpoint {
	if l.counted {
		l.counted = false
		l.Iface.CountConnection(-1)
	}
	conn := l.conn
	l.conn, l.rings, l.outbox = nil, nil, outbox{}
	return conn
}

// Close closes the connection, if there is one. The transport then has none of our buffers.
func (l *Lane) Close() {
	if l.conn == nil {
		return
	}
	l.endpoint.counters.resends += l.resends()
	if err := l.Detach().Close(); err != nil {
		l.endpoint.worker.Log.Warn("closing a lane", zap.Stringer("lane", l.Iface), zap.Error(err))
	}
}

// Endpoint returns the lane's endpoint.
func (l *Lane) Endpoint() *Endpoint { return l.endpoint }

// Index returns the lane's place in [Endpoint.Lanes].
func (l *Lane) Index() int { return l.index }

// Set returns the set that has this lane alone.
func (l *Lane) Set() LaneSet { return 1 << l.index }

// Conn returns the connection, or nil. It is for handshakes.
func (l *Lane) Conn() uct.Endpoint { return l.conn }

// Rings returns the connection's shared-memory rings if it lends them, or nil. They are
// good until [LanesClosing].
func (l *Lane) Rings() *ring.Duplex { return l.rings }

// Admit tells the transport that the peer has proved itself.
func (l *Lane) Admit() {
	if gated, ok := l.conn.(uct.Gated); ok {
		gated.Admit()
	}
}

// SetExpendable makes a failure of the lane close it, and nothing more.
func (l *Lane) SetExpendable() { l.expendable = true }

func (l *Lane) String() string { return DescribeConn(l.Iface, l.conn) }

// Failed implements [uct.Handler].
func (l *Lane) Failed(err error) {
	if repaired := l.repairAfter(err); repaired {
		return
	}
	if e := l.endpoint; e.wiredUp && l == e.messages && e.Can(SingleLane) {
		e.Fail(l.PeerFailed(err)) // the transport has delivered all messages first
		return
	}
	l.fail(err)
}

// fail handles a failure of the lane that messages may still follow.
func (l *Lane) fail(err error) {
	switch e := l.endpoint; {
	case l.expendable:
		e.worker.Later(l.Close)
	case e.wiredUp:
		e.failWithLane(l.PeerFailed(err))
	default:
		// The handshake leaves its messages for later too, so this stays behind them.
		e.worker.Later(func() { l.failDuringHandshake(err) })
	}
}

func (l *Lane) failDuringHandshake(err error) {
	switch e := l.endpoint; {
	case e.err != nil || l.conn == nil:
	case e.wiredUp:
		if repaired := l.repairAfter(err); !repaired {
			l.fail(err)
		}
	default:
		e.handshake.LaneFailed(l, err)
	}
}

// PeerFailed turns an error of the lane into one of its endpoint.
func (l *Lane) PeerFailed(err error) error {
	if errors.Is(err, ucs.ErrPeerFailed) {
		return fmt.Errorf("%s: %w", l.Iface, err)
	}
	return fmt.Errorf("%w: %s: %w", ucs.ErrPeerFailed, l.Iface, err)
}
