package ucp

import (
	"errors"
	"fmt"

	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/internal/race"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucp/internal/wireup"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// lane is one transport connection of an endpoint, and its [uct.Handler].
type lane struct {
	endpoint *Endpoint
	index    int
	local    *wireup.Local
	// remoteDomain is the slot of the peer's keys that serves this lane.
	remoteDomain uint8

	conn      uct.Endpoint // nil once closed, or until a peer's lane has joined
	transfers uct.TransferEndpoint
	atomics   uct.AtomicEndpoint
	importer  uct.Importer
	outbox    []message // control messages, which wait for no data
}

type message struct {
	id   uint8
	data []byte
}

// attach gives the lane its connection, if that has what its Caps claim.
func (l *lane) attach(conn uct.Endpoint) error {
	l.conn = conn
	l.transfers, _ = conn.(uct.TransferEndpoint)
	l.atomics, _ = conn.(uct.AtomicEndpoint)
	l.importer, _ = conn.(uct.Importer)
	caps := &l.local.Caps
	if caps.HasRMA() && l.importer == nil || caps.Transfer.Max > 0 && l.transfers == nil ||
		caps.Atomic32|caps.Atomic64 != 0 && l.atomics == nil {
		return fmt.Errorf("%w: the transport's endpoints lack what its Caps claim", ucs.ErrInvalid)
	}
	return nil
}

func (l *lane) String() string {
	if path, ok := l.conn.(fmt.Stringer); ok {
		return fmt.Sprintf("%s (%s)", l.local, path)
	}
	return l.local.String()
}

func (l *lane) admit() {
	if gated, ok := l.conn.(uct.Gated); ok {
		gated.Admit()
	}
}

func (l *lane) close() {
	if l == nil || l.conn == nil {
		return
	}
	if err := l.conn.Close(); err != nil {
		l.endpoint.worker.context.log.Warn("closing a lane", zap.Stringer("lane", l.local), zap.Error(err))
	}
	l.conn, l.outbox = nil, nil
}

// Receive implements [uct.Handler].
func (l *lane) Receive(id uint8, data []byte) {
	race.Sync()
	switch e := l.endpoint; {
	case e.err != nil:
	case e.wiring != nil:
		e.receiveWireup(l, id, data)
	case l != e.messages:
		e.violation("a message on the wrong lane")
	default:
		e.heard = true
		e.receive(id, data)
	}
}

// Failed implements [uct.Handler].
func (l *lane) Failed(err error) {
	e := l.endpoint
	if e.wiring == nil {
		e.fail(l.peerFailed(err))
		return
	}
	// Behind the wireup messages that came first.
	e.worker.later(func() {
		switch e := l.endpoint; {
		case e.err != nil || l.conn == nil:
		case e.wiring == nil:
			e.fail(l.peerFailed(err))
		default:
			e.loseLane(l, err)
		}
	})
}

func (l *lane) peerFailed(err error) error {
	if errors.Is(err, ucs.ErrPeerFailed) {
		return fmt.Errorf("%s: %w", l.local, err)
	}
	return fmt.Errorf("%w: %s: %w", ucs.ErrPeerFailed, l.local, err)
}

// send reports whether a message has left. Any error but ErrBusy ends the lane.
func (l *lane) send(id uint8, header, payload []byte) bool {
	race.Sync()
	err := l.conn.Send(id, header, payload, 0)
	if err == nil {
		l.endpoint.worker.posted++
	} else if !errors.Is(err, uct.ErrBusy) {
		l.outbox = nil
		l.Failed(err)
	}
	return err == nil
}

// queue may be called from a handler.
func (l *lane) queue(id uint8, data []byte) {
	l.outbox = append(l.outbox, message{id, data})
	l.endpoint.schedule()
}

func (l *lane) control(m wire.Control) { l.queue(wire.IDControl, m.Append(nil)) }

// signal sends a sign of life, unless one is waiting to leave.
func (l *lane) signal(kind wire.Kind) {
	if len(l.outbox) == 0 {
		l.control(wire.Control{Kind: kind})
	}
}

// drain reports whether the outbox is empty.
func (l *lane) drain() bool {
	for len(l.outbox) > 0 && l.send(l.outbox[0].id, l.outbox[0].data, nil) {
		l.outbox = l.outbox[1:]
	}
	return len(l.outbox) == 0
}
