package nixl

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"github.com/ucxgo/ucxgo/ucs"
)

// NIXL serializes everything as a record: this mark, and then fields. A field is a tag, a length
// of 8 bytes, the value and a bar. A tag has no delimiter, so a reader must know which is next.
const recordMark = "nixlSerDes|"

// NIXL writes numbers as its host has them, and runs on little-endian ones.
var le = binary.LittleEndian

// record is one that is being written.
type record []byte

func newRecord() record { return record(recordMark) }

// field appends one whose value is the concatenation of parts.
func (r record) field(tag string, parts ...[]byte) record {
	r = le.AppendUint64(append(r, tag...), uint64(totalLength(parts)))
	for _, part := range parts {
		r = append(r, part...)
	}
	return append(r, '|')
}

func totalLength(parts [][]byte) (length int) {
	for _, part := range parts {
		length += len(part)
	}
	return length
}

func (r record) text(tag, value string) record { return r.field(tag, []byte(value)) }

func (r record) count(tag string, n int) record { return r.field(tag, le.AppendUint64(nil, uint64(n))) }

// scanner reads a record. After its first error it gives zero values.
type scanner struct {
	what string
	size int
	rest []byte
	err  error
}

func scan(what string, b []byte) *scanner {
	rest, marked := bytes.CutPrefix(b, []byte(recordMark))
	s := &scanner{what: what, size: len(b), rest: rest}
	if !marked {
		s.failf("it does not begin with %q", recordMark)
	}
	return s
}

func (s *scanner) failf(format string, args ...any) {
	if s.err == nil {
		s.err = fmt.Errorf("%w: bad %s near byte %d: %s", ucs.ErrInvalid, s.what, s.size-len(s.rest), fmt.Sprintf(format, args...))
	}
	s.rest = nil
}

// field returns a part of the record's own bytes.
func (s *scanner) field(tag string) []byte {
	b, tagged := bytes.CutPrefix(s.rest, []byte(tag))
	if !tagged || len(b) < 9 {
		s.failf("no field %q", tag)
		return nil
	}
	length, b := le.Uint64(b), b[8:]
	if length >= uint64(len(b)) || b[length] != '|' {
		s.failf("field %q does not end after its %d bytes", tag, length)
		return nil
	}
	s.rest = b[length+1:]
	return b[:length:length]
}

// sized reads a field of a known size.
func (s *scanner) sized(tag string, size int) []byte {
	b := s.field(tag)
	if len(b) != size {
		s.failf("field %q has %d bytes, not %d", tag, len(b), size)
		return make([]byte, size)
	}
	return b
}

func (s *scanner) expect(tag, value string) {
	if b := s.field(tag); string(b) != value {
		s.failf("%.32q in place of %q", b, value)
	}
}

// count reads the number of things that follow, each of which takes at least size bytes.
func (s *scanner) count(tag string, size int) int {
	n := le.Uint64(s.sized(tag, 8))
	if n > uint64(len(s.rest)/size) {
		s.failf("field %q counts %d, more than can follow", tag, n)
		return 0
	}
	return int(n)
}
