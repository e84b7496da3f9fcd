package sm

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"time"

	"github.com/ucxgo/ucxgo/internal/cause"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/sm/internal/link"
)

const (
	selfMaxMessage  = 32 << 10
	selfMaxTransfer = 256 << 10 // a copy cannot be preempted
	// A queue that has reached either bound takes no more messages.
	selfQueueEvents = 1024
	selfQueueBytes  = 256 << 10
)

// Self returns the transport "self", by which a worker reaches itself and any
// memory of its context.
func Self() uct.Transport {
	return &transport{name: "self", open: func(uct.Env) (uct.Resource, error) {
		d := &selfDomain{regions: map[uint64]*selfRegion{}}
		return uct.Resource{
			Domain: d,
			Open: func(p uct.Params) (uct.Interface, error) {
				return &selfInterface{params: p, domain: d, name: []byte(rand.Text())}, nil
			},
			Caps: uct.Caps{
				Message:  uct.Cost{Overhead: 15 * time.Nanosecond, Bandwidth: 25e9},
				Transfer: uct.TransferCaps{Max: selfMaxTransfer},
				Atomic32: uct.AllAtomics, Atomic64: uct.AllAtomics, FaultSafe: true,
				RMA: uct.Cost{Overhead: 30 * time.Nanosecond, Bandwidth: 25e9},
			},
		}, nil
	}}
}

// selfInterface queues events, because handlers may run only inside Progress.
type selfInterface struct {
	params uct.Params
	domain *selfDomain
	name   []byte
	events []selfEvent
	data   []byte // the queued messages, end to end
	armed  bool
	closed bool
}

type selfEvent struct {
	to   *selfEndpoint
	kind selfEventKind
	id   uint8
	size int
}

type selfEventKind uint8

const (
	selfDialed selfEventKind = iota
	selfMessage
	selfHungUp
)

func (i *selfInterface) Address() uct.Address { return uct.Address{Interface: bytes.Clone(i.name)} }

func (i *selfInterface) Reachable(peer uct.Address) error {
	if !bytes.Equal(peer.Interface, i.name) {
		return cause.Errorf(cause.Inapplicable, "%w: the peer is another worker", ucs.ErrUnreachable)
	}
	return nil
}

func (i *selfInterface) Dial(peer uct.Address, h uct.Handler) (uct.Endpoint, error) {
	if err := i.Reachable(peer); err != nil {
		return nil, err
	}
	near := &selfEndpoint{iface: i, handler: h}
	near.peer = &selfEndpoint{iface: i, peer: near}
	i.post(selfEvent{to: near.peer, kind: selfDialed})
	return near, nil
}

func (i *selfInterface) post(e selfEvent) {
	if i.closed {
		return
	}
	i.events = append(i.events, e)
	if i.armed {
		i.armed = false
		i.params.Wake()
	}
}

func (i *selfInterface) Progress() (n int) {
	if len(i.events) == 0 {
		return 0
	}
	// Refusing a connection adds an event, so the length is read each time.
	for data := i.data; n < len(i.events); n++ {
		e := i.events[n]
		message := data[:e.size:e.size]
		data = data[e.size:]
		switch {
		case e.to.err != nil:
		case e.kind == selfMessage:
			e.to.handler.Receive(e.id, message)
		case e.kind == selfDialed:
			if e.to.handler = i.params.Accept(e.to); e.to.handler == nil {
				_ = e.to.Close()
			}
		default:
			e.to.err = fmt.Errorf("%w: it closed the connection", ucs.ErrPeerFailed)
			e.to.handler.Failed(e.to.err)
		}
	}
	clear(i.events)
	i.events, i.data = i.events[:0], i.data[:0]
	return n
}

func (i *selfInterface) Arm() bool {
	i.armed = len(i.events) == 0
	return i.armed
}

func (i *selfInterface) Close() error {
	i.closed, i.events, i.data = true, nil, nil
	return nil
}

type selfEndpoint struct {
	iface   *selfInterface
	peer    *selfEndpoint
	handler uct.Handler
	err     error // set once it has failed or is closed
}

func (e *selfEndpoint) usable() error {
	if e.iface.closed {
		return ucs.ErrClosed
	}
	return e.err
}

func (e *selfEndpoint) MaxMessage() int { return selfMaxMessage }

func (e *selfEndpoint) Send(id uint8, header, payload []byte, _ uct.Flags) error {
	i, size := e.iface, len(header)+len(payload)
	switch {
	case e.usable() != nil:
		return e.usable()
	case id > uct.MaxMessageID || size > selfMaxMessage:
		return link.BadMessage(id, size, selfMaxMessage)
	case len(i.events) >= selfQueueEvents || len(i.data) >= selfQueueBytes:
		return uct.ErrBusy
	}
	i.data = append(append(i.data, header...), payload...)
	i.post(selfEvent{to: e.peer, kind: selfMessage, id: id, size: size})
	return nil
}

// Flush has nothing to wait for: the queue outlives the endpoint.
func (e *selfEndpoint) Flush(uct.Completion) (bool, error) {
	err := e.usable()
	return err == nil, err
}

func (e *selfEndpoint) Close() error {
	if e.err == nil {
		e.iface.post(selfEvent{to: e.peer, kind: selfHungUp})
	}
	e.err = ucs.ErrClosed
	return nil
}
