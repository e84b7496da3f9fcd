package direct

import "encoding/binary"

// InlineSends implements [adapter.InlineKeeper].
func (p *qp) InlineSends(wanted func(id uint64) bool) map[uint64][]byte {
	s, sends := &p.send, map[uint64][]byte{}
	if p.owner == nil { // its ring is gone
		return nil
	}
	ring := bytesOf(s.blocks)
	for i, slot := range s.slots {
		const opcodeOffset = 3
		entry := &s.blocks[i]
		header := binary.BigEndian.Uint32(entry[1][:])
		if !wanted(slot.id) || entry[0][opcodeOffset] != opSend || header&inlineBit == 0 {
			continue
		}
		data := make([]byte, header&^inlineBit)
		n := copy(data, ring[i*blockSize+segmentSize+inlineHeader:])
		copy(data[n:], ring)
		sends[slot.id] = data
	}
	return sends
}
