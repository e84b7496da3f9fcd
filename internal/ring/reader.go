package ring

import (
	"github.com/ucxgo/ucxgo/internal/cpu/race"
	"github.com/ucxgo/ucxgo/internal/cpu/word"
	"github.com/ucxgo/ucxgo/uct"
)

// Reader is the receiving end of a ring.
type Reader struct {
	data     []byte
	position uint64
	offset   uint64 // of the position in data
	due      uint64 // the position at which the writer gets room back
	largest  int
	control
	trimmed trimmed
}

// NewReader returns the reader of a fresh ring.
func NewReader(control, data []byte) Reader {
	return Reader{data: data, due: uint64(len(data) / 4), largest: MaxMessage(len(data)), control: controlAt(control)}
}

// Ready reports whether a record has arrived.
func (r *Reader) Ready() bool { return word.At64(r.data[r.offset:]).Load()>>32 == stamp(r.position) }

// Position returns the number of bytes read so far.
func (r *Reader) Position() uint64 { return r.position }

// Peek returns the next message if it has this id, and else nil. The writer can
// still change it.
func (r *Reader) Peek(id uint8) []byte {
	rest := r.data[r.offset:]
	length := word.At64(rest).Load() ^ header(r.position, id, 0)
	if length > uint64(len(rest)-headerSize) || length > maxLength {
		return nil
	}
	return rest[headerSize:][:length]
}

// Skip uses up the message of that length which Peek has returned. Call Read when
// the reader is Due.
func (r *Reader) Skip(length int) { r.advance(recordSize(length)) }

// Due reports whether the writer should be given room.
func (r *Reader) Due() bool { return r.position >= r.due }

// Read hands up to limit messages to h. It reports whether the writer waits for
// room, and must be woken.
func (r *Reader) Read(h uct.Handler, limit int) (wake bool, err error) {
	size := uint64(len(r.data))
	for {
		if r.Due() {
			r.due = r.position + size/4
			r.read.Store(r.position)
			wake = take(r.waiting) || wake
		}
		if limit == 0 {
			return wake, nil
		}
		header := word.At64(r.data[r.offset:]).Load()
		switch id, length := uint8(header>>24), int(header&maxLength); {
		case header>>32 != stamp(r.position):
			return wake, nil
		case id <= uct.MaxMessageID && length <= r.largest && r.offset+recordSize(length) <= size:
			race.Sync()
			h.Receive(id, r.data[r.offset+headerSize:][:length:length])
			r.Skip(length)
			limit--
		case id == wrapID && r.offset > 0:
			r.advance(size - r.offset)
		default:
			return wake, ErrDamaged
		}
	}
}

func (r *Reader) advance(n uint64) {
	r.position += n
	r.offset = r.position & uint64(len(r.data)-1)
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
