package direct

import (
	"encoding/binary"

	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// position is a place in a send queue.
type position struct{ requests, blocks uint32 }

type sendQueue struct {
	segments     []segment
	slots        []sendSlot // by the first block of an entry
	posted, done position
}

type sendSlot struct {
	id    uint64
	after position
	reply [2][]byte // of a read or atomic, which may arrive in its completion
}

func (p *qp) PostSend(requests []verbs.SendRequest) (n int, err error) {
	if !p.sending {
		return 0, p.refusal()
	}
	var last *segment
	var size uint32
	for ; n < len(requests); n++ {
		entry, segments, refusal := p.build(&requests[n])
		if refusal != nil {
			err = refusal
			break
		}
		last, size = entry, segments
	}
	if n == 0 {
		return 0, err
	}
	toDevice()
	publish(&p.record[1], p.send.posted.blocks&0xffff)
	// BlueFlame saves the adapter from fetching an entry, which pays for a lone one.
	var blocks uint32
	if n == 1 && size > 1 && size*segmentSize <= p.bell.blueFlame {
		blocks = (size + perBlock - 1) / perBlock
	}
	p.bell.ring(last, blocks)
	return n, err
}

// build writes a request's entry, and returns it with its size in segments.
func (p *qp) build(r *verbs.SendRequest) (*segment, uint32, error) {
	first, second := &r.Local[0], &r.Local[1]
	length := len(first.Data) + len(second.Data)
	var opcode, head uint32 // head counts the segments before the data, all in the first block
	var to *handle
	replied := false
	switch {
	case p.datagram:
		if r.Op != verbs.OpSend {
			return nil, 0, errOpcode
		} else if to, _ = r.AH.(*handle); to == nil || to.owner != p.owner {
			return nil, 0, errForeign
		}
		opcode, head = opSend, perBlock
	case r.Op == verbs.OpSend:
		opcode, head = opSend, 1
	case r.Op == verbs.OpWrite:
		opcode, head = opWrite, 2
	case r.Op == verbs.OpRead:
		opcode, head, replied = opRead, 2, true
	case r.Op != verbs.OpCompareSwap && r.Op != verbs.OpFetchAdd:
		return nil, 0, errOpcode
	case length != atomicSize || len(first.Data) > 0 && len(second.Data) > 0:
		return nil, 0, errSegment
	case r.Op == verbs.OpFetchAdd:
		opcode, head, replied = opFetchAdd, 3, true
	default:
		opcode, head, replied = opCompareSwap, 3, true
	}

	size, inline := head, r.Flags&verbs.Inline != 0
	switch {
	case inline && (replied || length > p.limits.Inline):
		return nil, 0, errInline
	case length == 0:
	case inline:
		size += uint32(inlineHeader+length+segmentSize-1) / segmentSize
	case length > maxLength:
		return nil, 0, errSegment
	case len(first.Data) > 0 && len(second.Data) > 0:
		size += 2
	default:
		size++
	}

	s := &p.send
	count, index := uint32(len(s.slots)), s.posted.blocks
	after := position{s.posted.requests + 1, index + (size+perBlock-1)/perBlock}
	if after.requests-s.done.requests > uint32(p.limits.Sends) || after.blocks-s.done.blocks > count {
		return nil, 0, errFull
	}
	slot := &s.slots[index&(count-1)]
	slot.id, slot.after, s.posted = r.ID, after, after
	if replied {
		slot.reply[0], slot.reply[1] = first.Data, second.Data
	}

	at := int(index&(count-1)) * perBlock
	block := (*[perBlock]segment)(s.segments[at : at+perBlock])
	block[0].set(uint64(index&0xffff<<8|opcode)<<32|uint64(p.number<<8|size), uint64(controlFlags[r.Flags&7])<<32)
	switch {
	case to != nil:
		block[1], block[2], block[3] = segment(to.vector[:]), segment(to.vector[16:]), segment(to.vector[32:])
		binary.BigEndian.PutUint32(block[1][:], r.QKey)
		binary.BigEndian.PutUint32(block[1][8:], r.DestQP|extendedVector)
	case head > 1:
		block[1].set(r.RemoteAddress, uint64(r.RemoteKey)<<32)
		switch opcode {
		case opFetchAdd:
			block[2].set(r.Operand, 0)
		case opCompareSwap:
			block[2].set(r.Operand, r.Compare)
		}
	}

	mask := len(s.segments) - 1
	at = (at + int(head)) & mask
	if inline && length > 0 {
		binary.BigEndian.PutUint32(s.segments[at][:], uint32(length)|inlineBit)
		next := s.write(at*segmentSize+inlineHeader, first.Data)
		if len(second.Data) > 0 {
			s.write(next, second.Data)
		}
		return &block[0], size, nil
	}
	if len(first.Data) > 0 {
		s.segments[at].setData(first)
		at = (at + 1) & mask
	}
	if len(second.Data) > 0 {
		s.segments[at].setData(second)
	}
	return &block[0], size, nil
}

// write copies to an offset of the ring and round its end, and returns the next.
func (s *sendQueue) write(offset int, data []byte) int {
	ring := bytesOf(s.segments)
	if n := copy(ring[offset:], data); n < len(data) {
		return copy(ring, data[n:])
	}
	return offset + len(data)
}

// complete retires the entry that starts at a block, and all before it.
func (s *sendQueue) complete(block uint16) *sendSlot {
	slot := &s.slots[int(block)&(len(s.slots)-1)]
	s.done = slot.after
	return slot
}
