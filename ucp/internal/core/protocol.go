package core

import (
	"cmp"

	"github.com/ucxgo/ucxgo/ucp/internal/wire"
)

// Slot is where one protocol keeps its state, in every worker and endpoint.
type Slot uint8

const maxSlots = 4

var slotsInUse Slot

// NewSlot returns a slot for a protocol's package to keep in a variable.
func NewSlot() Slot {
	if slotsInUse == maxSlots {
		panic("ucp: internal error: more protocols than slots")
	}
	slotsInUse++
	return slotsInUse - 1
}

// Service is a protocol's state for one worker.
type Service interface {
	// Open returns the protocol's state for an endpoint. It is called when that is
	// first needed, so that an endpoint pays only for the protocols that it uses.
	Open(*Endpoint) Protocol
}

// Protocol is a protocol's state for one endpoint.
type Protocol interface {
	// Status is called rarely, and may walk the pending operations.
	Status() Status
	// Notify may be called from a handler.
	Notify(Event)
	// TimeOut gives up the operations that need the software of a peer that has gone silent.
	TimeOut(error)
	// Close ends all operations. The lanes are closed, so no transport has a buffer.
	Close(error)
}

// Status is what a protocol has pending on an endpoint.
type Status struct {
	// Busy is set until every operation has retired. The protocol calls
	// [Endpoint.BecameIdle] when it changes to false.
	Busy bool
	// Undelivered is set if closing now would lose something that a caller has started.
	Undelivered bool
	// AwaitsPeer is set if a caller waits for something that takes the peer's software.
	AwaitsPeer bool
	// AwaitsReply is set if that is a reply which the peer's library owes, whatever its
	// program does.
	AwaitsReply bool
	// Unanswered is set if such a reply is owed, even for an operation that was given up.
	Unanswered bool
	// OneSided is set if some operations work without the peer's software.
	OneSided bool
	// Unread is set if something has come that the program has yet to receive.
	Unread bool
	// Buffered is the memory that outlives the endpoint, in bytes.
	Buffered int
	// Unreported is the error of an operation that has no caller waiting for it.
	Unreported error
}

func (s *Status) add(other Status) {
	s.Busy = s.Busy || other.Busy
	s.Undelivered = s.Undelivered || other.Undelivered
	s.AwaitsPeer = s.AwaitsPeer || other.AwaitsPeer
	s.AwaitsReply = s.AwaitsReply || other.AwaitsReply
	s.Unanswered = s.Unanswered || other.Unanswered
	s.OneSided = s.OneSided || other.OneSided
	s.Unread = s.Unread || other.Unread
	s.Buffered += other.Buffered
	s.Unreported = cmp.Or(s.Unreported, other.Unreported)
}

// Event is a change of an endpoint that its protocols must know of at once.
type Event uint8

// The events.
const (
	// Refusing means that no new operation may start: the endpoint has failed or is closing.
	Refusing Event = iota
	// LanesChanged means that routes and keys must be worked out again.
	LanesChanged
	// LanesClosing comes before lanes close, while their keys can still be released.
	LanesClosing

	// The rest are the steps of a repair. All but the last may come more than once.

	// Suspended means that nothing may go straight to a transport.
	Suspended
	// LanesLeaving is LanesClosing for those that are [Lane.Replaceable].
	LanesLeaving
	// LanesLeft means that those are closed. They have no buffer, and will complete nothing.
	LanesLeft
	// Resumed means that new ones have their places, and that the peer has closed the old too.
	Resumed
)

// Handler takes the messages that have one id.
type Handler struct {
	// Receive reports whether the message is valid; if not, the endpoint fails. data is
	// the transport's, and is gone when Receive returns.
	Receive func(e *Endpoint, id uint8, data []byte) bool
	// Identify, if not nil, returns the endpoint of the request that such a message names.
	Identify func(request uint64) *Endpoint
	// Placer, if not nil, lets a transport read a long payload straight to where it belongs.
	Placer Placer
}

// Placer is [bulk.Placer] for one message id. What is wrong with a message shows in Placed
// or in [Handler.Receive].
type Placer interface {
	Place(e *Endpoint, head []byte, length int) (skip int, buf []byte)
	Release(e *Endpoint)
	Placed(e *Endpoint, head []byte, length int, whole bool) (valid bool)
}

// ControlHandler takes the control messages of one kind, and reports whether one is valid.
type ControlHandler func(e *Endpoint, m wire.Control) bool

// protocols is what has been registered with a worker.
type protocols struct {
	services [maxSlots]Service
	handlers [wire.IDControl + 1]Handler
	controls [wire.Kinds]ControlHandler
}

// Register gives the worker a protocol. Like Handle and HandleControl, it comes before Open.
func (w *Worker) Register(slot Slot, s Service) { w.protocols.services[slot] = s }

// Service returns what was registered in a slot. It needs no lock.
func (w *Worker) Service(slot Slot) Service { return w.protocols.services[slot] }

// Handle sets the handler of some message ids.
func (w *Worker) Handle(h Handler, ids ...uint8) {
	for _, id := range ids {
		w.protocols.handlers[id] = h
	}
}

// HandleControl sets the handler of some kinds of control message.
func (w *Worker) HandleControl(h ControlHandler, kinds ...wire.Kind) {
	for _, kind := range kinds {
		w.protocols.controls[kind] = h
	}
}

// Protocol returns the endpoint's state in a slot, which it opens if need be.
func (e *Endpoint) Protocol(slot Slot) Protocol {
	if p := e.protocols[slot%maxSlots]; p != nil {
		return p
	}
	return e.openProtocol(slot)
}

// OpenedProtocol is Protocol, but returns nil if the slot has not been opened.
func (e *Endpoint) OpenedProtocol(slot Slot) Protocol { return e.protocols[slot%maxSlots] }

func (e *Endpoint) openProtocol(slot Slot) Protocol {
	e.protocols[slot] = e.worker.protocols.services[slot].Open(e)
	return e.protocols[slot]
}

func (e *Endpoint) eachProtocol(f func(Protocol)) {
	for slot := range e.protocols { // by index, as f may open one
		if p := e.protocols[slot]; p != nil {
			f(p)
		}
	}
}

// Status sums up the endpoint's protocols.
func (e *Endpoint) Status() (all Status) {
	e.eachProtocol(func(p Protocol) { all.add(p.Status()) })
	return all
}

func (e *Endpoint) notify(event Event) { e.eachProtocol(func(p Protocol) { p.Notify(event) }) }
