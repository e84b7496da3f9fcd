package direct

import (
	"encoding/binary"

	"github.com/ucxgo/ucxgo/internal/cpu/memcopy"
	"github.com/ucxgo/ucxgo/internal/uctext/mlx5dv"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// This file makes a qp an adapter.WorkQueue. The common requests each have a function that
// writes their entry with no further decisions.

func inlineSegments(length int) uint32 {
	return uint32(inlineHeader+length+segmentSize-1) / segmentSize
}

func (p *qp) AddSend(id uint64, first byte, header, payload []byte) {
	s, length := &p.send, 1+len(header)+len(payload)
	size := 1 + inlineSegments(length)
	if !s.fits(size) {
		s.err = errFull
		return
	}
	const dataOffset = segmentSize + inlineHeader + 1
	entry := s.next().bytes()
	binary.BigEndian.PutUint32(entry[segmentSize:], uint32(length)|inlineBit)
	entry[dataOffset-1] = first
	if size <= perBlock {
		rest := entry[dataOffset:]
		memcopy.Copy(rest[:len(header)], header)
		memcopy.Copy(rest[len(header):][:len(payload)], payload)
	} else {
		s.write(s.write(s.offset(0)+dataOffset, header), payload)
	}
	s.commit(id, opSend, p.number<<8|size, controlSolicited)
}

func (p *qp) AddWrite(id, address uint64, key uint32, data []byte) {
	s := &p.send
	size := 2 + inlineSegments(len(data))
	if !s.fits(size) {
		s.err = errFull
		return
	}
	const dataOffset = 2*segmentSize + inlineHeader
	entry := s.next()
	entry[1].set(address, uint64(key)<<32)
	binary.BigEndian.PutUint32(entry[2][:], uint32(len(data))|inlineBit)
	if size <= perBlock {
		memcopy.Copy(entry.bytes()[dataOffset:][:len(data)], data)
	} else {
		s.write(s.offset(0)+dataOffset, data)
	}
	s.commit(id, opWrite, p.number<<8|size, 0)
}

func (p *qp) AddTransfer(id uint64, op verbs.Opcode, address uint64, key uint32, local *verbs.Segment) {
	s := &p.send
	if !s.fits(perBlock) {
		s.err = errFull
		return
	}
	entry := s.next()
	if op == verbs.OpSend {
		entry[1].setData(local)
		s.commit(id, opSend, p.number<<8|2, controlSolicited)
		return
	}
	entry[1].set(address, uint64(key)<<32)
	entry[2].setData(local)
	opcode := uint32(opWrite)
	if op == verbs.OpRead {
		opcode = opRead
	}
	slot := s.commit(id, opcode, p.number<<8|3, 0)
	if op == verbs.OpRead && len(local.Data) <= mlx5dv.MaxInlineResponse {
		slot.reply = local.Data
	}
}

func (p *qp) Add(r *verbs.SendRequest) {
	if err := p.build(r); err != nil {
		p.send.err = err
	}
}

func (p *qp) SignalLast(id uint64) {
	s := &p.send
	if s.err == nil {
		s.blockAt(s.lastStart)[0][controlFlagsByte] |= controlSignaled
		s.slots[int(s.added.requests-1)&(len(s.slots)-1)].id = id
	}
}

func (p *qp) Post() error {
	s := &p.send
	if !p.sending {
		s.err = p.refusal()
	}
	if err := s.err; err != nil {
		p.Discard()
		return err
	}
	toDevice()
	publish(&p.record[1], s.added.blocks&0xffff)
	// BlueFlame saves the adapter from fetching an entry, which pays for a lone one.
	var blocks uint32
	if s.added.requests-s.posted.requests == 1 && s.lastSize > 1 && s.lastSize*segmentSize <= p.bell.blueFlame {
		blocks = blocksOf(s.lastSize)
	}
	s.posted = s.added
	p.bell.ring(&s.blockAt(s.lastStart)[0], blocks)
	return nil
}

func (p *qp) Discard() { p.send.added, p.send.err = p.send.posted, nil }
