package adapter

import "github.com/ucxgo/ucxgo/uct/ib/verbs"

// ReceiveID is set in the ID of a receive that has failed. No send's ID may have it.
const ReceiveID uint64 = 1 << 63

// Handler takes completions from a [Reader]. The bytes are good only during the call.
type Handler interface {
	// Sent ends a send request and all of its QP's before it. reply is not nil if the result of
	// a read or an atomic has come inside the completion, and so is not in the local buffer.
	Sent(id uint64, reply []byte)
	Received(qp uint32, message []byte)
	// Failed gets the completions that are no success.
	Failed(c verbs.Completion)
}

// Reader reads the completions of RC QPs that share a completion queue, and keeps them
// supplied with receive buffers. It takes one call at a time.
type Reader interface {
	// Read hands over a batch of completions. An error means that the queue is broken.
	Read(h Handler) (n int, err error)
	// Refill posts the buffers of the receives that Read has handed over.
	Refill() error
	// Arm is [Poller.Arm].
	Arm() bool
}

// RingCQ is a completion queue that has a [Reader] of its own, which copies nothing.
type RingCQ interface {
	// NewReader takes an SRQ that is unused, and at least 2 buffers.
	NewReader(srq verbs.SRQ, buffers *Buffers, batch int) (Reader, error)
}

// NewReader posts buffers to srq, which is unused and has room for them. From then on, only
// the reader may use the poller and srq.
func NewReader(p *Poller, srq verbs.SRQ, buffers *Buffers) (Reader, error) {
	if ring, ok := p.CQ.(RingCQ); ok {
		return ring.NewReader(srq, buffers, len(p.batch))
	}
	r := &pollingReader{Poller: p, Supply: NewSupply(srq, buffers, 0)}
	return r, r.Refill()
}

// pollingReader is the [Reader] of any device that has an SRQ.
type pollingReader struct {
	*Poller
	Supply
}

func (r *pollingReader) Read(h Handler) (int, error) {
	completions, err := r.Poll()
	for n := range completions {
		c := &completions[n]
		isReceive, buffer := c.ID&ReceiveID != 0, int(uint32(c.ID))
		if isReceive {
			r.Recycle(buffer)
		}
		switch {
		case c.Status != verbs.Success:
			h.Failed(*c)
		case isReceive:
			h.Received(c.QP, r.buffers.Bytes(buffer)[:c.Length])
		default:
			h.Sent(c.ID, nil)
		}
	}
	return len(completions), err
}
