package ring

import (
	"encoding/binary"

	"github.com/ucxgo/ucxgo/internal/cpu/memcopy"
	"github.com/ucxgo/ucxgo/internal/cpu/race"
	"github.com/ucxgo/ucxgo/internal/cpu/word"
)

// The writer takes lines back from the reader a step at a time, this far ahead.
const (
	prefetchStep     = 256
	prefetchDistance = 1024
)

// Writer is the sending end of a ring.
type Writer struct {
	data     []byte
	position uint64
	limit    uint64 // the position at which the ring is full, as last seen
	flushed  uint64 // the position at the last Flush
	wanted   uint64 // the limit that the last refused message needed
	control
	trimmed trimmed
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
	copy(record[headerSize:], a)
	memcopy.ToRing(record[headerSize+len(a):][:len(b)], b)
	w.publish(record, header(w.position, id, length), need)
	w.prefetch(need)
	return nil
}

// WriteShort is Write for a word and b. It reports false if the ring is full or at
// its end, which Write deals with.
func (w *Writer) WriteShort(id uint8, head uint64, b []byte) bool {
	position := w.position
	rest := w.data[position&uint64(len(w.data)-1):]
	if len(b) != 8 || len(rest) < 2*recordUnit || position+recordUnit > w.limit {
		return w.writeShort(id, head, b, rest)
	}
	// Two words are common enough for a way with no call and no check of bounds.
	binary.LittleEndian.PutUint64(rest[headerSize:], head)
	*(*[8]byte)(rest[headerSize+8:]) = [8]byte(b)
	w.position = position + recordUnit
	clearStale(rest[recordUnit:], position+recordUnit)
	race.Sync()
	word.Release(word.At64(rest), header(position, id, 16))
	if position%prefetchStep == prefetchStep-recordUnit {
		w.prefetch(recordUnit)
	}
	return true
}

func (w *Writer) writeShort(id uint8, head uint64, b, rest []byte) bool {
	need := recordSize(8 + len(b))
	if need > uint64(len(rest)) || w.position+need > w.limit {
		return false
	}
	binary.LittleEndian.PutUint64(rest[headerSize:], head)
	memcopy.ToRing(rest[headerSize+8:][:len(b)], b)
	w.publish(rest, header(w.position, id, 8+len(b)), need)
	w.prefetch(need)
	return true
}

// prefetch follows a record of that size.
func (w *Writer) prefetch(size uint64) {
	if w.position%prefetchStep < size && w.limit-w.position > prefetchDistance+prefetchStep {
		prefetchForWrite(&w.data[(w.position+prefetchDistance)&uint64(len(w.data)-1)&^(prefetchStep-1)], prefetchStep)
	}
}

// Expect tells the writer that a message is about to be written. It then wins the
// line from the polling reader while its caller is still at work.
func (w *Writer) Expect() { prefetchForWrite(&w.data[w.position&uint64(len(w.data)-1)], 1) }

func (w *Writer) publish(record []byte, header, size uint64) {
	w.position += size
	clearStale(w.data[w.position&uint64(len(w.data)-1):], w.position)
	race.Sync()
	word.Release(word.At64(record), header)
}

// clearStale keeps an old payload from passing for the next header. Looking is
// cheaper than always clearing, which would fight the reader for one more line.
func clearStale(next []byte, position uint64) {
	if p := word.At64(next); p.Load()>>32 == stamp(position) {
		p.Store(0)
	}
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

// Position returns the number of bytes written so far.
func (w *Writer) Position() uint64 { return w.position }

// Unflushed reports whether anything was written since the last Flush.
func (w *Writer) Unflushed() bool { return w.flushed != w.position }

// Flush reports whether the reader sleeps, and must be woken for what was written.
func (w *Writer) Flush() (wake bool) {
	// This store is also the fence between our header and their flag. The reader
	// sets its flag and then reads the header, so one of us sees the other.
	w.flushed = w.position
	w.written.Store(w.position)
	return take(w.sleeping)
}

// Wait follows [ErrFull]. It asks the reader for a bell when it makes room, or
// returns false if another Write is due already.
func (w *Writer) Wait() bool {
	w.waiting.Store(1)
	return w.read.Load()+uint64(len(w.data)) == w.limit && w.wanted > w.limit
}
