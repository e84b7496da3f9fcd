// Package wire encodes what ucp workers exchange: UCX 1.22's worker addresses,
// keys and messages, and ucxgo's additions to them. Integers are little-endian.
// Every parser takes untrusted bytes, and returns slices of them.
package wire

import (
	"encoding/binary"
	"hash/crc32"
)

// Version is the version of ucxgo's additions.
const Version = 1

var le = binary.LittleEndian

// reader yields zeros once it has run short, so a parser checks only at its end.
type reader struct {
	rest  []byte
	short bool
}

func (r *reader) bytes(n int) []byte {
	if n > len(r.rest) {
		r.rest, r.short = nil, true
		return nil
	}
	b := r.rest[:n:n]
	r.rest = r.rest[n:]
	return b
}

// tail takes n bytes off the end.
func (r *reader) tail(n int) reader {
	front := r.bytes(len(r.rest) - min(n, len(r.rest)))
	end := reader{rest: r.bytes(n)}
	r.rest = front
	return end
}

func (r *reader) uint(n int) uint64 {
	var word [8]byte
	copy(word[:], r.bytes(n))
	return le.Uint64(word[:])
}

func (r *reader) u8() uint8   { return uint8(r.uint(1)) }
func (r *reader) u16() uint16 { return uint16(r.uint(2)) }
func (r *reader) u32() uint32 { return uint32(r.uint(4)) }

func (r *reader) u64() uint64 {
	if b := r.bytes(8); b != nil {
		return le.Uint64(b)
	}
	return 0
}

// counted reads a length byte and that many bytes.
func (r *reader) counted() []byte { return r.bytes(int(r.u8())) }

func appendCounted(b, field []byte) []byte { return append(append(b, byte(len(field))), field...) }

func flag(set bool, bit byte) byte {
	if set {
		return bit
	}
	return 0
}

// A seal is version:1 length:2 crc:4, somewhere inside the bytes that it covers.
const sealSize = 7

func checksum(b []byte, at int) uint32 {
	sum := crc32.ChecksumIEEE(b[:at+3])
	return crc32.Update(sum, crc32.IEEETable, b[at+sealSize:])
}

func seal(b []byte, at int) []byte {
	b[at] = Version
	le.PutUint16(b[at+1:], uint16(len(b)))
	le.PutUint32(b[at+3:], checksum(b, at))
	return b
}

// sealed accepts later versions too: they may only add fields at the end.
func sealed(b []byte, at int) bool {
	return len(b) >= at+sealSize && int(le.Uint16(b[at+1:])) == len(b) && le.Uint32(b[at+3:]) == checksum(b, at)
}
