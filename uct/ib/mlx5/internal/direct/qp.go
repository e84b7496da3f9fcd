package direct

import (
	"errors"

	"github.com/ucxgo/ucxgo/internal/seal"
	"github.com/ucxgo/ucxgo/internal/uctext/mlx5dv"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// maxEntries is what a 16-bit counter can tell apart.
const maxEntries = 1 << 16

type qp struct {
	seal.Mark
	send     sendQueue
	bell     doorbell
	record   *record
	number   uint32
	datagram bool
	// The states that take posts. Neither holds once the QP is closed.
	sending, receiving bool
	closed             bool
	limits             verbs.QPLimits

	receive        receiveQueue
	srq            *srq
	sendCQ, recvCQ *cq
	owner          *queues
	inner          verbs.QP
}

func (q *queues) CreateQP(init verbs.QPInit) (verbs.QP, error) {
	p := &qp{owner: q, datagram: init.Type == verbs.UD}
	p.sendCQ, _ = init.SendCQ.(*cq)
	p.recvCQ, _ = init.RecvCQ.(*cq)
	if p.sendCQ == nil || p.recvCQ == nil || p.sendCQ.owner != q || p.recvCQ.owner != q {
		return nil, errForeign
	}
	init.SendCQ, init.RecvCQ = p.sendCQ.inner, p.recvCQ.inner
	if init.SRQ != nil {
		if p.srq, _ = init.SRQ.(*srq); p.srq == nil || p.srq.owner != q {
			return nil, errForeign
		}
		init.SRQ = p.srq.inner
	}
	var err error
	if p.inner, err = q.inner.CreateQP(init); err != nil {
		return nil, err
	}
	if err := p.takeRings(); err != nil {
		return nil, errors.Join(err, p.inner.Close())
	}
	p.sendCQ.qps.add(p)
	p.recvCQ.qps.add(p)
	return p, nil
}

func (p *qp) takeRings() error {
	r, err := p.owner.device.QPRings(p.inner)
	if err != nil {
		return err
	}
	if err := checkRing("send queue", r.Send, blockSize, blockSize, maxEntries); err != nil {
		return err
	}
	if p.record, err = newRecord(r.Record); err != nil {
		return err
	}
	p.number, p.limits = p.inner.Number(), p.inner.Limits()
	p.limits.Inline = min(p.limits.Inline, (maxSegments-perBlock)*segmentSize-inlineHeader)
	p.send = newSendQueue(r.Send, p.limits.Sends)
	if p.srq == nil && r.Receive.Count > 0 {
		if p.receive.receiveRing, err = newReceiveRing("receive queue", r.Receive, segmentSize); err != nil {
			return err
		}
	}
	p.bell, err = p.owner.newDoorbell(&r)
	return err
}

func segmentsOf(r mlx5dv.Ring) []segment { return view[segment](r.Memory[:r.Count*r.Stride]) }

func newRecord(memory []byte) (*record, error) {
	if !holds(memory, recordSize, 4) {
		return nil, unknownLayout("a doorbell record of %d bytes", len(memory))
	}
	return &view[record](memory)[0], nil
}

func (p *qp) Number() uint32         { return p.number }
func (p *qp) Limits() verbs.QPLimits { return p.limits }

// WideInline implements adapter.Wide. It ends where a write fills the usual BlueFlame buffer.
func (p *qp) WideInline() int {
	const mostBlocks, writeHeader = 4, 2*segmentSize + inlineHeader
	blocks := min(2*(len(p.send.blocks)/int(max(p.send.limit, 1))), mostBlocks)
	return max(blocks*blockSize-writeHeader, p.limits.Inline)
}

func (p *qp) Modify(attr *verbs.QPAttr, mask verbs.QPMask) error {
	if err := p.inner.Modify(attr, mask); err != nil || mask&verbs.AttrState == 0 {
		return err
	}
	p.sending, p.receiving = attr.State >= verbs.StateRTS, attr.State != verbs.StateReset
	if attr.State == verbs.StateReset {
		p.forget()
		publish(&p.record[0], 0)
		publish(&p.record[1], 0)
	}
	return nil
}

// forget drops all that a stopped QP has outstanding. Its completions would
// otherwise be taken for those of later requests, or of the next QP of its number.
func (p *qp) forget() {
	p.recvCQ.purge(p)
	p.sendCQ.purge(p)
	p.send.reset()
	clear(p.receive.slots)
	p.receive.posted, p.receive.done = 0, 0
}

func (p *qp) Close() error {
	if p.closed {
		return nil
	}
	if err := p.inner.Close(); err != nil {
		return err
	}
	p.closed, p.sending, p.receiving = true, false, false
	p.forget()
	p.sendCQ.qps.remove(p)
	p.recvCQ.qps.remove(p)
	return nil
}

// refusal says why the QP takes no post.
func (p *qp) refusal() error {
	if p.closed {
		return errClosed
	}
	return errState
}
