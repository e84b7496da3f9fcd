package rc

import (
	"encoding/binary"

	"github.com/ucxgo/ucxgo/internal/cpu/fault"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// sent ends a completion's request, and all of its endpoint's before it.
func (i *iface) sent(c *verbs.Completion) {
	s := &i.tx
	last := &s.table[uint32(c.ID)]
	if last.id != c.ID || last.endpoint == nil { // it was only counted, or has been released
		i.countedFailed(c)
		return
	}
	e := last.endpoint
	failure := e.failureOf(c)
	for r := (*request)(nil); r != last; {
		r = &s.table[e.first]
		switch {
		case r.done == nil || e.handler == nil:
		case failure != nil && (r == last || c.Status == verbs.Flushed):
			r.done.Complete(failure)
		case r.into == nil && r.atomic == nil:
			r.done.Complete(nil)
		default:
			r.done.Complete(s.deliver(r))
		}
		s.releaseFirst(e)
	}
	if failure != nil {
		e.report(failure)
	}
}

// countedFailed handles the completion of a request that was only counted.
func (i *iface) countedFailed(c *verbs.Completion) {
	if uint32(c.ID) != 0 {
		return
	}
	if e := i.endpoints[uint32(c.ID>>32)]; e != nil {
		if failure := e.failureOf(c); failure != nil {
			e.report(failure)
		}
	}
}

// failureOf returns the error to report for a completion, if there is one.
func (e *endpoint) failureOf(c *verbs.Completion) error {
	switch {
	case c.Status == verbs.Success || e.handler == nil:
		return nil
	case c.Status == verbs.Flushed && e.err != nil:
		return e.err
	}
	return e.failure(c)
}

// deliver hands over the reply of a staged get or an atomic.
func (s *sender) deliver(r *request) error {
	reply := s.cells.Bytes(int(r.index()))
	if r.atomic != nil {
		r.atomic.Old = binary.NativeEndian.Uint64(reply)
		return nil
	}
	if r.buffer != noBuffer {
		reply = s.copies.Bytes(int(r.buffer))
	}
	return fault.Copy(r.into, reply[:len(r.into)])
}

// releaseFirst frees the endpoint's oldest request in the table, and those that it stands for.
func (s *sender) releaseFirst(e *endpoint) {
	index := e.first
	r := &s.table[index]
	if r.buffer != noBuffer {
		s.copies.Put(int(r.buffer))
		r.buffer = noBuffer
		e.buffers--
	}
	e.first = r.next
	if e.first == 0 {
		e.last = 0
	}
	e.requests -= int(r.count)
	s.free += int(r.count)
	r.endpoint, r.done, r.into, r.atomic = nil, nil, nil, nil
	r.next, s.firstFree = s.firstFree, index
}

// releaseAll frees the requests of an endpoint whose QP is gone.
func (s *sender) releaseAll(e *endpoint) {
	for e.first != 0 {
		s.releaseFirst(e)
	}
	s.free += e.requests
	e.requests, e.counted = 0, 0
}
