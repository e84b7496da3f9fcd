package rc

import (
	"errors"

	"github.com/ucxgo/ucxgo/uct/ib/internal/adapter"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// receiver is the shared receive queue of an interface, or else its endpoints' own.
type receiver struct {
	srq     verbs.SRQ
	pool    *adapter.Pool
	own     *ownQueues // nil with an SRQ
	spent   int        // buffers that are yet to be posted
	atLeast int        // how many make that worth a call

	owed []*endpoint // those whose peers wait for a pure grant
}

// open returns the reader that takes the poller over.
func (r *receiver) open(view *adapter.View, t *tuning, poller *adapter.Poller) (_ adapter.Reader, err error) {
	if !t.shared {
		r.own, r.atLeast = &ownQueues{Poller: poller, byTag: map[uint32]*ownQueue{}, room: t.receiveRoom}, 1
		return r.own, nil
	}
	if r.pool, err = view.Device.NewPool(t.receives, t.segment); err != nil {
		return nil, err
	}
	srq, err := view.Queues.CreateSRQ(t.receives)
	if err != nil {
		return nil, adapter.Limit("create a shared receive queue on "+view.Port.Name, err)
	}
	r.srq, r.atLeast = srq, refillAt(t.receives)
	return adapter.NewReader(poller, srq, &r.pool.Buffers)
}

// refillAt returns how many of a queue's buffers are worth a call that posts them.
func refillAt(receives int) int { return min(max(receives/8, 1), pollBatch) }

func (r *receiver) close() (err error) {
	if r.srq != nil {
		err = r.srq.Close()
	}
	err = errors.Join(err, r.pool.Close())
	*r = receiver{}
	return err
}

func (r *receiver) due() bool { return r.spent >= r.atLeast }

var errEmptyMessage = errors.New("the peer sent a message without a header")

// Received implements [adapter.Handler].
func (c *completions) Received(qp uint32, message []byte) {
	c.rx.spent++
	e := c.endpoints.find(qp)
	if e == nil {
		return
	}
	switch message = e.untag(message); {
	case e.handler == nil:
		if e.late != nil && len(message) > 0 && message[0]&pureGrant != pureGrant {
			e.late.Receive(message[0]&idMask, message[1:])
		}
	case len(message) == 0:
		e.doom(errEmptyMessage)
	default:
		first := message[0]
		if first&pureGrant != 0 {
			e.receiveCredits(first)
		}
		if first&pureGrant != pureGrant {
			e.handler.Receive(first&idMask, message[1:])
		}
	}
}

func (i *iface) receiveFailed(c verbs.Completion) {
	i.rx.spent++
	if e := i.endpoints.find(c.QP); e != nil && e.handler != nil {
		e.doomWith(e.failure(c)) // a send's completion may yet give the cause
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
