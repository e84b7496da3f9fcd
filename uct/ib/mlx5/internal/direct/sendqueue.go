package direct

import "github.com/ucxgo/ucxgo/internal/uctext/mlx5dv"

// position is a place in a send queue.
type position struct{ requests, blocks uint32 }

// sendQueue is a QP's send ring, and what is known of each request in it.
type sendQueue struct {
	blocks []block
	// These are indexed by the first block of an entry. Only PostSend makes replies.
	slots   []sendSlot
	replies []reply
	limit   uint32 // of requests

	// Entries up to added are written, those up to posted are the adapter's, and those up to
	// done have completed.
	added, posted, done position
	// The newest entry: the count of blocks before it, and its size in segments.
	lastStart, lastSize uint32
	// Since the last post, a request has found no room, or could not be added because of err.
	overflowed bool
	err        error
}

// block is the unit in which a send ring is counted.
type block [perBlock]segment

type sendSlot struct {
	id    uint64
	after position
}

// reply is where a small read or an atomic goes if it arrives in its completion.
type reply struct{ first, second []byte }

func newSendQueue(ring mlx5dv.Ring, requests int) sendQueue {
	return sendQueue{
		blocks: view[block](ring.Memory[:ring.Count*ring.Stride]), slots: make([]sendSlot, ring.Count),
		limit: uint32(min(requests, ring.Count)),
	}
}

func blocksOf(segments uint32) uint32 { return (segments + perBlock - 1) / perBlock }

// fits reports whether the ring has room for an entry of so many segments.
func (s *sendQueue) fits(segments uint32) bool {
	return s.added.blocks+blocksOf(segments)-s.done.blocks <= uint32(len(s.blocks))
}

// atLimit reports whether the QP has as many requests as it was made for.
func (s *sendQueue) atLimit() bool { return s.added.requests-s.done.requests >= s.limit }

func (s *sendQueue) blockAt(count uint32) *block { return &s.blocks[int(count)&(len(s.blocks)-1)] }

// next returns the first block of the next entry.
func (s *sendQueue) next() *block { return s.blockAt(s.added.blocks) }

// setControl writes the control segment of the next entry. control is its second word, which
// has the QP's number and the entry's size.
func (s *sendQueue) setControl(entry *block, opcode, control uint32, flags byte) {
	entry[0].set(uint64(s.added.blocks&0xffff<<8|opcode)<<32|uint64(control), uint64(flags)<<32)
}

// commit ends the next entry, which is written and has so many segments.
func (s *sendQueue) commit(id uint64, size uint32) {
	start := s.added.blocks
	after := position{s.added.requests + 1, start + blocksOf(size)}
	s.added, s.lastStart, s.lastSize = after, start, size
	s.slots[int(start)&(len(s.slots)-1)] = sendSlot{id, after}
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

// complete retires the entry that starts at a block, and all before it. It returns its id.
func (s *sendQueue) complete(start uint16) uint64 {
	slot := &s.slots[int(start)&(len(s.slots)-1)]
	s.done = slot.after
	return slot.id
}

// expectReply notes the buffers of the newest entry.
func (s *sendQueue) expectReply(r reply) {
	if s.replies == nil {
		s.replies = make([]reply, len(s.slots))
	}
	s.replies[int(s.lastStart)&(len(s.replies)-1)] = r
}

// takeReply returns the buffers of the entry that starts at a block, and lets go of them.
func (s *sendQueue) takeReply(start uint16) (r reply) {
	if s.replies != nil {
		kept := &s.replies[int(start)&(len(s.replies)-1)]
		r, *kept = *kept, reply{}
	}
	return r
}

func (s *sendQueue) reset() {
	clear(s.slots)
	clear(s.replies)
	s.added, s.posted, s.done, s.overflowed, s.err = position{}, position{}, position{}, false, nil
}
