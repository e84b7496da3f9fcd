package direct

import (
	"github.com/ucxgo/ucxgo/uct/ib/internal/adapter"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// reader is an [adapter.Reader] that hands over data from where the adapter has put it.
//
// Each buffer stays with one entry of the SRQ, so posting it again takes only a new link.
// The buffer of the tail is never posted.
type reader struct {
	cq      *cq
	srq     *srq
	buffers adapter.Buffers
	first   int // the entry of buffer 0; the others follow it
	batch   int
}

// NewReader implements [adapter.RingCQ].
func (c *cq) NewReader(shared verbs.SRQ, buffers *adapter.Buffers, batch int) (adapter.Reader, error) {
	s, _ := shared.(*srq)
	switch {
	case s == nil || s.owner == nil || s.owner != c.owner:
		return nil, errForeign
	case buffers.Count > len(s.slots):
		return nil, errFull
	}
	r := &reader{cq: c, srq: s, buffers: *buffers, first: s.head, batch: batch}
	s.tail, s.appended = s.head, s.posted
	for buffer := range buffers.Count {
		index := (r.first + buffer) & (len(s.slots) - 1)
		setList(s.entry(index)[1:], new(buffers.Segment(buffer, buffers.Size)))
		if buffer > 0 {
			s.append(index)
		}
	}
	return r, r.Refill()
}

func (r *reader) Refill() error {
	if r.srq.owner == nil {
		return errClosed
	}
	toDevice()
	publish(r.srq.record, uint32(r.srq.appended))
	return nil
}

func (r *reader) Arm() bool {
	c := r.cq
	return c.Arm() == nil && !c.ours(&c.blocks[c.place(c.next)], c.next)
}

func (r *reader) Read(h adapter.Handler) (n int, err error) {
	c := r.cq
	if c.owner == nil {
		return 0, errClosed
	}
	for ; n < r.batch; n++ {
		e := &c.blocks[c.place(c.next)]
		if !c.ours(e, c.next) {
			break
		}
		fromDevice()
		p := c.qps.recent
		if p == nil || p.number != e.qp() {
			p = c.qps.find(e.qp())
		}
		// The common entries: a send's, a small read's, and a message's in the entry or its buffer.
		switch kind, length := e.kind(), int(e.length()); {
		case p == nil:
			return n, c.skip(e)
		case kind == cqeSent<<4:
			h.Sent(p.send.complete(e.counter()), nil)
		case kind == cqeSent<<4|scatter32 && e.sendOpcode() == opRead && length <= 32:
			h.Sent(p.send.complete(e.counter()), e[:length])
		case kind == cqeReceived<<4|scatter32 && length <= 32 && r.bufferOf(e) < r.buffers.Count:
			r.srq.append(int(e.counter()) & (len(r.srq.slots) - 1))
			h.Received(p.number, e[:length])
		default:
			if known := r.handOver(p, e, h); !known {
				return n, c.skip(e)
			}
		}
		c.next++
	}
	if n > 0 {
		c.release()
	}
	return n, nil
}

// bufferOf returns the number of a receive's buffer, which is too large if it has none.
func (r *reader) bufferOf(e *cqe) int { return (int(e.counter()) - r.first) & (len(r.srq.slots) - 1) }

// handOver takes any entry, and reports whether it makes sense.
func (r *reader) handOver(p *qp, e *cqe, h adapter.Handler) bool {
	c, op, inline := r.cq, e.opcode(), e.format() != 0
	switch {
	case !c.understands(e.format()):
		return false
	case op == cqeSendError:
		h.Failed(verbs.Completion{ID: p.send.complete(e.counter()), QP: p.number, Status: e.status(), Vendor: e.vendor()})
		return true
	case op == cqeSent: // which has a reply inside
		data, length := c.inline(e), int(e.replyLength())
		if e.isAtomic() {
			data = c.oldValue(e)
		}
		if id := p.send.complete(e.counter()); length > len(data) {
			h.Failed(verbs.Completion{ID: id, QP: p.number, Status: verbs.LocalLengthError})
		} else {
			h.Sent(id, data[:length])
		}
		return true
	case !e.isReceive() || r.bufferOf(e) >= r.buffers.Count:
		return false
	}
	r.srq.append(int(e.counter()) & (len(r.srq.slots) - 1))
	data := r.buffers.Bytes(r.bufferOf(e))
	if inline {
		data = c.inline(e)
	}
	switch length := int(e.length()); {
	case op == cqeReceiveError:
		h.Failed(verbs.Completion{ID: adapter.ReceiveID, QP: p.number, Status: e.status(), Vendor: e.vendor()})
	case length > len(data):
		h.Failed(verbs.Completion{ID: adapter.ReceiveID, QP: p.number, Status: verbs.LocalLengthError})
	default:
		h.Received(p.number, data[:length])
	}
	return true
}
