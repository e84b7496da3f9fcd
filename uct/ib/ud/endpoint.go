package ud

import (
	"fmt"
	"time"

	"github.com/ucxgo/ucxgo/internal/uctext/backpressure"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// maxFlushes bounds the flushes that wait for one packet.
const maxFlushes = 64

type state uint8

const (
	dialing   state = iota // our request has no reply yet
	answering              // our reply has no ack yet, and nobody owns the endpoint
	connected
	ended // it only repeats its last ack
)

// debt is what an endpoint has to tell its peer.
type debt uint8

const (
	oweAckSoon debt = 1 << iota // with the next packet, or at the next tick
	oweAck
	oweNack
	oweAckRequest

	urgent = oweAck | oweNack | oweAckRequest
)

// endpoint is one side of a connection. An idle one is in no list and holds no
// buffer.
type endpoint struct {
	iface   *iface
	peer    *peer
	handler uct.Handler
	err     error               // why it ended
	stalled backpressure.Waiter // for an acknowledgement

	// The unacknowledged packets run from head to tail. Those from cursor on are
	// still to be transmitted, for the first time or again.
	head, cursor, tail *packet
	nextReady          *endpoint

	// How long nothing was acknowledged, and at what silence we resend.
	silence, resendAt, patience time.Duration

	resends uint64

	id, peerID uint32
	serial     uint32
	window     window

	acked    psn // the last that the peer has
	asked    psn // the last whose ack we asked for
	sent     psn // the highest transmitted
	queued   psn // the last assigned
	received psn // the last delivered

	state state
	debt  debt
	path  uint8

	indexed, ready, watched bool // in the interface's collections of these names
	paused                  bool
	fresh                   bool // silence began after the last tick
	nacked                  bool // we have reported the present gap
	recovering              bool // we have acted on the peer's report of one
}

func (e *endpoint) String() string {
	return fmt.Sprintf("%v, QP %#x to %#x", &e.peer.path, e.iface.queue.number, e.peer.qpn)
}

func (e *endpoint) MaxMessage() int { return e.peer.mtu - headerSize }

func (e *endpoint) Send(id uint8, header, payload []byte, flags uct.Flags) error {
	size, held := len(header)+len(payload), e.queued.since(e.acked)
	switch {
	case e.err != nil:
		return e.err
	case id > uct.MaxMessageID || size > e.MaxMessage():
		return fmt.Errorf("%w: message %d of %d bytes; the limits are id %d and %d bytes",
			ucs.ErrInvalid, id, size, uct.MaxMessageID, e.MaxMessage())
	case e.state != connected:
		return uct.ErrBusy
	case held >= int(e.window.size) || !e.iface.backlog.admits(held):
		e.hurry()
		return uct.ErrBusy
	}
	p := e.enqueue(flagMessage|uint32(id)<<messageIDShift, size)
	p.body = append(append(p.body, header...), payload...)
	e.push()
	if flags&uct.More == 0 {
		e.iface.queue.post()
	}
	return nil
}

// AwaitRoom implements [backpressure.Endpoint].
func (e *endpoint) AwaitRoom(r backpressure.Resumer) bool {
	return e.stalled.KeepIf(e.err == nil && e.state == connected && e.queued.since(e.acked) >= int(e.window.size), r)
}

func (e *endpoint) Flush(c uct.Completion) (done bool, err error) {
	switch {
	case e.err != nil:
		return false, e.err
	case e.tail == nil:
		return true, nil
	case len(e.tail.flushes) == maxFlushes:
		return false, uct.ErrBusy
	}
	e.tail.flushes = append(e.tail.flushes, c)
	e.hurry()
	return false, nil
}

// hurry has the peer acknowledge all that is queued without its usual delay.
func (e *endpoint) hurry() {
	if e.state == connected && e.asked != e.queued {
		e.debt |= oweAckRequest
		e.push()
	}
	e.iface.queue.post()
}

func (e *endpoint) Close() error {
	delete(e.iface.salvaged, e)
	if e.state != ended {
		e.end(ucs.ErrClosed)
		e.iface.queue.post()
	}
	return nil
}

func (e *endpoint) fail(err error) {
	handler := e.handler
	e.salvage()
	e.end(err)
	if handler != nil {
		handler.Failed(err)
	}
}

// end drops what is unacknowledged, and sends the ack that the peer waits for.
func (e *endpoint) end(err error) {
	for e.head != nil {
		e.iface.backlog.give(e.dequeue())
	}
	e.iface.unindex(e)
	was := e.state
	e.state, e.err, e.handler = ended, err, nil
	if was != connected {
		e.iface.forget(e)
		return
	}
	if e.debt &^= oweAckRequest; e.debt != 0 {
		e.debt = oweAck
		e.push()
	}
	e.iface.linger(e)
}

// enqueue adds an empty packet with room for size bytes.
func (e *endpoint) enqueue(flags uint32, size int) *packet {
	p := e.iface.backlog.take(size)
	e.queued++
	p.flags, p.psn = flags, e.queued
	if e.head == nil {
		e.head = p
		e.restartTimer()
		e.iface.watch(e)
	} else {
		e.tail.next = p
	}
	if e.tail = p; e.cursor == nil {
		e.cursor = p
	}
	return p
}

func (e *endpoint) dequeue() *packet {
	p := e.head
	if e.cursor == p {
		e.cursor = p.next
	}
	if e.head = p.next; e.head == nil {
		e.tail = nil
	}
	return p
}
