package ucp

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/internal/cpu/fault"
	"github.com/ucxgo/ucxgo/internal/cpu/race"
	"github.com/ucxgo/ucxgo/internal/ring"
	"github.com/ucxgo/ucxgo/internal/uctext/bulk"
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
	rings     *ring.Duplex // if the transport lends them
	splitter  bulk.Splitter
	// outbox holds control messages, which wait for no data, as id:1 length:4 bytes.
	outbox bytes.Buffer
	full   bool // the transport has refused something; see [Endpoint.pump]
}

// maxOutbox is more than a peer that keeps to its windows can make us owe it.
const maxOutbox = 1 << 30

// attach gives the lane its connection, if that has what its Caps claim.
func (l *lane) attach(conn uct.Endpoint) error {
	l.conn = conn
	l.transfers, _ = conn.(uct.TransferEndpoint)
	l.atomics, _ = conn.(uct.AtomicEndpoint)
	l.importer, _ = conn.(uct.Importer)
	if lender, ok := conn.(ring.Lender); ok {
		l.rings = lender.Rings()
	}
	l.splitter, _ = conn.(bulk.Splitter)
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
	l.addCounters(&l.endpoint.stats)
	if err := l.conn.Close(); err != nil {
		l.endpoint.worker.context.log.Warn("closing a lane", zap.Stringer("lane", l.local), zap.Error(err))
	}
	if w := l.endpoint.worker; w.hot == l.endpoint {
		w.hot = nil
	}
	l.conn, l.rings, l.outbox = nil, nil, bytes.Buffer{}
}

// Receive implements [uct.Handler].
func (l *lane) Receive(id uint8, data []byte) {
	race.Sync()
	switch e := l.endpoint; {
	case e.err != nil && !e.lingering():
		if e.paired != nil && e.paired.kept != nil {
			e.paired.kept.answerLate()
		}
	case e.paired != nil:
		e.receivePaired(id, data)
	case e.introduced != nil && e.wiring != nil:
		e.receiveIntroduced(id, data)
	case e.wiring != nil:
		e.receiveWireup(l, id, data)
	case l != e.messages && !e.foreign:
		e.violation("a message on the wrong lane")
	default:
		e.hear(id)
		e.receive(id, data)
	}
}

// Failed implements [uct.Handler].
func (l *lane) Failed(err error) {
	e := l.endpoint
	if l.isReplaced() {
		e.worker.later(l.close)
		return
	}
	if e.wiring == nil {
		e.failSoon(l.peerFailed(err))
		return
	}
	// Behind the wireup messages that came first.
	e.worker.later(func() {
		switch e := l.endpoint; {
		case e.err != nil || l.conn == nil:
		case e.wiring == nil:
			e.failSoon(l.peerFailed(err))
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
// A payload of the caller's needs [Worker.guard].
func (l *lane) send(id uint8, header, payload []byte, flags uct.Flags) bool {
	race.Sync()
	fault.Touch(payload)
	l.endpoint.worker.calling = l
	return l.sent(id, l.conn.Send(id, header, payload, flags))
}

// sent takes a transport's answer to a message.
func (l *lane) sent(id uint8, err error) bool {
	l.endpoint.worker.calling = nil
	if err == nil {
		l.endpoint.worker.posted++
		if wire.Delivers(id) {
			l.endpoint.unseen |= 1 << l.index
		}
	} else if errors.Is(err, uct.ErrBusy) {
		l.full = true
	} else {
		l.outbox.Reset()
		l.Failed(err)
	}
	return err == nil
}

// queue copies a message, and may be called from a handler.
func (l *lane) queue(id uint8, data []byte) {
	if l.conn == nil {
		return
	}
	var head [5]byte
	head[0] = id
	binary.LittleEndian.PutUint32(head[1:], uint32(len(data)))
	l.outbox.Write(head[:])
	l.outbox.Write(data)
	if l.endpoint.schedule(); l.outbox.Len() > maxOutbox {
		l.endpoint.violation("requests without reading the answers")
	}
}

func (l *lane) control(m wire.Control) {
	l.queue(wire.IDControl, m.Append(l.endpoint.worker.header[:0]))
}

// signal sends a sign of life, unless one is waiting to leave.
func (l *lane) signal(kind wire.Kind) {
	if l.outbox.Len() == 0 {
		l.control(wire.Control{Kind: kind})
	}
}

// drain reports whether the outbox is empty.
func (l *lane) drain() bool {
	for l.outbox.Len() > 0 {
		b := l.outbox.Bytes()
		end := 5 + int(binary.LittleEndian.Uint32(b[1:]))
		if !l.send(b[0], nil, b[5:end], moreIf(end < len(b))) {
			return l.outbox.Len() == 0
		}
		l.outbox.Next(end)
	}
	return true
}
