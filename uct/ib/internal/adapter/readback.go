package adapter

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// recentRequests keeps the last depth requests or more, for a QP whose ring we cannot read.
// A record has the id, the address, the opcode, the length in 2 bytes, and the data. Inline
// data is posted from its record, so keeping it costs no further copy.
type recentRequests struct {
	older, newer []byte
	count, depth int // count is that of newer
}

// The data of an atomic is its two operands.
const recentHeader, recentOperands = 19, 16

// full reports whether next needs makeRoom first.
func (q *recentRequests) full(length int) bool {
	return q.count == q.depth || cap(q.newer)-len(q.newer) < recentHeader+length
}

func (q *recentRequests) makeRoom(length int) {
	if q.count == q.depth {
		q.older, q.newer, q.count = q.newer, q.older[:0], 0
	}
	q.newer = slices.Grow(q.newer, recentHeader+length)
}

// next returns the room for a record, which counts only after commit.
func (q *recentRequests) next(length int) record {
	return q.newer[len(q.newer):][:recentHeader+length]
}

func (q *recentRequests) commit(r record, id uint64, op verbs.Opcode, address uint64) {
	header := (*[recentHeader]byte)(r)
	binary.LittleEndian.PutUint64(header[:], id)
	binary.LittleEndian.PutUint64(header[8:], address)
	header[16] = byte(op)
	binary.LittleEndian.PutUint16(header[17:], uint16(len(r)-recentHeader))
	q.newer = q.newer[:len(q.newer)+len(r)]
	q.count++
}

type record []byte

func (r record) data() []byte { return r[recentHeader:] }

func (q *recentRequests) list(wanted func(id uint64) bool) (requests []verbs.SendRequest) {
	le := binary.LittleEndian
	for rest := slices.Concat(q.older, q.newer); len(rest) > 0; {
		r := verbs.SendRequest{ID: le.Uint64(rest), RemoteAddress: le.Uint64(rest[8:]), Op: verbs.Opcode(rest[16])}
		data := rest[recentHeader:][:le.Uint16(rest[17:])]
		rest = rest[recentHeader+len(data):]
		if r.Op == verbs.OpSend || r.Op == verbs.OpWrite {
			r.Local[0].Data = bytes.Clone(data)
		} else {
			r.Operand, r.Compare = le.Uint64(data), le.Uint64(data[8:])
		}
		if wanted(r.ID) {
			requests = append(requests, r)
		}
	}
	return requests
}
