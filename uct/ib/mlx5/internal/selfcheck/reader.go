package selfcheck

import (
	"cmp"

	"github.com/ucxgo/ucxgo/uct/ib/internal/adapter"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// reader takes completions as package rc does. It copies what they hand over to where Poll
// would have left it, and matches them.
type reader struct {
	adapter.Reader
	check        *check
	qp           uint32
	destinations map[uint64][]byte // by request
	mismatch     error
}

func (c *check) newReader(srq verbs.SRQ, qp verbs.QP) (*reader, error) {
	buffers := adapter.Buffers{
		Region: c.segment(areasSize, readerBuffers*halfArea), Count: readerBuffers, Size: halfArea, Stride: halfArea,
	}
	inner, err := adapter.NewReader(adapter.PollerOf(c.cq, 1), srq, &buffers)
	return &reader{Reader: inner, check: c, qp: qp.Number(), destinations: map[uint64][]byte{}}, err
}

func (r *reader) Sent(id uint64, reply []byte) {
	copy(r.destinations[id], reply)
	r.match(verbs.Completion{ID: id, QP: r.qp})
}

// Received takes the message for the one that is due, since a reader gives no ids.
func (r *reader) Received(qp uint32, message []byte) {
	id := adapter.ReceiveID
	if due := r.check.received; len(due) > 0 {
		id = due[0].ID
	}
	copy(r.destinations[id&^adapter.ReceiveID], message)
	r.match(verbs.Completion{ID: id, QP: qp, Length: uint32(len(message))})
}

func (r *reader) Failed(c verbs.Completion) { r.match(c) }

func (r *reader) match(c verbs.Completion) { r.mismatch = cmp.Or(r.mismatch, r.check.match(&c)) }
