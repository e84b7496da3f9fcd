package ibmock

import (
	"errors"
	"fmt"
	"time"

	"github.com/ucxgo/ucxgo/internal/uctext/mlx5dv"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// No doorbell follows a receive, so the device looks at the record this often.
const (
	recordInterval = 100 * time.Microsecond // for a message that waits
	flushInterval  = time.Millisecond       // on a broken QP
)

// receiveRing is a QP's own queue, which is taken in order, or an SRQ, whose
// entries are linked.
type receiveRing struct {
	ring   mlx5dv.Ring
	record []byte
	taken  uint16
	broken bool

	held []bool // of an SRQ: the entries that a message is arriving in
	head uint16
}

// take returns the next entry. Its id is the counter of its completion.
func (r *receiveRing) take() (next receive, ok bool, err error) {
	if r.broken {
		return receive{}, false, nil
	}
	index, room := r.taken, r.ring.Count
	if r.held != nil {
		index, room = r.head, room-1 // the list's tail is never posted
	}
	posted := recordAhead(r.record, uint32(r.taken), 0xffff, room)
	if posted == 0 {
		return receive{}, false, nil
	}
	r.taken++
	entry := entryOf(&r.ring, int(index))
	switch {
	case posted > room:
		err = fmt.Errorf("ring overrun: the record says that %d are posted, and %d fit", posted, room)
	case r.held != nil:
		err, entry = r.follow(be.Uint16(entry[2:])), entry[segmentBytes:]
	}
	next.id = uint64(index)
	if buffer := dataSegment(entry); buffer.key != endOfList {
		if next.buffer = buffer; err == nil && (buffer.length == 0 || buffer.length >= inlineBit) {
			err = fmt.Errorf("its length is %#x", buffer.length)
		}
	}
	if err != nil {
		r.broken, next.malformed, err = true, true, fmt.Errorf("receive entry %d: %w", index, err)
	}
	return next, true, err
}

func (r *receiveRing) follow(link uint16) error {
	switch {
	case r.held[r.head]:
		return errors.New("it is posted again before its completion")
	case int(link) >= r.ring.Count || link == r.head:
		return fmt.Errorf("it links to entry %d, of %d", link, r.ring.Count)
	}
	r.held[r.head], r.head = true, link
	return nil
}

type ringSRQ struct {
	object
	receiveRing
	queues  *ringQueues
	mapping []byte
}

func (r *ringQueues) CreateSRQ(entries int) (verbs.SRQ, error) {
	d := r.device
	ring := mlx5dv.Ring{Count: ringEntries(min(entries, 0xffff)), Stride: srqEntryBytes}
	mapping, err := mapMemory(recordBytes + ring.Count*ring.Stride)
	if err != nil {
		return nil, err
	}
	d.fabric.mu.Lock()
	defer d.fabric.mu.Unlock()
	o, err := d.newSRQ(entries)
	if err != nil {
		unmap(mapping)
		return nil, err
	}
	ring.Memory = mapping[recordBytes:]
	for i := range ring.Count - 1 {
		be.PutUint16(entryOf(&ring, i)[2:], uint16(i+1))
	}
	return &ringSRQ{o, receiveRing{ring: ring, record: mapping[:4:4], held: make([]bool, ring.Count)}, r, mapping}, nil
}

func (s *ringSRQ) PostRecv([]verbs.RecvRequest) (int, error) { return 0, errRingsOnly }
func (s *ringSRQ) Close() error                              { return s.closeWith(func() { unmap(s.mapping) }) }

// wakeStarved lets the messages that found no receive look again.
func (f *Fabric) wakeStarved() {
	if f.starved {
		f.starved = false
		f.wakeAll()
	}
}

func (q *ringQP) takeReceive() (receive, bool) {
	next, ok, err := q.receives.take()
	if err != nil {
		q.misuse(err)
	}
	if ok && q.engine.shared {
		q.holding = &q.receives.held[next.id]
	} else if !ok && q.engine.kind == verbs.RC && q.engine.attr.State != verbs.StateError {
		q.device.fabric.starved = true
	}
	return next, ok
}

func (q *ringQP) letGo() {
	if q.holding != nil {
		*q.holding, q.holding = false, nil
	}
	q.small = nil
}

func (q *ringQP) place(space, data []byte, whole bool) {
	if whole && len(data) <= q.recvCQ.room() {
		q.small = data
	} else {
		copyUnwatched(space, data)
	}
}

func (q *ringQP) finishReceive(c verbs.Completion) {
	e := q.recvCQ.begin(cqeReceived, c.QP, uint16(c.ID))
	if c.Status != verbs.Success {
		setError(e, cqeReceiveError, c.Status)
	} else {
		be.PutUint16(e[cqeSourceLID:], c.SourceLID)
		be.PutUint32(e[cqeSourceQP:], c.SourceQP)
		be.PutUint32(e[cqeLength:], c.Length)
		if q.engine.kind == verbs.UD {
			e[cqeSourceQP] = datagramFlags(q.engine.arrival)
		}
		q.recvCQ.scatter(q.small)
	}
	q.letGo()
	q.recvCQ.commit()
}

// datagramFlags has the SL in its low half or, on RoCE, the kind of packet.
func datagramFlags(p *path) byte {
	const hasGRH, udp, ipv6, ipv4 = 0x10, 0x08, 0x01, 0x02
	switch {
	case !p.Global:
		return p.SL
	case p.source.kind == verbs.IB:
		return hasGRH | p.SL
	case p.source.kind == verbs.RoCEv1:
		return hasGRH
	case p.GID.Addr().Is4():
		return hasGRH | udp | ipv4
	}
	return hasGRH | udp | ipv6
}
