package rc

import (
	"bytes"

	"github.com/ucxgo/ucxgo/uct/ib/internal/adapter"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// backlog is an [adapter.Handler] that keeps completions which were read ahead of their turn.
type backlog []early

type early struct {
	verbs.Completion
	data []byte // the reply or the message
}

func (b *backlog) Sent(id uint64, reply []byte) {
	*b = append(*b, early{verbs.Completion{ID: id, QP: uint32(id >> 32)}, bytes.Clone(reply)})
}

func (b *backlog) Received(qp uint32, message []byte) {
	*b = append(*b, early{verbs.Completion{ID: adapter.ReceiveID, QP: qp}, bytes.Clone(message)})
}

func (b *backlog) Failed(c verbs.Completion) { *b = append(*b, early{c, nil}) }

func (c *early) handTo(h adapter.Handler) {
	switch {
	case c.Status != verbs.Success:
		h.Failed(c.Completion)
	case c.ID&adapter.ReceiveID != 0:
		h.Received(c.QP, c.data)
	default:
		h.Sent(c.ID, c.data)
	}
}

// handOver gives h a batch of the oldest, and returns how many those were.
func (b *backlog) handOver(h adapter.Handler) int {
	n := min(len(*b), pollBatch)
	first := (*b)[:n]
	if *b = (*b)[n:]; len(*b) == 0 {
		*b = nil
	}
	for i := range first {
		first[i].handTo(h)
	}
	return n
}
