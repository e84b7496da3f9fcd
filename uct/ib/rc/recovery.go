package rc

import (
	"fmt"

	"github.com/ucxgo/ucxgo/internal/cpu/fault"
	"github.com/ucxgo/ucxgo/internal/uctext/recovery"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

var errHalted = fmt.Errorf("%w: the QP was halted", ucs.ErrPeerFailed)

// maxHaltPolls is enough to empty an interface's queue.
const maxHaltPolls = 1 << 10

// Halt implements [recovery.Halter].
func (e *endpoint) Halt() {
	e.salvage()
	if e.working() {
		e.err = errHalted
	}
	if e.turn != nil {
		e.dropBatch()
		_ = e.qp.Modify(&verbs.QPAttr{State: verbs.StateError}, verbs.AttrState) // Close tries again
	}
	for polls := 0; polls < maxHaltPolls && e.iface.Progress() > 0; {
		polls++
	}
}

// Undelivered implements [recovery.Retainer].
func (e *endpoint) Undelivered() []recovery.Message { return e.undelivered }

// Unconfirmed implements [recovery.Numbered].
func (e *endpoint) Unconfirmed() []recovery.Post { return e.unconfirmed }

// salvage copies the messages and posts that have not completed, once, before a failure frees
// their buffers.
func (e *endpoint) salvage() {
	if _, wanted := e.handler.(recovery.Handler); !wanted || e.salvaged {
		return
	}
	e.salvaged = true
	requests := map[serial]verbs.SendRequest{}
	for _, r := range e.work.ReadBack(func(id uint64) bool { return uint32(id>>32) == e.number && e.awaits(serial(id)) }) {
		requests[serial(r.ID)] = r
	}
	for n := e.kept.head; n != e.kept.tail; n++ {
		if r := e.kept.at(n); r.framed > 0 {
			requests[r.serial] = verbs.SendRequest{Op: verbs.OpSend, Local: [2]verbs.Segment{{Data: e.copyOfMessage(r)}}}
		} else if r.done != nil { // it is no post
			delete(requests, r.serial)
		}
	}
	for s := e.completed + 1; e.awaits(s); s++ {
		if r, found := requests[s]; found {
			e.keepSalvaged(s, &r)
		}
	}
}

// copyOfMessage returns nil if the caller's payload has gone bad.
func (e *endpoint) copyOfMessage(r *request) []byte {
	data := make([]byte, int(r.framed)+len(r.payload))
	copy(data, e.iface.tx.bytes(r.buffer)[:r.framed])
	if err := fault.Copy(data[r.framed:], r.payload); err != nil {
		return nil
	}
	return data
}

func (e *endpoint) keepSalvaged(s serial, r *verbs.SendRequest) {
	switch data := r.Local[0].Data; {
	case r.Op != verbs.OpSend:
		a := uct.Atomic{Op: uct.AtomicAdd, Size: atomicSize, Address: r.RemoteAddress, Operand: r.Operand, Compare: r.Compare}
		if r.Op == verbs.OpCompareSwap {
			a.Op = uct.AtomicCompareSwap
		}
		e.unconfirmed = append(e.unconfirmed, recovery.Post{Request: uint32(s), Data: data, Atomic: a})
	case data == nil: // the earlier ones are of no use without it
		e.undelivered = nil
	default:
		if data = e.untag(data); data[0]&pureGrant != pureGrant {
			e.undelivered = append(e.undelivered, recovery.Message{ID: data[0] & idMask, Data: data[1:]})
		}
	}
}

// Newest implements [recovery.Numbered].
func (e *endpoint) Newest() uint32 { return uint32(e.added) }

// Succeeded implements [recovery.Numbered].
func (e *endpoint) Succeeded() uint32 { return uint32(e.completed - e.failed) }

func (e *endpoint) tellOfStall(lasting bool) {
	if h, listens := e.handler.(recovery.Handler); listens && e.err == nil {
		h.Stalled(lasting)
	}
}
