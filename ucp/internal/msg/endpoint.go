package msg

import (
	"math"

	"github.com/ucxgo/ucxgo/internal/ring"
	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/list"
	"github.com/ucxgo/ucxgo/ucp/internal/orphans"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
)

// endpoint is the protocol's state for one endpoint.
type endpoint struct {
	core   *core.Endpoint
	worker *Worker

	// maxShort is the largest message that is eager and one packet, wherever it lies. It is
	// -1 while no message may leave without a request.
	maxShort int
	// rings are those of the message lane, if it lends them and the endpoint is usable.
	rings  *ring.Duplex
	tables *sendTables // nil until the first send
	credit quota       // what we may still send

	outgoing core.Queue
	sends    list.List[*send] // until they retire, or a rendezvous takes over
	// lastMessage is the id of the last eager message in several parts.
	lastMessage uint64

	window    window
	unmatched list.List[*recvDesc]
	partial   map[uint64]*recvDesc // by message id, while parts are to come
	announced map[uint64]*recvDesc // by the sender's request, until a receive takes the RTS
	receives  list.List[*Receive]  // that wait for the rest of an eager message
	posted    list.List[*Receive]  // for this peer alone
	// orphans is set once the endpoint has ended; see [backlog].
	orphans *orphans.Sender
	// lostOrphans is set once the backlog has discarded some.
	lostOrphans bool
}

func stateOf(ce *core.Endpoint) *endpoint { return ce.Protocol(slot).(*endpoint) }

// Open implements [core.Service].
func (w *Worker) Open(ce *core.Endpoint) core.Protocol {
	// C tells the parts of messages apart by their ids alone, across all its peers.
	e := &endpoint{core: ce, worker: w, lastMessage: wire.RandomID(), credit: quotaOf(ce.Peer().Window)}
	if !ce.Can(core.Credits) {
		e.credit = quota{math.MaxInt, math.MaxInt}
	}
	e.window = window{endpoint: e, limit: w.limit, grantAbove: w.limit.quarters(1)}
	ce.AddQueue(&e.outgoing, core.TwoSided)
	e.followLanes()
	return e
}

func (e *endpoint) followLanes() {
	e.tables, e.maxShort, e.rings = nil, -1, nil
	if e.core.Established() && !e.core.Closing() {
		e.rings = e.core.Messages().Rings()
	}
	if e.worker.direct.hot == e {
		e.worker.direct.hot = nil
	}
}

// Status implements [core.Protocol].
func (e *endpoint) Status() core.Status {
	busy := e.busy()
	s := core.Status{Busy: busy, Undelivered: busy, AwaitsPeer: !e.receives.Empty(), Unread: !e.unmatched.Empty()}
	for r := range e.posted.All() {
		s.AwaitsPeer = s.AwaitsPeer || r.Active()
	}
	for send := range e.sends.All() {
		if send.Active() {
			s.AwaitsPeer = true
			break
		}
	}
	return s
}

func (e *endpoint) busy() bool { return !e.sends.Empty() || !e.receives.Empty() }

// noteIfIdle follows the end of a send or receive.
func (e *endpoint) noteIfIdle() {
	if !e.busy() {
		e.core.BecameIdle()
	}
}

// Notify implements [core.Protocol].
func (e *endpoint) Notify(event core.Event) {
	e.followLanes()
	switch {
	case (event == core.LanesChanged || event == core.Resumed) && e.window.withheld():
		e.worker.backlog.openWindows()
	case event == core.LanesLeft && e.core.Messages().Replaceable():
		for _, s := range e.sends.Snapshot() {
			if s.lent { // the lane's log has a copy
				s.lent = false
				s.step()
			}
		}
	}
}

// TimeOut implements [core.Protocol].
func (e *endpoint) TimeOut(err error) {
	if e.core.Can(core.Probes) { // another peer may just be slow to receive
		for _, s := range e.sends.Snapshot() {
			s.abandon(err)
		}
		e.failPosted(err)
	}
	for _, r := range e.receives.Snapshot() {
		r.abandon(err)
	}
}

// Close implements [core.Protocol]. The messages that have come whole can still be received.
func (e *endpoint) Close(err error) {
	for _, unfinished := range []map[uint64]*recvDesc{e.partial, e.announced} {
		for _, d := range unfinished {
			d.lose(err)
		}
	}
	for !e.sends.Empty() {
		e.sends.Front().drop(err)
	}
	e.failPosted(err)
	e.worker.backlog.adopt(e)
}
