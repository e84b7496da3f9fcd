// Package msg carries tagged and active messages. It sends the eager ones, matches all
// with their receives, and keeps a sender from filling the receiver's memory.
//
// A message that is large, synchronous or beyond the sender's credit is handed to a
// [Rendezvous] once its turn has come, and so is its receive once that has matched.
//
// The exported functions take the worker's lock unless their comment says otherwise.
package msg

import (
	"fmt"

	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/list"
	"github.com/ucxgo/ucxgo/ucp/internal/match"
	"github.com/ucxgo/ucxgo/ucp/internal/mem"
	"github.com/ucxgo/ucxgo/ucp/internal/slab"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

var slot = core.NewSlot()

// Rendezvous moves the payloads that wait for their receive. Its methods are called under
// the lock. One that is given a request takes it over, and completes it.
type Rendezvous interface {
	// Send sends the RTS. Its result is that of [core.Work.Post], and it has taken the
	// request over only if that is nil.
	Send(e *core.Endpoint, s Sending) error
	// Receive moves a payload that is not empty into r's lease, where it fits.
	Receive(e *core.Endpoint, r *core.Request, rts RTS)
	// Decline tells the sender that its send is over, though nothing has moved.
	Decline(e *core.Endpoint, rts RTS)
}

// Sending is a message whose turn has come.
type Sending struct {
	wire.Envelope
	// Request has the payload in its lease, and is at the head of Queue.
	Request *core.Request
	Queue   *core.Queue
	// Region holds the payload, if any does.
	Region *mem.Region
	// Readable is set if the receiver should get the payload itself, where it can.
	Readable bool
	// NoReply is that of [wire.RTS].
	NoReply bool
}

// RTS is what is left of a [wire.RTS] once it has matched. Key is good only during the call.
type RTS struct {
	Request, Address, Length uint64
	Key                      []byte
}

// Worker is the protocol's state for one worker.
type Worker struct {
	// NoReplyFlag is ucp.WorkerOptions.CNoReplyFlag. It is set before the worker is opened.
	NoReplyFlag bool

	core       *core.Worker
	rendezvous Rendezvous
	// limit is each endpoint's window.
	limit quota

	direct         direct
	tagged, active inbox
	backlog        backlog

	sends    list.Free[send]
	receives list.Free[Receive]
	// descs gives the ids by which a [Message] names its payload. descOwner owns them all.
	descs     slab.Pool[recvDesc]
	descOwner slab.Owner
	buffers   buffers
	stored    int // bytes in those that descriptors have

	// packet is passed to transports. On the stack it would escape.
	packet uct.Message
}

// inbox holds a worker's unmatched receives and messages of one kind.
type inbox struct {
	receives match.Receives[Receive]
	messages match.Messages[recvDesc]
}

// Register adds the protocol to a worker that is not yet open.
func Register(cw *core.Worker) *Worker {
	w := &Worker{core: cw, limit: quotaOf(cw.Settings.Window)}
	w.backlog.init(w)
	cw.Register(slot, w)

	cw.Handle(core.Handler{Receive: receiveTag}, wire.IDTag)
	cw.Handle(core.Handler{Receive: receiveEager},
		wire.IDTagFirst, wire.IDTagSync, wire.IDTagSyncFirst, wire.IDActive, wire.IDActiveFirst, wire.IDActiveReply)
	cw.Handle(core.Handler{Receive: receivePart}, wire.IDTagMore, wire.IDActiveMore)
	cw.HandleControl(receiveCredit, wire.Credit)
	return w
}

// SetRendezvous must be called before the worker is opened.
func (w *Worker) SetRendezvous(r Rendezvous) { w.rendezvous = r }

func (w *Worker) inboxOf(active bool) *inbox {
	if active {
		return &w.active
	}
	return &w.tagged
}

// UnexpectedBytes returns how much is held of messages that no receive has taken.
func (w *Worker) UnexpectedBytes() uint64 {
	w.core.Lock()
	defer w.core.UnlockUnchanged()
	return uint64(w.stored)
}

// Close fails the receives that nothing has matched. The caller holds the lock.
func (w *Worker) Close() {
	w.backlog.stop()
	for _, r := range append(w.tagged.receives.All(), w.active.receives.All()...) {
		r.abandon(fmt.Errorf("the worker was %w", ucs.ErrClosed))
	}
}
