package direct

import (
	"encoding/binary"

	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// ReadBack decodes the entries in the ring.
func (p *qp) ReadBack(wanted func(id uint64) bool) (requests []verbs.SendRequest) {
	if p.owner == nil { // its ring is gone
		return nil
	}
	s, be := &p.send, binary.BigEndian
	for i, slot := range s.slots {
		if !wanted(slot.id) {
			continue
		}
		entry := &s.blocks[i]
		r := verbs.SendRequest{ID: slot.id, RemoteAddress: be.Uint64(entry[1][:])}
		switch opcode, size := entry[0][3], entry[0][7]; {
		case opcode == opFetchAdd:
			r.Op, r.Operand = verbs.OpFetchAdd, be.Uint64(entry[2][:])
		case opcode == opCompareSwap:
			r.Op, r.Operand, r.Compare = verbs.OpCompareSwap, be.Uint64(entry[2][:]), be.Uint64(entry[2][8:])
		case opcode == opSend && size > 1 && entry[1].isInline():
			r.Op, r.RemoteAddress, r.Local[0].Data = verbs.OpSend, 0, s.inlineData(i, 1)
		case opcode == opWrite && size > 2 && entry[2].isInline():
			r.Op, r.Local[0].Data = verbs.OpWrite, s.inlineData(i, 2)
		default:
			continue
		}
		requests = append(requests, r)
	}
	return requests
}

func (s *segment) isInline() bool { return binary.BigEndian.Uint32(s[:])&inlineBit != 0 }

// inlineData copies the data that begins in a segment of a block, and may go round the ring's end.
func (s *sendQueue) inlineData(block, segment int) []byte {
	ring := bytesOf(s.blocks)
	rest := ring[block*blockSize+segment*segmentSize:]
	data := make([]byte, binary.BigEndian.Uint32(rest)&^inlineBit)
	copy(data[copy(data, rest[inlineHeader:]):], ring)
	return data
}
