package native

/*
#cgo nocallback post
#cgo nocallback poll_cq
#cgo nocallback arm_cq
#include <errno.h>
#include <stdlib.h>
#include "abi.h"

struct posted {
	uintptr_t refused; // the first request that was not taken
	int error;
};

// The three posting functions differ only in what their pointers point to.
static struct posted post(uintptr_t function, uintptr_t queue, uintptr_t first) {
	void *refused = NULL;
	int result = ((int (*)(void *, void *, void **))function)((void *)queue, (void *)first, &refused);
	return (struct posted){(uintptr_t)refused, result == -1 ? errno : abs(result)};
}

static int poll_cq(uintptr_t queue, int count, uintptr_t into) {
	struct ux_cq *cq = (struct ux_cq *)queue;
	return ((int (*)(struct ux_cq *, int, void *))cq->context->ops.poll_cq)(cq, count, (void *)into);
}

static int arm_cq(uintptr_t queue) {
	struct ux_cq *cq = (struct ux_cq *)queue;
	return ((int (*)(struct ux_cq *, int))cq->context->ops.req_notify_cq)(cq, 0);
}
*/
import "C"

import (
	"fmt"
	"math"
	"math/bits"
	"syscall"
	"unsafe"

	"github.com/ucxgo/ucxgo/internal/cpu/memcopy"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

const sendSegments = 2

var (
	errInline  = fmt.Errorf("too much inline data, or an operation that takes none: %w", syscall.EINVAL)
	errSegment = fmt.Errorf("a segment of 4 GiB or more: %w", syscall.EINVAL)
	errShared  = fmt.Errorf("the QP receives through an SRQ: %w", syscall.EINVAL)
)

// scratch is C memory in which a queue builds its batches. It grows to the
// largest of them. The library sees no Go pointer: inline data is copied here,
// since it may lie on a stack that moves, and all else goes by iova.
type scratch struct {
	base unsafe.Pointer
	size int
}

// carve returns room for n values, and for extra bytes. Neither is cleared.
func carve[T any](s *scratch, n, extra int) ([]T, []byte) {
	var value T
	head := n * int(unsafe.Sizeof(value))
	if head+extra > s.size {
		s.free()
		s.size = 1 << bits.Len(uint(head+extra))
		s.base = C.malloc(C.size_t(s.size)) // cgo's never returns nil
	}
	return unsafe.Slice((*T)(s.base), n), unsafe.Slice((*byte)(s.base), head+extra)[head:]
}

func (s *scratch) free() {
	C.free(s.base)
	*s = scratch{}
}

// address is for C memory only.
func address[T any](p *T) C.uintptr_t { return C.uintptr_t(uintptr(unsafe.Pointer(p))) }

// submit posts a linked batch in one call.
func submit[T any](function, queue C.uintptr_t, batch []T) (int, error) {
	first := address(&batch[0])
	p := C.post(function, queue, first)
	switch {
	case p.error == 0:
		return len(batch), nil
	case p.refused == 0: // all were queued, and then the doorbell failed
		return len(batch), syscall.Errno(p.error)
	default:
		return int(uintptr(p.refused-first) / unsafe.Sizeof(batch[0])), syscall.Errno(p.error)
	}
}

func segmentOf(s *verbs.Segment) C.struct_ux_sge {
	return C.struct_ux_sge{addr: C.uint64_t(s.Address), length: C.uint32_t(len(s.Data)), lkey: C.uint32_t(s.Key)}
}

type sendSlot struct {
	wr       C.struct_ux_send_wr
	segments [sendSegments]C.struct_ux_sge
}

// screen returns how many of the requests the library can be given, their inline
// bytes, and what is wrong with the next.
func (q *qp) screen(requests []verbs.SendRequest) (n, inline int, err error) {
	for i := range requests {
		r := &requests[i]
		length := len(r.Local[0].Data) + len(r.Local[1].Data)
		if length > math.MaxUint32 {
			return i, inline, errSegment
		}
		if q.datagram {
			if to, _ := r.AH.(*ah); to == nil || to.handle == nil || to.device != q.device {
				return i, inline, errForeign
			}
			if r.Op != verbs.OpSend {
				return i, inline, syscall.EINVAL
			}
		}
		if r.Flags&verbs.Inline != 0 {
			if length > q.limits.Inline || r.Op != verbs.OpSend && r.Op != verbs.OpWrite {
				return i, inline, errInline
			}
			inline += length
		}
	}
	return len(requests), inline, nil
}

func (q *qp) PostSend(requests []verbs.SendRequest) (int, error) {
	if q.handle == nil {
		return 0, errClosed
	}
	n, inline, refusal := q.screen(requests)
	if n == 0 {
		return 0, refusal
	}
	slots, room := carve[sendSlot](&q.sends, n, inline)
	for i := range slots {
		slot, r := &slots[i], &requests[i]
		slot.wr = C.struct_ux_send_wr{
			wr_id: C.uint64_t(r.ID), opcode: C.int(r.Op), send_flags: C.uint32_t(r.Flags), sg_list: address(&slot.segments[0]),
		}
		if i > 0 {
			slots[i-1].wr.next = address(slot)
		}
		if r.Flags&verbs.Inline != 0 {
			room = slot.gatherInline(r, room)
		} else {
			slot.addSegment(&r.Local[0])
			slot.addSegment(&r.Local[1])
		}
		slot.aim(r, q.datagram)
	}
	if taken, err := submit(q.handle.context.ops.post_send, address(q.handle), slots); err != nil {
		return taken, err
	}
	return n, refusal
}

// gatherInline copies the local side to room, and returns what it left of that.
func (s *sendSlot) gatherInline(r *verbs.SendRequest, room []byte) []byte {
	n := len(r.Local[0].Data)
	memcopy.Copy(room[:n], r.Local[0].Data)
	if second := r.Local[1].Data; len(second) > 0 {
		n += copy(room[n:], second)
	}
	if n > 0 {
		s.segments[0], s.wr.num_sge = C.struct_ux_sge{addr: address(&room[0]), length: C.uint32_t(n)}, 1
	}
	return room[n:]
}

func (s *sendSlot) addSegment(local *verbs.Segment) {
	if len(local.Data) > 0 {
		s.segments[s.wr.num_sge] = segmentOf(local)
		s.wr.num_sge++
	}
}

// aim fills in the remote side.
func (s *sendSlot) aim(r *verbs.SendRequest, datagram bool) {
	wr := &s.wr
	switch {
	case datagram:
		wr.target, wr.low, wr.high = address(r.AH.(*ah).handle), C.uint32_t(r.DestQP), C.uint32_t(r.QKey)
	case r.Op == verbs.OpFetchAdd || r.Op == verbs.OpCompareSwap:
		first := r.Operand
		if r.Op == verbs.OpCompareSwap {
			first, wr.swap = r.Compare, C.uint64_t(r.Operand)
		}
		wr.target, wr.rkey = C.uint64_t(r.RemoteAddress), C.uint32_t(r.RemoteKey)
		wr.low, wr.high = C.uint32_t(first), C.uint32_t(first>>32) // amd64 and arm64 are little-endian
	default:
		wr.target, wr.low = C.uint64_t(r.RemoteAddress), C.uint32_t(r.RemoteKey)
	}
}

type recvSlot struct {
	wr      C.struct_ux_recv_wr
	segment C.struct_ux_sge
}

func postRecv(function, queue C.uintptr_t, s *scratch, requests []verbs.RecvRequest) (int, error) {
	if len(requests) == 0 {
		return 0, nil
	}
	slots, _ := carve[recvSlot](s, len(requests), 0)
	for i := range slots {
		slot, r := &slots[i], &requests[i]
		slot.segment = segmentOf(&r.Local)
		slot.wr = C.struct_ux_recv_wr{wr_id: C.uint64_t(r.ID), sg_list: address(&slot.segment), num_sge: C.int(min(1, len(r.Local.Data)))}
		if i > 0 {
			slots[i-1].wr.next = address(slot)
		}
	}
	return submit(function, queue, slots)
}

func (q *qp) PostRecv(requests []verbs.RecvRequest) (int, error) {
	switch {
	case q.handle == nil:
		return 0, errClosed
	case q.shared:
		return 0, errShared
	}
	return postRecv(q.handle.context.ops.post_recv, address(q.handle), &q.receives, requests)
}

func (q *srq) PostRecv(requests []verbs.RecvRequest) (int, error) {
	if q.handle == nil {
		return 0, errClosed
	}
	return postRecv(q.handle.context.ops.post_srq_recv, address(q.handle), &q.scratch, requests)
}

func (q *cq) Poll(into []verbs.Completion) (int, error) {
	switch {
	case q.handle == nil:
		return 0, errClosed
	case len(into) == 0:
		return 0, nil
	}
	raw, _ := carve[C.struct_ux_wc](&q.scratch, len(into), 0)
	n := int(C.poll_cq(address(q.handle), C.int(len(raw)), address(&raw[0])))
	if n < 0 {
		return 0, failed("ibv_poll_cq", syscall.EIO) // drivers return codes of their own
	}
	for i := range raw[:n] {
		wc := &raw[i]
		into[i] = verbs.Completion{
			ID: uint64(wc.wr_id), QP: uint32(wc.qp_num), Status: verbs.Status(wc.status), Vendor: uint32(wc.vendor_err),
			Length: uint32(wc.byte_len), SourceQP: uint32(wc.src_qp), SourceLID: uint16(wc.slid), HasGRH: wc.wc_flags&C.UX_WC_GRH != 0,
		}
	}
	return n, nil
}

func (q *cq) Arm() error {
	if q.handle == nil {
		return errClosed
	}
	return failed("ibv_req_notify_cq", errnoOf(C.arm_cq(address(q.handle)), nil))
}
