package direct

import (
	"encoding/binary"
	"errors"

	"github.com/ucxgo/ucxgo/internal/seal"
	"github.com/ucxgo/ucxgo/internal/uctext/mlx5dv"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

const maxReceiveStride = 512

// receiveRing is the entries of a QP's or a shared receive queue.
type receiveRing struct {
	segments []segment
	stride   int // in segments
	slots    []receiveSlot
}

type receiveSlot struct {
	id   uint64
	data []byte // where a message goes that arrives in its completion
}

func newReceiveRing(name string, r mlx5dv.Ring, minStride int) (receiveRing, error) {
	if err := checkRing(name, r, minStride, maxReceiveStride, maxEntries); err != nil {
		return receiveRing{}, err
	}
	return receiveRing{segmentsOf(r), r.Stride / segmentSize, make([]receiveSlot, r.Count)}, nil
}

func (r *receiveRing) entry(index int) []segment { return r.segments[index*r.stride:][:r.stride] }

// receiveQueue is a QP's own, which completes in order.
type receiveQueue struct {
	receiveRing
	posted, done int
}

func (p *qp) PostRecv(requests []verbs.RecvRequest) (n int, err error) {
	if !p.receiving {
		return 0, p.refusal()
	} else if p.srq != nil {
		return 0, errShared
	}
	q := &p.receive
	for ; n < len(requests); n++ {
		r := &requests[n]
		if err = admit(r, q.posted-q.done == len(q.slots)); err != nil {
			break
		}
		index := q.posted & (len(q.slots) - 1)
		q.slots[index] = receiveSlot{r.ID, r.Local.Data}
		setList(q.entry(index), &r.Local)
		q.posted++
	}
	toDevice()
	publish(&p.record[0], uint32(q.posted&0xffff))
	return n, err
}

func admit(r *verbs.RecvRequest, full bool) error {
	if full {
		return errFull
	} else if len(r.Local.Data) > maxLength {
		return errSegment
	}
	return nil
}

// takeReceive returns the slot that a completion ends, or nil if there is none.
// It is valid until the next post.
func (p *qp) takeReceive(e *cqe) *receiveSlot {
	if p.srq != nil {
		return p.srq.release(int(e.counter()))
	}
	q := &p.receive
	if q.done == q.posted {
		return nil
	}
	q.done++
	return &q.slots[(q.done-1)&(len(q.slots)-1)]
}

// srq is a linked list, since QPs finish with its entries in any order. The
// entries from head to tail are free. The tail is never posted, so that its link
// can change while the adapter follows the others.
type srq struct {
	seal.Mark
	receiveRing
	head, tail int
	posted     uint16
	appended   uint16 // counts the changes of the tail
	record     *uint32
	owner      *queues // nil once closed
	inner      verbs.SRQ
}

func (q *queues) CreateSRQ(entries int) (verbs.SRQ, error) {
	inner, err := q.inner.CreateSRQ(entries)
	if err != nil {
		return nil, err
	}
	s := &srq{owner: q, inner: inner}
	if err := s.takeRing(entries); err != nil {
		return nil, errors.Join(err, inner.Close())
	}
	return s, nil
}

func (s *srq) takeRing(entries int) error {
	r, err := s.owner.device.SRQRing(s.inner)
	if err != nil {
		return err
	}
	if s.receiveRing, err = newReceiveRing("shared receive queue", r.Ring, 2*segmentSize); err != nil {
		return err
	}
	// Only the first word is in use, and a device may hand over no more.
	if !holds(r.Record, recordSize/2, 4) {
		return unknownLayout("a doorbell record of %d bytes", len(r.Record))
	}
	s.record, s.head, s.tail = &view[uint32](r.Record)[0], r.Head, r.Tail
	free, index := 0, s.head
	for ; index != s.tail && uint(index) < uint(r.Count) && free < r.Count; free++ {
		index = int(binary.BigEndian.Uint16(s.link(index)))
	}
	if index != s.tail || uint(index) >= uint(r.Count) || free < entries {
		return unknownLayout("a shared receive queue without %d free entries from %d to %d", entries, r.Head, r.Tail)
	}
	return nil
}

// link is the next index in an entry's mlx5_wqe_srq_next_seg.
func (s *srq) link(index int) []byte { return s.segments[index*s.stride][2:4] }

func (s *srq) PostRecv(requests []verbs.RecvRequest) (n int, err error) {
	if s.owner == nil {
		return 0, errClosed
	}
	for ; n < len(requests); n++ {
		r := &requests[n]
		if err = admit(r, s.head == s.tail); err != nil {
			break
		}
		s.slots[s.head] = receiveSlot{r.ID, r.Local.Data}
		setList(s.entry(s.head)[1:], &r.Local)
		s.head = int(binary.BigEndian.Uint16(s.link(s.head)))
	}
	s.posted += uint16(n)
	toDevice()
	publish(s.record, uint32(s.posted))
	return n, err
}

func (s *srq) release(index int) *receiveSlot {
	if index >= len(s.slots) {
		return nil
	}
	s.append(index)
	return &s.slots[index]
}

// append makes an entry the tail.
func (s *srq) append(index int) {
	binary.BigEndian.PutUint16(s.link(s.tail), uint16(index))
	s.tail = index
	s.appended++
}

func (s *srq) Close() error {
	err := s.inner.Close()
	if err == nil {
		s.owner = nil
	}
	return err
}
