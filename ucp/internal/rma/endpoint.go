package rma

import (
	"maps"
	"slices"
	"sync/atomic"

	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/list"
)

// Endpoint is the protocol's state for one endpoint.
type Endpoint struct {
	core   *core.Endpoint
	worker *Worker

	// mustLock is set while operations on mappings must take the lock too: behind a fence,
	// and once the endpoint refuses new ones.
	mustLock atomic.Bool
	// severalLanes is set if consecutive operations may take different lanes even if they
	// are not striped.
	severalLanes bool
	// unseenPuts has the lanes where a put has completed that only its own lane is sure to see.
	unseenPuts core.LaneSet
	// unflushedAtomics has the lanes that a flush must cover for their atomics. A close need not.
	unflushedAtomics core.LaneSet

	// native waits for transports, and emulated for the message lane. They are apart so
	// that a stopped peer delays no native operation.
	native, emulated core.Queue
	sequence         sequence
	posts            posts
	swapLoops        *[1 << swapLoopBits]swapLoop // nil until one is needed
	parts            list.List[*operation]        // of rendezvous, which no fence or flush orders
	imports          list.List[*Import]

	stamp uint64 // the newest operation's
	// postLogs are those of the replaceable lanes. lost has what waits for a repair.
	postLogs []*postLog
	lost     list.List[core.Work]
	// refusedGets has the lanes that such a get has broken, until the repair ends.
	refusedGets core.LaneSet

	remotes map[*Remote]struct{}
	routes  map[routeID]*route
	cache   regionCache

	queries   queries
	responder responder
}

// Of returns an endpoint's state. The caller holds the lock.
func Of(e *core.Endpoint) *Endpoint { return e.Protocol(slot).(*Endpoint) }

// Open implements [core.Service].
func (w *Worker) Open(ce *core.Endpoint) core.Protocol {
	e := &Endpoint{core: ce, worker: w}
	e.sequence.endpoint, e.responder.endpoint = e, e
	ce.AddQueue(&e.responder.queue, core.TwoSided)
	ce.AddQueue(&e.native, core.OneSided)
	ce.AddQueue(&e.emulated, core.TwoSided)
	e.countLanes()
	return e
}

// Status implements [core.Protocol].
func (e *Endpoint) Status() core.Status {
	s := core.Status{Busy: !e.sequence.started.Empty(), AwaitsPeer: !e.imports.Empty(), Unreported: e.posts.err}
	for o := range e.sequence.started.All() {
		s.Undelivered = s.Undelivered || o.Active()
		s.Unanswered = s.Unanswered || o.emulated
		s.AwaitsReply = s.AwaitsReply || o.emulated && o.Active()
	}
	s.AwaitsPeer = s.AwaitsPeer || len(e.sequence.awaitingPeer()) > 0
	for r := range e.remotes {
		if r.oneSided() {
			s.OneSided = true
			break
		}
	}
	return s
}

// Notify implements [core.Protocol].
func (e *Endpoint) Notify(event core.Event) {
	switch event {
	case core.Refusing:
		e.mustLock.Store(true)
		if err := e.core.Err(); err != nil {
			e.noteLostPosts(err)
		}
	case core.LanesChanged:
		e.countLanes()
		e.routes = nil
		for _, r := range slices.Collect(maps.Keys(e.remotes)) {
			r.reimport()
		}
	case core.LanesClosing:
		for r := range e.remotes {
			r.closeKeys()
		}
	case core.Suspended:
		for r := range e.remotes {
			r.direct = directPath{}
		}
	case core.LanesLeaving:
		e.leaveLanes()
	case core.LanesLeft:
		e.collectLost()
	case core.Resumed:
		e.resume()
	}
}

// TimeOut implements [core.Protocol].
func (e *Endpoint) TimeOut(err error) {
	// The newest go first, so that the end of one does not release another from a fence.
	for _, o := range slices.Backward(e.sequence.awaitingPeer()) {
		o.abandon(err)
	}
	for _, i := range e.imports.Snapshot() {
		i.end(err)
	}
}

// Close implements [core.Protocol].
func (e *Endpoint) Close(err error) {
	e.queries.dropAll(e.worker)
	for _, i := range e.imports.Snapshot() {
		i.end(err)
	}
	for _, o := range e.sequence.started.Snapshot() {
		if o.order.Listed() { // or else it has ended with its stand-in
			o.drop(err)
		}
	}
	for _, o := range e.parts.Snapshot() {
		o.drop(err)
	}
	e.responder.replies, e.routes, e.cache, e.postLogs = nil, nil, regionCache{}, nil
}
