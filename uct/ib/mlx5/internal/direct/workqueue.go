package direct

import (
	"cmp"
	"math/bits"
	"runtime"

	"github.com/ucxgo/ucxgo/internal/cpu/memcopy"
	"github.com/ucxgo/ucxgo/uct/ib/internal/adapter"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// This file makes a qp an [adapter.WorkQueue]. The common requests each have a function that
// writes their entry with no further decisions.

func inlineSegments(length int) uint32 {
	return uint32(inlineHeader+length+segmentSize-1) / segmentSize
}

func (p *qp) AddSend(id uint64, first byte, header, payload []byte) {
	s, length := &p.send, 1+len(header)+len(payload)
	size := 1 + inlineSegments(length)
	if !s.fits(size) {
		s.overflowed = true
		return
	}
	const dataOffset = segmentSize + inlineHeader + 1
	entry := s.next()
	s.setControl(entry, opSend, p.number<<8|size, controlSolicited)
	entry[1].setInline(length)
	entry[1][inlineHeader] = first
	if size <= perBlock {
		rest := entry.bytes()[dataOffset:]
		memcopy.Copy(rest[:len(header)], header)
		memcopy.Copy(rest[len(header):][:len(payload)], payload)
	} else {
		s.write(s.write(s.offset(0)+dataOffset, header), payload)
	}
	s.commit(id, size)
}

func (p *qp) AddWrite(id, address uint64, key uint32, data []byte) {
	s := &p.send
	size := 2 + inlineSegments(len(data))
	if !s.fits(size) {
		s.overflowed = true
		return
	}
	const dataOffset = 2*segmentSize + inlineHeader
	entry := s.next()
	s.setControl(entry, opWrite, p.number<<8|size, 0)
	entry[1].set(address, uint64(key)<<32)
	entry[2].setInline(len(data))
	if size <= perBlock {
		memcopy.Copy(entry.bytes()[dataOffset:][:len(data)], data)
	} else {
		s.write(s.offset(0)+dataOffset, data)
	}
	s.commit(id, size)
}

func (p *qp) AddTransfer(id uint64, kind adapter.Transfer, address uint64, key uint32, region *verbs.Segment, data []byte) {
	s := &p.send
	if !s.fits(perBlock) {
		s.overflowed = true
		return
	}
	entry := s.next()
	local, iova := uint64(len(data))<<32|uint64(region.Key), adapter.AddressIn(region, data)
	if kind == adapter.Send {
		s.setControl(entry, opSend, p.number<<8|2, controlSolicited)
		entry[1].set(local, iova)
		s.commit(id, 2)
		return
	}
	entry[1].set(address, uint64(key)<<32)
	entry[2].set(local, iova)
	opcode, flags := uint32(opRead), byte(0)
	switch kind {
	case adapter.Write:
		opcode = opWrite
	case adapter.SignaledRead:
		flags = controlSignaled
	default:
	}
	s.setControl(entry, opcode, p.number<<8|3, flags)
	s.commit(id, 3)
}

func (p *qp) Add(r *verbs.SendRequest) {
	if err := p.build(r); err != nil {
		p.send.err = err
	}
}

func (p *qp) Post(signal bool) error {
	s := &p.send
	if !p.sending || s.overflowed || s.err != nil {
		return p.refusePost()
	}
	last := &s.blockAt(s.lastStart)[0]
	if signal {
		last.words()[1] |= bits.ReverseBytes64(controlSignaled << 32)
	}
	toDevice()
	publish(&p.record[1], s.added.blocks&0xffff)
	// BlueFlame saves the adapter from fetching an entry, which pays for a lone one.
	var blocks uint32
	if s.added.requests-s.posted.requests == 1 && s.lastSize > 1 && s.lastSize*segmentSize <= p.bell.blueFlame {
		blocks = blocksOf(s.lastSize)
	}
	s.posted = s.added
	if p.bell.written != nil {
		p.bell.ringSoftware(last, blocks)
		return nil
	}
	for !tryRing(&p.bell, last, blocks) {
		runtime.Gosched()
	}
	return nil
}

func (p *qp) refusePost() error {
	defer p.Discard()
	if !p.sending {
		return p.refusal()
	}
	return cmp.Or(p.send.err, errFull)
}

func (p *qp) Discard() { p.send.added, p.send.overflowed, p.send.err = p.send.posted, false, nil }
