package ring

import (
	"github.com/ucxgo/ucxgo/internal/race"
	"github.com/ucxgo/ucxgo/internal/word"
)

// prefetchDistance is how far ahead the writer takes lines back from the reader.
const prefetchDistance = 1024

// Writer is the sending end of a ring.
type Writer struct {
	data     []byte
	position uint64
	limit    uint64 // the position at which the ring is full, as last seen
	wanted   uint64 // the limit that the last refused message needed
	control
}

// NewWriter returns the writer of a fresh ring.
func NewWriter(control, data []byte) Writer {
	return Writer{data: data, limit: uint64(len(data)), control: controlAt(control)}
}

// Write appends a and b, which fit [MaxMessage] together, as one message. A
// polling reader sees it at once, and a sleeping one after Flush.
func (w *Writer) Write(id uint8, a, b []byte) error {
	size, length := uint64(len(w.data)), len(a)+len(b)
	offset, need := w.position&(size-1), recordSize(length)
	if offset+need > size || w.position+need > w.limit {
		if err := w.makeRoom(need); err != nil {
			return err
		}
		offset = w.position & (size - 1)
	}
	record := w.data[offset : offset+need]
	move(record[headerSize:], a)
	move(record[headerSize+len(a):], b)
	w.publish(record, header(w.position, id, length), need)
	if w.limit-w.position > prefetchDistance+linePair {
		prefetchForWrite(&w.data[(w.position+prefetchDistance)&(size-1)])
	}
	return nil
}

// move spares the commonest sizes a call.
func move(dst, src []byte) {
	if len(src) == 8 {
		*(*[8]byte)(dst) = [8]byte(src)
	} else if len(src) > 0 {
		copy(dst, src)
	}
}

func (w *Writer) publish(record []byte, header, size uint64) {
	w.position += size
	// An old payload must not pass for the next header. Looking is cheaper than
	// always clearing, which would fight the reader for one more cache line.
	next := word.At64(w.data[w.position&uint64(len(w.data)-1):])
	if uint32(next.Load()>>32) == stamp(w.position) {
		next.Store(0)
	}
	race.Sync()
	storeRelease(word.At64(record), header)
}

// makeRoom leaves need free bytes in one piece at the position.
func (w *Writer) makeRoom(need uint64) error {
	size := uint64(len(w.data))
	offset := w.position & (size - 1)
	var skip uint64
	if offset+need > size {
		skip = size - offset
	}
	if end := w.position + skip + need; end > w.limit {
		read := w.read.Load()
		if read > w.position || read+size < w.limit {
			return ErrDamaged
		}
		if w.limit = read + size; end > w.limit {
			w.wanted = end
			return ErrFull
		}
	}
	if skip > 0 {
		w.publish(w.data[offset:], header(w.position, wrapID, 0), skip)
	}
	return nil
}

// Flush reports whether the reader sleeps, and must be woken for what was written.
func (w *Writer) Flush() (wake bool) {
	// This store is also the fence between our header and their flag. The reader
	// sets its flag and then reads the header, so one of us sees the other.
	w.written.Store(w.position)
	return take(w.sleeping)
}

// Wait follows [ErrFull]. It asks the reader for a bell when it makes room, or
// returns false if another Write is due already.
func (w *Writer) Wait() bool {
	w.waiting.Store(1)
	return w.read.Load()+uint64(len(w.data)) == w.limit && w.wanted > w.limit
}
