package rma

import (
	"cmp"
	"fmt"

	"github.com/ucxgo/ucxgo/internal/cpu/fault"
	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/list"
	"github.com/ucxgo/ucxgo/ucp/internal/slab"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
)

// maxUnanswered bounds an endpoint's queries, and so the replies that a target must be
// able to queue.
const maxUnanswered = 256

// query is one message of an emulated operation, which the target's software answers.
type query struct {
	id       uint64
	link     list.Link[*query]
	endpoint *Endpoint
	// One of these is set.
	transfer *Transfer
	atomic   *Atomic

	// Of a get: where its bytes go in the transfer's lease, and how many have come.
	position, length, received int
	err                        error
}

// queries are those of one endpoint that have not been answered.
type queries struct {
	owner slab.Owner
	// puts are answered in order, and so their messages carry no id. named has the rest.
	puts, named list.List[*query]
	count       int
}

func (e *Endpoint) newQuery(in *list.List[*query]) *query {
	q, id := e.worker.queries.Get(&e.queries.owner)
	q.id, q.endpoint = id, e
	in.Push(&q.link, q)
	e.queries.count++
	return q
}

func (all *queries) free(w *Worker, q *query) {
	all.count--
	q.link.Leave()
	w.queries.Put(q.id)
	*q = query{}
}

// dropAll frees the queries of an endpoint that has ended.
func (all *queries) dropAll(w *Worker) {
	for _, q := range append(all.puts.Snapshot(), all.named.Snapshot()...) {
		all.free(w, q)
	}
}

// named returns the get or atomic that an answer names, or nil.
func (e *Endpoint) named(id uint64) *query {
	if q := e.worker.queries.Find(&e.queries.owner, id); q != nil && q.link.In(&e.queries.named) {
		return q
	}
	return nil
}

// identify is [core.Handler.Identify].
func (w *Worker) identify(id uint64) *core.Endpoint {
	if q := w.queries.Identify(id); q != nil {
		return q.endpoint.core
	}
	return nil
}

// answer ends q, which may be nil, and reports whether it was not.
func (q *query) answer(err error) bool {
	if q == nil {
		return false
	}
	e, t, a, length := q.endpoint, q.transfer, q.atomic, q.length
	e.queries.free(e.worker, q)
	if a != nil {
		a.queried = false
		a.Posted(err)
		return true
	}
	t.queries--
	t.inFlight -= length
	t.Posted(err)
	return true
}

func receiveCompletion(ce *core.Endpoint, _ uint8, message []byte) bool {
	m, valid := wire.ParseCompletion(message)
	return valid && m.Endpoint == ce.ID() && Of(ce).queries.puts.Front().answer(nil)
}

func receiveAtomicReply(ce *core.Endpoint, _ uint8, message []byte) bool {
	m, valid := wire.ParseAtomicReply(message)
	q := Of(ce).named(m.Request)
	if !valid || q == nil || q.atomic == nil || m.Size != q.atomic.args.Size {
		return false
	}
	q.atomic.args.Old = m.Old
	return q.answer(nil)
}

var (
	errTargetFault = fmt.Errorf("at the owner: %w", fault.Err)
	errUnsupported = fmt.Errorf("%w: the owner's adapter could not perform this atomic; its log says why", ucs.ErrUnsupported)
	errAttempted   = fmt.Errorf("%w: the owner's adapter failed during this atomic; its log says why", ucs.ErrOutcomeUnknown)
)

func receiveRefusal(ce *core.Endpoint, m wire.Control) bool {
	err := errRevoked
	switch {
	case m.Faulted:
		err = errTargetFault
	case m.Attempted:
		err = errAttempted
	case m.Kind == wire.Unsupported:
		err = errUnsupported
	}
	e := Of(ce)
	if m.Request == 0 {
		return e.queries.puts.Front().answer(err)
	}
	return e.named(m.Request).answer(err)
}

// getFor returns the get whose next length bytes a reply brings, or nil.
func (e *Endpoint) getFor(reply []byte, length int) *query {
	m, _, valid := wire.ParsePart(wire.IDGetReply, reply)
	q := e.named(m.Of)
	if !valid || q == nil || q.transfer == nil || m.Offset != uint64(q.received) || length > q.length-q.received {
		return nil
	}
	return q
}

// room returns where the next length bytes of a get go. It is empty once the get has been
// given up, as the buffer is then the caller's again.
func (q *query) room(length int) []byte { return q.transfer.local.Run(q.position+q.received, length) }

// filled counts bytes of a get that have come. err says why they are not in the buffer.
func (q *query) filled(length int, err error) {
	q.err = cmp.Or(q.err, err)
	q.received += length
	if q.received == q.length {
		q.answer(q.err)
	}
}

func receiveGetReply(ce *core.Endpoint, _ uint8, message []byte) bool {
	_, data, _ := wire.ParsePart(wire.IDGetReply, message)
	q := Of(ce).getFor(message, len(data))
	if q == nil {
		return false
	}
	q.filled(len(data), q.transfer.local.Write(q.position+q.received, data))
	return true
}

// getPlacer is the [core.Placer] of replies to gets.
type getPlacer struct{}

func (getPlacer) Place(ce *core.Endpoint, head []byte, length int) (skip int, buf []byte) {
	if q := Of(ce).getFor(head, length-wire.PartHeader); q != nil {
		buf = q.room(length - wire.PartHeader)
	}
	return wire.PartHeader, buf
}

func (getPlacer) Release(*core.Endpoint) {}

func (getPlacer) Placed(ce *core.Endpoint, head []byte, length int, whole bool) bool {
	q := Of(ce).getFor(head, length-wire.PartHeader)
	if q == nil {
		return false
	}
	var err error
	if !whole {
		err = fault.Err
	}
	q.filled(length-wire.PartHeader, err)
	return true
}
