package rc

import (
	"github.com/ucxgo/ucxgo/internal/uctext/recovery"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// Halt implements [recovery.Halter].
func (e *endpoint) Halt() {
	if e.turn != nil && e.handler != nil {
		e.dropBatch()
		_ = e.qp.Modify(&verbs.QPAttr{State: verbs.StateError}, verbs.AttrState) // Close tries again
	}
}

// Newest implements [recovery.Numbered].
func (e *endpoint) Newest() *uint32 { return (*uint32)(&e.added) }

// Succeeded implements [recovery.Numbered].
func (e *endpoint) Succeeded() uint32 { return uint32(e.completed - e.failed) }

func (e *endpoint) tellOfStall(lasting bool) {
	if h, listens := e.handler.(recovery.Handler); listens && e.err == nil {
		h.Stalled(lasting)
	}
}
