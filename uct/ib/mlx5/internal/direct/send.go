package direct

import (
	"encoding/binary"

	"github.com/ucxgo/ucxgo/internal/uctext/mlx5dv"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

func (p *qp) PostSend(requests []verbs.SendRequest) (n int, err error) {
	if !p.sending {
		return 0, p.refusal()
	}
	for ; n < len(requests); n++ {
		r := &requests[n]
		err = p.build(r)
		if err != nil {
			break
		}
		first, second := r.Local[0].Data, r.Local[1].Data
		if r.Op != verbs.OpSend && r.Op != verbs.OpWrite && len(first)+len(second) <= mlx5dv.MaxInlineResponse {
			p.send.expectReply(reply{first, second})
		}
	}
	if n > 0 {
		_ = p.Post(false) // the QP is sending, and what could not be built was not added
	}
	return n, err
}

// shape is how the entry of a request begins.
type shape struct {
	opcode uint32
	// head counts the segments before the data, which are all in the first block.
	head uint32
	// replied is set if the adapter writes to the local buffers.
	replied bool
}

func (p *qp) shapeOf(r *verbs.SendRequest) (shape, error) {
	first, second := len(r.Local[0].Data), len(r.Local[1].Data)
	switch {
	case p.datagram:
		if r.Op != verbs.OpSend {
			return shape{}, errOpcode
		} else if to, _ := r.AH.(*handle); to == nil || to.owner != p.owner {
			return shape{}, errForeign
		}
		return shape{opSend, perBlock, false}, nil
	case r.Op == verbs.OpSend:
		return shape{opSend, 1, false}, nil
	case r.Op == verbs.OpWrite:
		return shape{opWrite, 2, false}, nil
	case r.Op == verbs.OpRead:
		return shape{opRead, 2, true}, nil
	case r.Op != verbs.OpCompareSwap && r.Op != verbs.OpFetchAdd:
		return shape{}, errOpcode
	case first+second != atomicSize || first > 0 && second > 0:
		return shape{}, errSegment
	case r.Op == verbs.OpFetchAdd:
		return shape{opFetchAdd, 3, true}, nil
	}
	return shape{opCompareSwap, 3, true}, nil
}

// build adds the entry of any request.
func (p *qp) build(r *verbs.SendRequest) error {
	sh, err := p.shapeOf(r)
	if err != nil {
		return err
	}
	first, second := &r.Local[0], &r.Local[1]
	length, inline := len(first.Data)+len(second.Data), r.Flags&verbs.Inline != 0
	size := sh.head
	switch {
	case inline && (sh.replied || length > p.limits.Inline):
		return errInline
	case length == 0:
	case inline:
		size += inlineSegments(length)
	case length > maxLength:
		return errSegment
	case len(first.Data) > 0 && len(second.Data) > 0:
		size += 2
	default:
		size++
	}
	s := &p.send
	if s.atLimit() || !s.fits(size) {
		return errFull
	}

	p.writeHead(s.next(), r, sh)
	ring, at := bytesOf(s.blocks), s.offset(sh.head)
	if inline && length > 0 {
		(*segment)(ring[at:]).setInline(length)
		s.write(s.write(at+inlineHeader, first.Data), second.Data)
	} else {
		if len(first.Data) > 0 {
			(*segment)(ring[at:]).setData(first)
			at = s.offset(sh.head + 1)
		}
		if len(second.Data) > 0 {
			(*segment)(ring[at:]).setData(second)
		}
	}

	s.setControl(s.next(), sh.opcode, p.number<<8|size, controlFlags[r.Flags&7])
	s.commit(r.ID, size)
	return nil
}

// writeHead writes the segments between the control segment and the data.
func (p *qp) writeHead(entry *block, r *verbs.SendRequest, sh shape) {
	switch {
	case p.datagram:
		vector := &r.AH.(*handle).vector
		entry[1], entry[2], entry[3] = segment(vector[:]), segment(vector[16:]), segment(vector[32:])
		binary.BigEndian.PutUint32(entry[1][:], r.QKey)
		binary.BigEndian.PutUint32(entry[1][8:], r.DestQP|extendedVector)
	case sh.head > 1:
		entry[1].set(r.RemoteAddress, uint64(r.RemoteKey)<<32)
		switch sh.opcode {
		case opFetchAdd:
			entry[2].set(r.Operand, 0)
		case opCompareSwap:
			entry[2].set(r.Operand, r.Compare)
		}
	}
}
