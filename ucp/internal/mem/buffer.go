package mem

import (
	"slices"

	"github.com/ucxgo/ucxgo/internal/cpu/fault"
	"github.com/ucxgo/ucxgo/internal/cpu/word"
)

// Buffer is a caller's memory for one operation, in one slice or several.
type Buffer struct {
	single []byte
	parts  [][]byte // nil if single is all
	length int
	// parts[index] starts at offset start. That is where the last access was.
	index, start int
}

// Contiguous returns the buffer that is b.
func Contiguous(b []byte) Buffer { return Buffer{single: b, length: len(b)} }

// Scattered returns the buffer that is the concatenation of parts.
func Scattered(parts [][]byte) Buffer {
	if len(parts) == 1 {
		return Contiguous(parts[0])
	}
	b := Buffer{parts: parts}
	for _, p := range parts {
		b.length += len(p)
	}
	return b
}

// Len returns the size in bytes.
func (b *Buffer) Len() int { return b.length }

// Single returns all of a buffer that is one slice, and nil for a scattered one.
func (b *Buffer) Single() []byte { return b.single }

// Run returns the contiguous bytes from offset on, at most n of them. For n above 0, it
// is empty only at the end.
func (b *Buffer) Run(offset, n int) []byte {
	if offset >= b.length {
		return nil
	}
	run := b.single
	if b.parts != nil {
		run, offset = b.seek(offset)
	}
	return run[offset:][:min(n, len(run)-offset)]
}

// seek returns the part that holds the byte at offset, and where in it that is.
func (b *Buffer) seek(offset int) (part []byte, within int) {
	if offset < b.start {
		b.index, b.start = 0, 0
	}
	for offset-b.start >= len(b.parts[b.index]) {
		b.start += len(b.parts[b.index])
		b.index++
	}
	return b.parts[b.index], offset - b.start
}

// Write copies in as much of data as fits. A fault in the buffer is an error.
func (b *Buffer) Write(offset int, data []byte) error {
	for len(data) > 0 && offset < b.length {
		run := b.Run(offset, len(data))
		if err := fault.Copy(run, data[:len(run)]); err != nil {
			return err
		}
		offset, data = offset+len(run), data[len(run):]
	}
	return nil
}

// AppendTo appends n bytes from offset on. Like View and Touch, it needs a guard
// against faults.
func (b *Buffer) AppendTo(to []byte, offset, n int) []byte {
	for end := min(offset+n, b.length); offset < end; {
		run := b.Run(offset, end-offset)
		to, offset = append(to, run...), offset+len(run)
	}
	return to
}

// View returns n bytes from offset on, gathered in scratch if they are not contiguous.
func (b *Buffer) View(offset, n int, scratch *[]byte) []byte {
	if run := b.Run(offset, n); len(run) == n {
		return run
	}
	*scratch = b.AppendTo((*scratch)[:0], offset, n)
	return *scratch
}

// Touch faults if a page of the buffer cannot be read.
func (b *Buffer) Touch() {
	fault.Touch(b.single)
	for _, part := range b.parts {
		fault.Touch(part)
	}
}

func (b *Buffer) overlaps(data []byte) bool {
	return overlap(b.single, data) || slices.ContainsFunc(b.parts, func(part []byte) bool { return overlap(part, data) })
}

func overlap(a, b []byte) bool {
	x, y := word.Address(a), word.Address(b)
	return len(a) > 0 && len(b) > 0 && x < y+uintptr(len(b)) && y < x+uintptr(len(a))
}
