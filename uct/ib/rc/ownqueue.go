package rc

import (
	"fmt"
	"slices"

	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct/ib/internal/adapter"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

const (
	// minOwnReceives is the shortest receive queue of an endpoint.
	minOwnReceives = 16
	// maxOwnReceives bounds those of an interface together. With the default number of send
	// requests, they fit a completion queue of 2¹⁶ entries.
	maxOwnReceives = 60 << 10

	tagMask = 1<<31 - 1
)

// ownQueues is the [adapter.Reader] of an interface without a shared receive queue. Each
// endpoint has a queue and buffers of its own, and tells its peer how many.
type ownQueues struct {
	*adapter.Poller
	byTag   map[uint32]*ownQueue
	lastTag uint32 // unlike a QP's number, it is not soon used again
	room    int    // places in the completion queue that no endpoint has
	due     []*ownQueue
}

// ownQueue is one endpoint's.
type ownQueue struct {
	adapter.Supply
	endpoint *endpoint
	pool     *adapter.Pool
	tag      uint32
}

// ownReceives returns the length of a new endpoint's queue. The more endpoints there are,
// the less each is likely to carry, and the more their buffers add up to.
func (i *iface) ownReceives() (int, error) {
	const firstShare, ofRoom = 4, 32
	own := i.rx.own
	n := min(i.receives/(firstShare+len(own.byTag)), own.room/ofRoom)
	n = min(max(n, minOwnReceives), i.view.Device.Attr.MaxQPWR)
	if n > own.room {
		return 0, fmt.Errorf("%w: without a shared receive queue, the locked memory or the completion queue of %s holds only %d endpoints",
			ucs.ErrLimit, i.view.Port.Name, len(own.byTag))
	}
	return n, nil
}

// add gives an endpoint its buffers. They are posted when it connects.
func (o *ownQueues) add(e *endpoint, receives int) error {
	pool, err := e.iface.view.Device.NewPool(receives, e.iface.segment)
	if err != nil {
		return err
	}
	for taken := true; taken; taken = o.byTag[o.lastTag] != nil {
		o.lastTag = (o.lastTag + 1) & tagMask
	}
	e.own = &ownQueue{adapter.NewSupply(e.qp, &pool.Buffers, o.lastTag), e, pool, o.lastTag}
	o.byTag[o.lastTag] = e.own
	o.room -= receives
	return nil
}

// remove makes Read ignore what is left of a queue's completions. The caller reads those
// before it adds another queue.
func (o *ownQueues) remove(q *ownQueue) {
	delete(o.byTag, q.tag)
	o.room += q.pool.Count
	o.due = slices.DeleteFunc(o.due, func(other *ownQueue) bool { return other == q })
}

// Read leaves flushed receives out. They say only that the QP is broken, and would hide
// the cause, which a send's completion or an event gives.
func (o *ownQueues) Read(h adapter.Handler) (int, error) {
	completions, err := o.Poll()
	for n := range completions {
		c := &completions[n]
		switch isReceive := c.ID&adapter.ReceiveID != 0; {
		case isReceive && c.Status == verbs.Flushed:
		case isReceive:
			o.received(c, h)
		case c.Status == verbs.Success:
			h.Sent(c.ID, nil)
		default:
			h.Failed(*c)
		}
	}
	return len(completions), err
}

func (o *ownQueues) received(c *verbs.Completion, h adapter.Handler) {
	q, buffer := o.byTag[uint32(c.ID>>32)&tagMask], int(uint32(c.ID))
	switch {
	case q == nil:
	case c.Status != verbs.Success:
		h.Failed(*c)
	default:
		q.Recycle(buffer)
		if q.Spent() == refillAt(q.pool.Count) {
			o.due = append(o.due, q)
		}
		h.Received(c.QP, q.pool.Bytes(buffer)[:c.Length])
	}
}

// Refill never fails: a queue that does ends only its own endpoint.
func (o *ownQueues) Refill() error {
	waiting := o.due[:0]
	for _, q := range o.due {
		// The resolver may still have the QP. Its peer gets no grant meanwhile, so the buffers last.
		if e := q.endpoint; e.connecting {
			waiting = append(waiting, q)
		} else if err := q.Refill(); err != nil {
			e.doom(err)
		}
	}
	clear(o.due[len(waiting):])
	o.due = waiting
	return nil
}
