package rc

import (
	"errors"

	"github.com/ucxgo/ucxgo/uct/ib/internal/adapter"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// receiveID marks the ID of a receive, whose low half is its buffer.
const receiveID uint64 = 1 << 63

// receiver is the shared receive queue of an interface.
type receiver struct {
	srq     verbs.SRQ
	pool    *adapter.Pool
	size    int
	spent   []verbs.RecvRequest // yet to be posted
	atLeast int                 // how many make that worth a call

	recent *endpoint   // of the last message
	owed   []*endpoint // those whose peers wait for a pure grant
}

func (r *receiver) open(view *adapter.View, t *tuning) (err error) {
	if r.pool, err = view.Device.NewPool(t.receives, t.segment); err != nil {
		return err
	}
	srq, err := view.Queues.CreateSRQ(t.receives)
	if err != nil {
		return adapter.Limit("create a shared receive queue on "+view.Port.Name, err)
	}
	r.srq, r.size, r.atLeast = srq, t.segment, min(max(t.receives/8, 1), pollBatch)
	r.spent = make([]verbs.RecvRequest, 0, t.receives)
	for buffer := range t.receives {
		r.recycle(receiveID | uint64(buffer))
	}
	return r.refill()
}

func (r *receiver) close() (err error) {
	if r.srq != nil {
		err = r.srq.Close()
	}
	err = errors.Join(err, r.pool.Close())
	*r = receiver{}
	return err
}

func (r *receiver) recycle(id uint64) {
	r.spent = r.spent[:len(r.spent)+1]
	request := &r.spent[len(r.spent)-1]
	request.ID = id
	r.pool.SetSegment(&request.Local, int(uint32(id)), r.size)
}

func (r *receiver) due() bool { return len(r.spent) >= r.atLeast }

func (r *receiver) refill() error {
	_, err := r.srq.PostRecv(r.spent)
	r.spent = r.spent[:0]
	return adapter.Limit("post receive buffers", err)
}

var errEmptyMessage = errors.New("the peer sent a message without a header")

func (i *iface) received(c *verbs.Completion) {
	r := &i.rx
	r.recycle(c.ID) // not posted before the handler has returned
	e := r.recent
	if e == nil || e.number != c.QP {
		e = i.endpoints[c.QP]
		r.recent = e
	}
	switch {
	case e == nil || e.handler == nil:
	case c.Status != verbs.Success:
		// A send's completion may yet give the cause.
		e.doomWith(e.failure(c))
	case c.Length == 0:
		e.doom(errEmptyMessage)
	default:
		data := r.pool.Bytes(int(uint32(c.ID)))[:c.Length]
		first := data[0]
		if first&pureGrant != 0 {
			e.receiveCredits(first)
		}
		if first&pureGrant != pureGrant {
			e.handler.Receive(first&idMask, data[1:])
		}
	}
}

// sendGrants answers the hard requests for which there is room. A completion
// that makes more is due, so the rest need no wake-up of their own.
func (i *iface) sendGrants() (sent int) {
	waiting := i.rx.owed[:0]
	for _, e := range i.rx.owed {
		switch {
		case !e.working():
		case !e.connecting && e.hasRoom():
			e.sendGrant()
			e.owes = false
			sent++
		default:
			waiting = append(waiting, e)
		}
	}
	clear(i.rx.owed[len(waiting):])
	i.rx.owed = waiting
	return sent
}
