package rndv

import (
	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/list"
	"github.com/ucxgo/ucxgo/ucp/internal/rma"
	"github.com/ucxgo/ucxgo/ucp/internal/slab"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
)

// endpoint is the protocol's state for one endpoint.
type endpoint struct {
	core   *core.Endpoint
	worker *worker
	rma    *rma.Endpoint
	owner  slab.Owner

	senders   list.List[*sender]
	receivers list.List[*receiver]
	// data has the parts that travel as messages.
	data core.Queue
}

func stateOf(ce *core.Endpoint) *endpoint { return ce.Protocol(slot).(*endpoint) }

// Open implements [core.Service].
func (w *worker) Open(ce *core.Endpoint) core.Protocol {
	e := &endpoint{core: ce, worker: w, rma: rma.Of(ce)}
	ce.AddQueue(&e.data, core.TwoSided)
	return e
}

// sender returns the send that the peer names, unless it needs nothing more of the peer.
func (e *endpoint) sender(id uint64) *sender {
	if s := e.worker.senders.Find(&e.owner, id); s != nil && s.live() {
		return s
	}
	return nil
}

// receiver is sender for a receive.
func (e *endpoint) receiver(id uint64) *receiver {
	if r := e.worker.receivers.Find(&e.owner, id); r != nil && r.live() {
		return r
	}
	return nil
}

// sendAck queues an ATS or an ATP.
func (e *endpoint) sendAck(id uint8, m wire.RndvAck) {
	lane := e.core.Messages()
	e.core.MarkUnflushed(lane.Set()) // so that a close waits for it while it is in the outbox too
	lane.Queue(id, m.Append(e.worker.core.Header()))
}

func (e *endpoint) busy() bool { return !e.senders.Empty() || !e.receivers.Empty() }

// Status implements [core.Protocol].
func (e *endpoint) Status() core.Status {
	busy := e.busy()
	return core.Status{Busy: busy, Undelivered: busy, AwaitsPeer: busy}
}

// Notify implements [core.Protocol].
func (e *endpoint) Notify(event core.Event) {
	if event == core.LanesClosing {
		e.revokeKeys()
	}
}

// revokeKeys comes before all receives are stopped.
func (e *endpoint) revokeKeys() {
	for r := range e.receivers.All() {
		if r.keyed {
			e.core.RevokeAllWrites()
			return
		}
	}
}

// TimeOut implements [core.Protocol].
func (e *endpoint) TimeOut(err error) {
	e.revokeKeys()
	if e.core.Can(core.Recall) { // any other peer may still ask for the payload
		for _, s := range e.senders.Snapshot() {
			s.abandon(err)
		}
	}
	for _, r := range e.receivers.Snapshot() {
		r.stop(err)
	}
}

// Close implements [core.Protocol]. A part that package rma moves ends when that is closed.
func (e *endpoint) Close(err error) {
	for _, s := range e.senders.Snapshot() {
		s.stop(err)
	}
	for _, r := range e.receivers.Snapshot() {
		r.stop(err)
	}
}
