package rc

import (
	"fmt"

	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/ib/internal/adapter"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

const (
	// minInline is how much inline data we use if a QP offers it unasked.
	minInline = 256
	// reservedRequests is kept back, in the completion queue and in each send queue, for Close.
	reservedRequests = 1
)

// Adding a request takes these steps, which are small functions so that they are inlined:
// admits, begin, keep if anything depends on its completion, one of the work queue's Add
// functions, count, and postUnless.

// sender is what the send queues of an interface share.
type sender struct {
	free int // requests
	buffers

	// batched requests of one endpoint, the holder, are yet to be posted.
	batched   int
	holder    *endpoint
	urgent    bool // somebody waits for their completion
	batch     *adapter.Batch
	maxInline int

	// firstSerial is where the next endpoint starts. It varies, so that a completion which an
	// earlier QP of the same number has left behind names no request.
	firstSerial serial
	// general is passed to the work queue. On the stack it would escape.
	general verbs.SendRequest
	// header is likewise for [endpoint.addTagged].
	header []byte
}

// serialStep spreads the first serials evenly: it is 2³² divided by the golden ratio.
const serialStep = 0x9e3779b9

func (s *sender) open(view *adapter.View, t *tuning) error {
	s.free, s.maxInline = t.requests, max(t.inline, minInline)
	s.batch = adapter.NewBatch(t.maxBatch)
	return s.buffers.open(view.Device, t)
}

func (s *sender) close() error {
	err := s.buffers.close()
	*s = sender{}
	return err
}

// outstanding counts the endpoint's requests that have not completed.
func (e *endpoint) outstanding() int { return int(e.added - e.completed) }

// admits reports whether a caller's operation that needs no buffer can start. An endpoint
// takes no more once it has half of what is still free, so that those whose peers have
// stopped leave some for the others. A further place in its send queue is kept for a grant.
func (e *endpoint) admits() bool {
	i, n := e.iface, e.outstanding()
	return e.err == nil && n+reservedRequests+1 < i.depth && 2*n+reservedRequests < i.tx.free
}

// hasScratch reports whether an operation may have this many bytes of registered memory.
func (e *endpoint) hasScratch(n int) bool {
	return n <= cellSize || 2*e.buffers < e.iface.tx.copies.Free()
}

// refusal is the error of an operation that was not admitted.
func (e *endpoint) refusal() error {
	if e.err != nil {
		return e.err
	}
	err := e.iface.busy()
	if e.waitsForItsTail() && e.hasRoom() {
		e.mark(nil)
	}
	return err
}

// waitsForItsTail reports whether the endpoint has used up its share with requests that will
// give no completion. That happens when others take much after those were posted.
func (e *endpoint) waitsForItsTail() bool {
	return e.outstanding() > 0 && !e.signaled.after(e.completed) && (!e.admits() || !e.hasScratch(cellSize+1))
}

// hasRoom is admits for our own grants and probes.
func (e *endpoint) hasRoom() bool {
	return e.outstanding()+reservedRequests < e.iface.depth && e.iface.tx.free > reservedRequests
}

// begin makes the endpoint the holder of the batch, with room to keep a request.
func (e *endpoint) begin() {
	if s := &e.iface.tx; s.holder != e {
		e.iface.submit()
		s.holder = e
	}
	if e.kept.full() {
		e.kept.grow()
	}
}

// begun reports whether begin has nothing to do. The commonest operations test this with their
// arguments, and leave all else to another function, so that they run straight through.
func (e *endpoint) begun() bool { return e.iface.tx.holder == e && !e.kept.full() }

// weightOf returns how many serials a request with so many inline bytes takes.
func (e *endpoint) weightOf(inline int) serial {
	if inline > e.narrow {
		return 2
	}
	return 1
}

// nextID returns the id of the next request: the QP's number, and then the serial.
func (e *endpoint) nextID(weight serial) uint64 { return uint64(e.number)<<32 | uint64(e.added+weight) }

// keep keeps the next request. If done is not nil, the batch will ask for a completion.
func (e *endpoint) keep(weight serial, done uct.Completion) *request {
	e.iface.tx.urgent = e.iface.tx.urgent || done != nil
	return e.kept.push(e.added+weight, done)
}

// count follows the adding of a request.
func (e *endpoint) count(weight serial) {
	s := &e.iface.tx
	e.added += weight
	s.free -= int(weight)
	s.batched++
}

// countSignaled is count for a request that asks for a completion of its own.
func (e *endpoint) countSignaled() {
	e.count(1)
	e.signaled, e.iface.tx.urgent = e.added, false
}

// postUnless posts the batch, unless more may follow and it has room for that.
func (e *endpoint) postUnless(flags uct.Flags) {
	if flags&uct.More == 0 || e.iface.tx.batched == e.iface.maxBatch {
		e.post()
	}
}

// post posts the batch, which is the endpoint's and not empty.
func (e *endpoint) post() {
	i := e.iface
	s := &i.tx
	// The unsignalled tails of idle endpoints may take up only half of the requests.
	unsignaled := int(e.added - e.signaled)
	signal := unsignaled > 0 && (s.urgent || unsignaled >= i.moderation || 2*s.free < i.requests)
	if signal {
		e.signaled = e.added
	}
	s.batched, s.urgent = 0, false
	if err := e.work.Post(signal); err != nil {
		e.doom(fmt.Errorf("post a request: %w", err))
	}
	if !e.stall.watched {
		i.watchForLoss(e)
	}
}

// submit posts the batch, if there is one.
func (i *iface) submit() {
	if i.tx.batched > 0 {
		i.tx.holder.post()
	}
}

// dropBatch forgets the endpoint's requests that are not posted. The next completion covers them.
func (e *endpoint) dropBatch() {
	if s := &e.iface.tx; s.holder == e {
		e.work.Discard()
		s.batched, s.holder, s.urgent = 0, nil, false
	}
}

// add adds a request that the work queue has no function of its own for.
func (e *endpoint) add(r verbs.SendRequest) {
	general := &e.iface.tx.general
	*general = r
	general.ID = e.nextID(1)
	e.work.Add(general)
	general.Local[1].Data = nil // which may be a caller's
}

// mark posts an empty write, which needs no key and nothing of the peer's
// software. It completes after all earlier requests.
func (e *endpoint) mark(done uct.Completion) {
	e.begin()
	if done != nil {
		e.keep(1, done)
	}
	e.add(verbs.SendRequest{Op: verbs.OpWrite, Flags: verbs.Signaled})
	e.countSignaled()
	e.post()
}
