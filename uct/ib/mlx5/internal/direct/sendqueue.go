package direct

import (
	"math/bits"

	"github.com/ucxgo/ucxgo/internal/uctext/mlx5dv"
)

// position is a place in a send queue.
type position struct{ requests, blocks uint32 }

// sendQueue is a QP's send ring, and what is known of each request in it.
type sendQueue struct {
	blocks []block
	slots  []sendSlot // by the count of requests
	slotOf []uint16   // by the first block of an entry
	limit  uint32     // of requests

	// Entries up to added are written, those up to posted are the adapter's, and those up to
	// done have completed.
	added, posted, done position
	// The newest entry: the count of blocks before it, and its size in segments.
	lastStart, lastSize uint32
	// err is why a request since the last post could not be added.
	err error
}

// block is the unit in which a send ring is counted.
type block [perBlock]segment

type sendSlot struct {
	id    uint64
	after position
	// reply is where a small read or an atomic goes if it arrives in its completion, and
	// overflow is its second segment, which hardly any has.
	reply    []byte
	overflow *[]byte
}

func newSendQueue(ring mlx5dv.Ring, requests int) sendQueue {
	requests = min(requests, ring.Count)
	return sendQueue{
		blocks: view[block](ring.Memory[:ring.Count*ring.Stride]), slotOf: make([]uint16, ring.Count),
		slots: make([]sendSlot, 1<<bits.Len(uint(max(requests, 1)-1))), limit: uint32(requests),
	}
}

func blocksOf(segments uint32) uint32 { return (segments + perBlock - 1) / perBlock }

// fits reports whether there is room for an entry of so many segments.
func (s *sendQueue) fits(segments uint32) bool {
	return s.added.requests-s.done.requests < s.limit && s.added.blocks+blocksOf(segments)-s.done.blocks <= uint32(len(s.blocks))
}

func (s *sendQueue) blockAt(count uint32) *block { return &s.blocks[int(count)&(len(s.blocks)-1)] }

// next returns the first block of the next entry.
func (s *sendQueue) next() *block { return s.blockAt(s.added.blocks) }

// commit ends the next entry, whose other segments are written. control is the second word
// of its control segment, which has the QP's number and the entry's size.
func (s *sendQueue) commit(id uint64, opcode, control uint32, flags byte) *sendSlot {
	requests, start, size := s.added.requests, s.added.blocks, control&maxSegments
	index, place := int(start)&(len(s.blocks)-1), int(requests)&(len(s.slots)-1)
	s.blocks[index][0].set(uint64(start&0xffff<<8|opcode)<<32|uint64(control), uint64(flags)<<32)
	after := position{requests + 1, start + blocksOf(size)}
	s.added, s.lastStart, s.lastSize = after, start, size
	s.slotOf[index] = uint16(place)
	slot := &s.slots[place]
	slot.id, slot.after = id, after
	return slot
}

// offset returns where in the ring a segment of the next entry starts, in bytes.
func (s *sendQueue) offset(segment uint32) int {
	return int(s.added.blocks*blockSize+segment*segmentSize) & (len(s.blocks)*blockSize - 1)
}

// write copies to an offset of the ring and round its end, and returns the next offset.
func (s *sendQueue) write(offset int, data []byte) int {
	ring := bytesOf(s.blocks)
	if n := copy(ring[offset:], data); n < len(data) {
		return copy(ring, data[n:])
	}
	return offset + len(data)
}

// complete retires the entry that starts at a block, and all before it.
func (s *sendQueue) complete(start uint16) *sendSlot {
	slot := &s.slots[s.slotOf[int(start)&(len(s.slotOf)-1)]]
	s.done = slot.after
	return slot
}

// takeReply returns the buffers of a reply, and lets go of them.
func (slot *sendSlot) takeReply() (first, second []byte) {
	first, slot.reply = slot.reply, nil
	if slot.overflow != nil {
		second, slot.overflow = *slot.overflow, nil
	}
	return first, second
}

func (s *sendQueue) reset() {
	clear(s.slots)
	s.added, s.posted, s.done, s.err = position{}, position{}, position{}, nil
}
