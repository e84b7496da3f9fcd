package rc

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/ucxgo/ucxgo/internal/cpu/fault"
	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/ib/internal/adapter"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

const (
	// cellSize is how much registered memory each request has of its own.
	cellSize = 64
	// minStage is how much inline data we use if a QP offers it unasked.
	minStage = 256
	// reservedRequests is kept back, in the table and in each send queue, for Close.
	reservedRequests = 1
	noBuffer         = -1
)

// request is a send request, from its start until its own or a later completion.
type request struct {
	id       uint64 // a serial number, and in the low half its index
	endpoint *endpoint
	index    int32
	next     int32 // of the endpoint's requests, or of the free ones; 0 ends both
	buffer   int32
	signaled bool

	done   uct.Completion
	into   []byte // where a staged get goes
	atomic *uct.Atomic
}

// sender is what the send queues of an interface share.
type sender struct {
	table     []request
	firstFree int32
	free      int
	cells     *adapter.Pool // by request
	copies    *adapter.Pool

	// batch is the requests of one endpoint, the holder, that are yet to be posted.
	batch  []verbs.SendRequest
	holder *endpoint
	urgent bool   // a completion or buffer depends on the batch
	stage  []byte // inline data, by place in the batch
	stride int
}

func (s *sender) open(view *adapter.View, t *tuning) (err error) {
	s.table = make([]request, t.requests+1)
	for n := t.requests; n > 0; n-- {
		s.table[n] = request{id: uint64(n), index: int32(n), next: s.firstFree, buffer: noBuffer}
		s.firstFree = int32(n)
	}
	s.free, s.stride = t.requests, max(t.inline, minStage)
	s.batch, s.stage = make([]verbs.SendRequest, 0, t.maxBatch), make([]byte, t.maxBatch*s.stride)
	if s.cells, err = view.Device.NewPool(len(s.table), cellSize); err == nil {
		s.copies, err = view.Device.NewPool(t.buffers, t.segment)
	}
	return err
}

func (s *sender) close() error {
	err := errors.Join(s.cells.Close(), s.copies.Close())
	*s = sender{}
	return err
}

// admit says whether a caller's operation can start, with this many bytes of
// registered memory. An endpoint takes no more once it has half of what is still
// free, so that those whose peers have stopped leave some for the others.
func (e *endpoint) admit(scratch int) error {
	if e.err != nil {
		return e.err
	}
	i := e.iface
	// A further place in the send queue is kept for a grant.
	if e.requests+reservedRequests+1 >= i.depth || 2*e.requests+reservedRequests >= i.tx.free ||
		scratch > cellSize && 2*e.buffers >= i.tx.copies.Free() {
		return i.busy()
	}
	return nil
}

// hasRoom is admit for our own grants and probes.
func (e *endpoint) hasRoom() bool {
	return e.requests+reservedRequests < e.iface.depth && e.iface.tx.free > reservedRequests
}

// begin adds a request to the batch, for the caller to fill in before end.
func (e *endpoint) begin(op verbs.Opcode, done uct.Completion) (*request, *verbs.SendRequest) {
	s := &e.iface.tx
	if s.holder != e {
		e.iface.submit()
		s.holder = e
	}
	r := &s.table[s.firstFree]
	s.firstFree, s.free = r.next, s.free-1
	r.id, r.endpoint, r.next, r.done = (r.id+1<<32)&^receiveID, e, 0, done
	if e.last == 0 {
		e.first = r.index
	} else {
		s.table[e.last].next = r.index
	}
	e.last = r.index
	e.requests++
	e.unsignaled++
	s.batch = s.batch[:len(s.batch)+1]
	w := &s.batch[len(s.batch)-1]
	w.ID, w.Op = r.id, op
	return r, w
}

// inline gives the newest request n bytes of inline data.
func (s *sender) inline(w *verbs.SendRequest, n int) []byte {
	w.Flags |= verbs.Inline
	w.Local[0].Data = s.stage[(len(s.batch)-1)*s.stride:][:n]
	return w.Local[0].Data
}

// scratch gives a request n bytes of registered memory.
func (s *sender) scratch(r *request, w *verbs.SendRequest, n int) []byte {
	if n <= cellSize {
		w.Local[0] = s.cells.Segment(int(r.index), n)
	} else {
		buffer, _ := s.copies.Get() // admit has seen one
		r.buffer = int32(buffer)
		r.endpoint.buffers++
		w.Local[0] = s.copies.Segment(buffer, n)
	}
	return w.Local[0].Data
}

// end finishes what begin started.
func (e *endpoint) end(r *request, flags uct.Flags) {
	i := e.iface
	s := &i.tx
	s.urgent = s.urgent || r.done != nil || r.buffer != noBuffer
	w := &s.batch[len(s.batch)-1]
	if e.unsignaled >= i.moderation || w.Op != verbs.OpSend && w.Op != verbs.OpWrite && len(w.Local[0].Data) <= i.scattered {
		s.signalLast()
	}
	if flags&uct.More == 0 || len(s.batch) == cap(s.batch) {
		i.submit()
	}
}

// void stands for end if the request cannot be filled in. It becomes an empty write
// that nobody waits for.
func (e *endpoint) void(r *request, w *verbs.SendRequest) {
	*w, r.done = verbs.SendRequest{ID: r.id, Op: verbs.OpWrite}, nil
	e.end(r, 0)
}

func (s *sender) signalLast() {
	s.batch[len(s.batch)-1].Flags |= verbs.Signaled
	s.table[s.holder.last].signaled = true
	s.holder.unsignaled, s.urgent = 0, false
}

// submit posts the batch, and returns its size.
func (i *iface) submit() int {
	s := &i.tx
	size := len(s.batch)
	if size == 0 {
		return 0
	}
	// The unsignalled tails of idle endpoints may take up only half of the table.
	if s.urgent || s.free < i.requests/2 {
		s.signalLast()
	}
	e := s.holder
	_, err := e.qp.PostSend(s.batch)
	s.dropBatch()
	if err != nil {
		e.doom(fmt.Errorf("post a request: %w", err))
	}
	return size
}

func (s *sender) dropBatch() {
	clear(s.batch)
	s.batch, s.holder, s.urgent = s.batch[:0], nil, false
}

// mark posts an empty write, which needs no key and nothing of the peer's
// software. It completes after all earlier requests.
func (e *endpoint) mark(done uct.Completion) {
	r, _ := e.begin(verbs.OpWrite, done)
	e.iface.tx.urgent = true
	e.end(r, 0)
}

// find returns the request of a send completion, unless that was released.
func (s *sender) find(c *verbs.Completion) *request {
	if r := &s.table[uint32(c.ID)]; r.id == c.ID && r.endpoint != nil {
		return r
	}
	return nil
}

// sent ends a completion's request, and all of its endpoint's before it.
func (i *iface) sent(c *verbs.Completion) {
	s := &i.tx
	last := s.find(c)
	if last == nil {
		return
	}
	e := last.endpoint
	var failure error
	if c.Status != verbs.Success && e.handler != nil {
		if failure = e.err; failure == nil || c.Status != verbs.Flushed {
			failure = e.failure(c)
		}
	}
	for r := (*request)(nil); r != last; {
		r = &s.table[e.first]
		switch {
		case r.done == nil || e.handler == nil:
		case failure != nil && (r == last || c.Status == verbs.Flushed):
			r.done.Complete(failure)
		default:
			s.deliver(r)
		}
		s.releaseFirst(e)
	}
	if failure != nil {
		e.report(failure)
	}
}

func (s *sender) deliver(r *request) {
	var err error
	switch {
	case r.atomic != nil:
		r.atomic.Old = binary.NativeEndian.Uint64(s.cells.Bytes(int(r.index)))
	case r.into == nil:
	case r.buffer == noBuffer:
		err = fault.Copy(r.into, s.cells.Bytes(int(r.index))[:len(r.into)])
	default:
		err = fault.Copy(r.into, s.copies.Bytes(int(r.buffer))[:len(r.into)])
	}
	r.done.Complete(err)
}

func (s *sender) releaseFirst(e *endpoint) {
	r := &s.table[e.first]
	if r.buffer != noBuffer {
		s.copies.Put(int(r.buffer))
		e.buffers--
	}
	if e.first = r.next; e.first == 0 {
		e.last = 0
	}
	e.requests--
	*r = request{id: r.id, index: r.index, next: s.firstFree, buffer: noBuffer}
	s.firstFree, s.free = r.index, s.free+1
}
