package rc

import (
	"errors"
	"fmt"

	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/ib/internal/adapter"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

const (
	// cellSize is how much registered memory each request has of its own.
	cellSize = 64
	// minInline is how much inline data we use if a QP offers it unasked.
	minInline = 256
	// reservedRequests is kept back, in the table and in each send queue, for Close.
	reservedRequests = 1
	noBuffer         = -1
)

// request is what is kept of a send request, until its own or a later completion. One that
// is unsignalled, and has neither a buffer nor anybody waiting for it, is only counted.
type request struct {
	id       uint64 // a serial number, and in the low half its index
	endpoint *endpoint
	next     int32 // of the endpoint's requests, or of the free ones; 0 ends both
	buffer   int32
	// count is 1, plus the requests that were only counted between the last one and this.
	count int32

	done   uct.Completion
	into   []byte // where a staged get goes
	atomic *uct.Atomic
}

func (r *request) index() int32 { return int32(uint32(r.id)) }

// countedID is the id of the requests that are only counted. It shows in a completion only
// if one fails. No request has index 0.
func (e *endpoint) countedID() uint64 { return uint64(e.number) << 32 }

// sender is what the send queues of an interface share.
type sender struct {
	table     []request
	firstFree int32
	free      int           // requests, of either kind
	cells     *adapter.Pool // by index in the table
	copies    *adapter.Pool
	// sink takes the results of atomics that nobody asks for.
	sink verbs.Segment

	// batched requests of one endpoint, the holder, are yet to be posted.
	batched   int
	holder    *endpoint
	urgent    bool // a completion or buffer depends on them
	batch     *adapter.Batch
	maxInline int

	// These are passed to the work queue. On the stack they would escape.
	segment verbs.Segment
	general verbs.SendRequest
}

func (s *sender) open(view *adapter.View, t *tuning) (err error) {
	s.table = make([]request, t.requests+1)
	for n := t.requests; n > 0; n-- {
		s.table[n] = request{id: uint64(n), next: s.firstFree, buffer: noBuffer}
		s.firstFree = int32(n)
	}
	s.free, s.maxInline = t.requests, max(t.inline, minInline)
	s.batch = adapter.NewBatch(t.maxBatch, s.maxInline)
	if s.cells, err = view.Device.NewPool(len(s.table)+1, cellSize); err != nil {
		return err
	}
	s.sink = s.cells.Segment(len(s.table), atomicSize)
	s.copies, err = view.Device.NewPool(t.buffers, t.segment)
	return err
}

func (s *sender) close() error {
	err := errors.Join(s.cells.Close(), s.copies.Close())
	*s = sender{}
	return err
}

// admits reports whether a caller's operation that needs no buffer can start. An endpoint
// takes no more once it has half of what is still free, so that those whose peers have
// stopped leave some for the others. A further place in its send queue is kept for a grant.
func (e *endpoint) admits() bool {
	i := e.iface
	return e.err == nil && e.requests+reservedRequests+1 < i.depth && 2*e.requests+reservedRequests < i.tx.free
}

// admitsCopy is admits for an operation that needs this many bytes of registered memory.
func (e *endpoint) admitsCopy(n int) bool {
	return e.admits() && (n <= cellSize || 2*e.buffers < e.iface.tx.copies.Free())
}

// refusal is the error of an operation that was not admitted.
func (e *endpoint) refusal() error {
	if e.err != nil {
		return e.err
	}
	return e.iface.busy()
}

// hasRoom is admits for our own grants and probes.
func (e *endpoint) hasRoom() bool {
	return e.requests+reservedRequests < e.iface.depth && e.iface.tx.free > reservedRequests
}

// begin comes before a request is added to the endpoint's work queue, and end after.
func (e *endpoint) begin() {
	if holder := e.iface.tx.holder; holder != e && holder != nil {
		e.iface.submit()
	}
}

// nextID returns the id that keep will give next.
func (s *sender) nextID() uint64 { return (s.table[s.firstFree].id + 1<<32) &^ receiveID }

// forgetSegment keeps the sender from holding a caller's buffer alive.
func (s *sender) forgetSegment() { s.segment.Data = nil }

// keep returns a place in the table for the request that is being added, which must then
// be ended with endKept.
func (e *endpoint) keep(done uct.Completion) *request {
	s := &e.iface.tx
	index := s.firstFree
	r := &s.table[index]
	r.id, r.count = s.nextID(), e.counted+1
	s.firstFree, r.next = r.next, 0
	r.endpoint, r.done = e, done
	if e.last == 0 {
		e.first = index
	} else {
		s.table[e.last].next = index
	}
	e.last, e.counted = index, 0
	return r
}

// scratch gives a request n bytes of registered memory.
func (s *sender) scratch(r *request, n int) *verbs.Segment {
	pool, index := s.cells, int(r.index())
	if n > cellSize {
		pool = s.copies
		index, _ = pool.Get() // admitsCopy has seen one
		r.buffer = int32(index)
		r.endpoint.buffers++
	}
	pool.SetSegment(&s.segment, index, n)
	return &s.segment
}

// endCounted ends a request that is only counted.
func (e *endpoint) endCounted(flags uct.Flags) {
	e.counted++
	e.end(false, flags)
}

// endKept ends a request that has a place in the table. Something waits for its completion.
func (e *endpoint) endKept(signal bool, flags uct.Flags) {
	e.iface.tx.urgent = true
	e.end(signal, flags)
}

func (e *endpoint) end(signal bool, flags uct.Flags) {
	i := e.iface
	s := &i.tx
	e.requests++
	e.unsignaled++
	s.free--
	if s.batched == 0 {
		s.holder = e
	}
	s.batched++
	if signal || e.unsignaled >= i.moderation {
		e.signalLast()
	}
	if flags&uct.More == 0 || s.batched == i.maxBatch {
		i.submit()
	}
}

// signalLast asks for a completion of the endpoint's newest request, which is in the batch.
func (e *endpoint) signalLast() {
	s := &e.iface.tx
	if e.counted > 0 {
		e.counted--
		e.keep(nil)
	}
	e.work.SignalLast(s.table[e.last].id)
	e.unsignaled, s.urgent = 0, false
}

// submit posts the batch, and returns its size.
func (i *iface) submit() int {
	s := &i.tx
	size, e := s.batched, s.holder
	if size == 0 {
		return 0
	}
	// The unsignalled tails of idle endpoints may take up only half of the requests.
	if e.unsignaled > 0 && (s.urgent || s.free < i.requests/2) {
		e.signalLast()
	}
	s.batched, s.holder = 0, nil
	if err := e.work.Post(); err != nil {
		e.doom(fmt.Errorf("post a request: %w", err))
	}
	if !e.stall.watched {
		i.watchForLoss(e)
	}
	return size
}

func (s *sender) dropBatch() {
	s.holder.work.Discard()
	s.batched, s.holder, s.urgent = 0, nil, false
}

// add adds a request that the work queue has no function of its own for.
func (e *endpoint) add(r verbs.SendRequest) {
	general := &e.iface.tx.general
	*general = r
	e.work.Add(general)
	general.Local[1].Data = nil // which may be a caller's
}

// mark posts an empty write, which needs no key and nothing of the peer's
// software. It completes after all earlier requests.
func (e *endpoint) mark(done uct.Completion) {
	e.begin()
	e.add(verbs.SendRequest{ID: e.keep(done).id, Op: verbs.OpWrite})
	e.endKept(true, 0)
}
