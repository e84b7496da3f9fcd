package ring

import (
	"os"

	"github.com/ucxgo/ucxgo/internal/kernel/mmap"
)

// Trimming gives the pages of records that have been read back to the kernel. Each side trims
// only what the other may not use: the reader what it has read and not yet published, and the
// writer what has been published and not yet written again. So neither waits for the other, or
// needs it to know about trimming. A trimmed page reads as zeros, which are no header.

// trimStep bounds one system call to some tens of microseconds.
const trimStep = 256 << 10

// trimmed is the position up to which one side has trimmed.
type trimmed uint64

// left returns how much of the positions from start to end has not been trimmed.
func (t *trimmed) left(start, end uint64) uint64 { return end - min(end, max(start, uint64(*t))) }

// step trims the next piece of the positions from start to end, and reports whether there was one.
func (t *trimmed) step(data []byte, start, end uint64) bool {
	left, size := t.left(start, end), uint64(len(data))
	if left == 0 {
		return false
	}
	next := end - left
	lap := next &^ (size - 1)
	end = min(end, next+trimStep, lap+size)
	// The last step has left the page in which it ended.
	start = max(start, next-min(next-lap, uint64(os.Getpagesize())))
	_ = mmap.Discard(data[start-lap : end-lap]) // the pages then stay, as under mlockall
	*t = trimmed(end)
	return true
}

// Trim gives back some pages, and reports false once none are left.
func (r *Reader) Trim() bool {
	published := r.due - uint64(len(r.data)/4)
	return r.trimmed.step(r.data, published, r.position)
}

// Trim gives back some pages, and reports false once none are left. The reader then rings the
// bell when it publishes more.
func (w *Writer) Trim() bool {
	w.waiting.Store(1)
	start, end := w.free()
	return w.trimmed.step(w.data, start, end)
}

// Trimmable returns how many bytes Trim has yet to go through.
func (w *Writer) Trimmable() uint64 { return w.trimmed.left(w.free()) }

// free returns the positions of the old records that the writer may overwrite.
func (w *Writer) free() (start, end uint64) {
	return w.position - min(w.position, uint64(len(w.data))), min(w.read.Load(), w.position)
}
