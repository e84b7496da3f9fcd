package ring

import (
	"sync/atomic"

	"github.com/ucxgo/ucxgo/internal/race"
	"github.com/ucxgo/ucxgo/internal/word"
	"github.com/ucxgo/ucxgo/uct"
)

// Reader is the receiving end of a ring.
type Reader struct {
	next      *atomic.Uint64 // the header at the position
	stamp     uint32         // of the position
	data      []byte
	position  uint64
	published uint64
	largest   int
	control
}

// NewReader returns the reader of a fresh ring.
func NewReader(control, data []byte) Reader {
	r := Reader{data: data, largest: MaxMessage(len(data)), control: controlAt(control)}
	r.advance(0)
	return r
}

// Ready reports whether a record has arrived.
func (r *Reader) Ready() bool { return uint32(r.next.Load()>>32) == r.stamp }

// Position returns the number of bytes read so far.
func (r *Reader) Position() uint64 { return r.position }

// Read hands up to limit messages to h. It reports whether the writer waits for
// room, and must be woken.
func (r *Reader) Read(h uct.Handler, limit int) (wake bool, err error) {
	size := uint64(len(r.data))
	for limit > 0 {
		header := r.next.Load()
		if uint32(header>>32) != r.stamp {
			break
		}
		id, length, offset := uint8(header>>24), int(header&(1<<24-1)), r.position&(size-1)
		switch {
		case id <= uct.MaxMessageID && length <= r.largest && offset+recordSize(length) <= size:
			race.Sync()
			start := int(offset) + headerSize
			h.Receive(id, r.data[start:start+length:start+length])
			r.advance(recordSize(length))
			limit--
		case id == wrapID && offset > 0:
			r.advance(size - offset)
		default:
			return wake, ErrDamaged
		}
		if r.position-r.published >= size/4 {
			r.published = r.position
			r.read.Store(r.position)
			wake = take(r.waiting) || wake
		}
	}
	return wake, nil
}

func (r *Reader) advance(n uint64) {
	r.position += n
	r.next, r.stamp = word.At64(r.data[r.position&uint64(len(r.data)-1):]), stamp(r.position)
}

// Sleep asks the writer for a bell after its next record, or returns false if
// one has arrived.
func (r *Reader) Sleep() bool {
	if r.sleeping.Load() != 1 {
		r.sleeping.Store(1)
	}
	return !r.Ready()
}

// Check finds the damage that looks like an empty ring: a header that was
// overwritten. It takes a cache line from the writer, so call it seldom.
func (r *Reader) Check() error {
	if r.written.Load() > r.position && !r.Ready() {
		return ErrDamaged
	}
	return nil
}
