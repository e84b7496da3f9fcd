package adapter

import (
	"encoding/binary"

	"github.com/ucxgo/ucxgo/internal/cpu/memcopy"
	"github.com/ucxgo/ucxgo/internal/cpu/word"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// WorkQueue writes the requests of an RC QP one by one, and posts them together. Unlike
// [verbs.QP.PostSend], it needs no [verbs.SendRequest] for the common ones, so a QP that
// implements it builds each entry straight in its ring.
//
// The caller keeps within the QP's limits, and an error shows in Post. A fault while inline
// data is read leaves the queue as it was. The completions are for a [Reader].
type WorkQueue interface {
	// AddSend adds a solicited send of the byte first, header and payload, as inline data.
	AddSend(id uint64, first byte, header, payload []byte)
	// AddWrite adds a write of inline data, which is not empty.
	AddWrite(id, address uint64, key uint32, data []byte)
	// AddTransfer adds a request whose one local buffer is data, which is not empty and lies in region.
	AddTransfer(id uint64, kind Transfer, address uint64, key uint32, region *verbs.Segment, data []byte)
	// Add adds any request that has no inline data.
	Add(r *verbs.SendRequest)
	// Post hands the device all that was added, which is not nothing. With signal, it asks for
	// a completion of the last.
	Post(signal bool) error
	// Discard forgets all that was added.
	Discard()
	// ReadBack returns the inline requests and the atomics whose ids are wanted, with copies
	// of their data. It has at least those that have not completed.
	ReadBack(wanted func(id uint64) bool) []verbs.SendRequest
}

// Transfer is a kind of request for [WorkQueue.AddTransfer].
type Transfer uint8

// The kinds.
const (
	Write Transfer = iota
	Read
	SignaledRead
	// Send is solicited, and has no remote address.
	Send
)

// AddressIn returns the iova of data, which lies in region.
func AddressIn(region *verbs.Segment, data []byte) uint64 {
	return region.Address + uint64(word.Address(data)-word.Address(region.Data))
}

// Batch makes a [WorkQueue] of any QP. The QPs that share one take turns: each posts or
// discards its requests before another adds any.
type Batch struct{ requests []verbs.SendRequest }

// NewBatch returns a batch for size requests.
func NewBatch(size int) *Batch { return &Batch{make([]verbs.SendRequest, 0, size)} }

// WorkQueue returns qp itself if that is one.
func (b *Batch) WorkQueue(qp verbs.QP) WorkQueue {
	if direct, ok := qp.(WorkQueue); ok {
		return direct
	}
	return &batchQueue{Batch: b, qp: qp, recent: recentRequests{depth: qp.Limits().Sends}}
}

type batchQueue struct {
	*Batch
	qp     verbs.QP
	recent recentRequests
}

func (b *Batch) next(id uint64, op verbs.Opcode) *verbs.SendRequest {
	b.requests = b.requests[:len(b.requests)+1]
	r := &b.requests[len(b.requests)-1]
	r.ID, r.Op = id, op
	return r
}

func (q *batchQueue) AddSend(id uint64, first byte, header, payload []byte) {
	length := 1 + len(header) + len(payload)
	if q.recent.full(length) {
		q.recent.makeRoom(length)
	}
	kept := q.recent.next(length)
	data := kept.data()
	data[0] = first
	memcopy.Copy(data[1:][:len(header)], header)
	memcopy.Copy(data[1+len(header):], payload)
	q.recent.commit(kept, id, verbs.OpSend, 0)
	r := q.next(id, verbs.OpSend)
	r.Flags, r.Local[0].Data = verbs.Inline|verbs.Solicited, data
}

func (q *batchQueue) AddWrite(id, address uint64, key uint32, data []byte) {
	if q.recent.full(len(data)) {
		q.recent.makeRoom(len(data))
	}
	kept := q.recent.next(len(data))
	inline := kept.data()
	memcopy.Copy(inline, data)
	q.recent.commit(kept, id, verbs.OpWrite, address)
	r := q.next(id, verbs.OpWrite)
	r.Flags, r.Local[0].Data, r.RemoteAddress, r.RemoteKey = verbs.Inline, inline, address, key
}

var transfers = [...]struct {
	op    verbs.Opcode
	flags verbs.SendFlags
}{
	Write: {verbs.OpWrite, 0}, Read: {verbs.OpRead, 0}, SignaledRead: {verbs.OpRead, verbs.Signaled}, Send: {verbs.OpSend, verbs.Solicited},
}

func (q *batchQueue) AddTransfer(id uint64, kind Transfer, address uint64, key uint32, region *verbs.Segment, data []byte) {
	r := q.next(id, transfers[kind].op)
	r.Flags, r.RemoteAddress, r.RemoteKey = transfers[kind].flags, address, key
	local := &r.Local[0]
	local.Data, local.Address, local.Key = data, AddressIn(region, data), region.Key
}

func (q *batchQueue) Add(r *verbs.SendRequest) {
	*q.next(r.ID, r.Op) = *r
	if r.Op != verbs.OpFetchAdd && r.Op != verbs.OpCompareSwap {
		return
	}
	if q.recent.full(recentOperands) {
		q.recent.makeRoom(recentOperands)
	}
	kept := q.recent.next(recentOperands)
	binary.LittleEndian.PutUint64(kept.data(), r.Operand)
	binary.LittleEndian.PutUint64(kept.data()[8:], r.Compare)
	q.recent.commit(kept, r.ID, r.Op, r.RemoteAddress)
}

func (q *batchQueue) ReadBack(wanted func(id uint64) bool) []verbs.SendRequest {
	return q.recent.list(wanted)
}

func (q *batchQueue) Post(signal bool) error {
	if signal {
		q.requests[len(q.requests)-1].Flags |= verbs.Signaled
	}
	_, err := q.qp.PostSend(q.requests)
	q.Discard()
	return err
}

func (q *batchQueue) Discard() {
	clear(q.requests)
	q.requests = q.requests[:0]
}
