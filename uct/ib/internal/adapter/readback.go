package adapter

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/ucxgo/ucxgo/internal/cpu/memcopy"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// recentRequests keeps the last depth requests or more, for a QP whose ring we cannot read.
// A record has the id, the address, the opcode, the length in 2 bytes, and the data.
type recentRequests struct {
	older, newer []byte
	count, depth int // count is that of newer
}

const recentHeader = 19

func (q *recentRequests) add(id uint64, op verbs.Opcode, address uint64, data []byte) {
	if q.count == q.depth {
		q.older, q.newer, q.count = q.newer, q.older[:0], 0
	}
	q.count++
	start, size := len(q.newer), recentHeader+len(data)
	q.newer = slices.Grow(q.newer, size)[:start+size]
	record := q.newer[start:]
	binary.LittleEndian.PutUint64(record, id)
	binary.LittleEndian.PutUint64(record[8:], address)
	record[16] = byte(op)
	binary.LittleEndian.PutUint16(record[17:], uint16(len(data)))
	memcopy.Copy(record[recentHeader:], data)
}

func (q *recentRequests) addAtomic(r *verbs.SendRequest) {
	var operands [16]byte
	binary.LittleEndian.PutUint64(operands[:], r.Operand)
	binary.LittleEndian.PutUint64(operands[8:], r.Compare)
	q.add(r.ID, r.Op, r.RemoteAddress, operands[:])
}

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
