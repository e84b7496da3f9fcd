package native

// #include "library.h"
import "C"

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"sync/atomic"
	"syscall"

	"github.com/ucxgo/ucxgo/internal/seal"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// size converts a count, so that one out of range stays so for the device.
func size(n int) C.uint32_t { return C.uint32_t(min(uint(n), math.MaxInt32)) }

type cq struct {
	seal.Mark
	device  *device
	handle  *C.struct_ux_cq
	notify  func()
	scratch scratch
	domain  threadDomain
}

func (d *device) CreateCQ(entries int, notify func()) (verbs.CQ, error) {
	return d.createCQ("ibv_create_cq", notify, func(vector C.int) (*C.struct_ux_cq, error) {
		handle, errno := C.call_ibv_create_cq(d.calls, d.context, C.int(size(entries)), nil, d.channel, vector)
		return handle, errno
	})
}

// cqsMade counts over all devices and contexts.
var cqsMade atomic.Uint32

// nextVector spreads the interrupts of CQs over the device's vectors, and so over CPUs.
// The processes of a node start at different ones.
func (d *device) nextVector() C.int {
	return C.int((uint32(os.Getpid()) + cqsMade.Add(1)) % uint32(max(d.context.num_comp_vectors, 1)))
}

func (d *device) createCQ(name string, notify func(), call func(vector C.int) (*C.struct_ux_cq, error)) (verbs.CQ, error) {
	q := &cq{device: d, notify: notify}
	if notify == nil {
		q.notify = func() {}
	}
	if _, err := createOn(d, name, func() (*C.struct_ux_cq, error) {
		handle, errno := call(d.nextVector())
		if q.handle = handle; handle != nil {
			d.cqs.Store(handle, q)
		} else if d.mlx5 != nil && errors.Is(errno, syscall.EINVAL) {
			errno = cmp.Or(d.lacksRegisters(), errno)
		}
		return handle, errno
	}); err != nil {
		return nil, err
	}
	return q, nil
}

func (q *cq) Close() error {
	handle := q.handle
	err := destroy("ibv_destroy_cq", &q.handle, func() C.int { return C.call_ibv_destroy_cq(q.device.calls, handle) })
	if err == nil {
		q.device.cqs.CompareAndDelete(handle, q) // a new CQ may have the address by now
		q.scratch.free()
		err = q.domain.close(q.device)
	}
	return err
}

type srq struct {
	seal.Mark
	device  *device
	handle  *C.struct_ux_srq
	scratch scratch
}

// LockedMemoryLimit decides how long receive queues are.
func (*device) LockedMemoryLimit() uint64 { return lockedMemoryLimit() }

func (d *device) CreateSRQ(entries int) (verbs.SRQ, error) {
	handle, err := createOn(d, "ibv_create_srq", func() (*C.struct_ux_srq, error) {
		init := C.struct_ux_srq_init_attr{attr: C.struct_ux_srq_attr{max_wr: size(entries), max_sge: 1}}
		handle, errno := C.call_ibv_create_srq(d.calls, d.pd, &init)
		return handle, errno
	})
	if err != nil {
		return nil, err
	}
	return &srq{device: d, handle: handle}, nil
}

func (q *srq) Close() error {
	q.scratch.free()
	return destroy("ibv_destroy_srq", &q.handle, func() C.int { return C.call_ibv_destroy_srq(q.device.calls, q.handle) })
}

type qp struct {
	seal.Mark
	device           *device
	handle           *C.struct_ux_qp
	number           uint32
	limits           verbs.QPLimits
	datagram, shared bool
	direct           bool // made for its rings to be handed over
	ownRegister      bool // libmlx5 rings no QP of its own on its doorbell
	sends, receives  scratch
}

func (d *device) CreateQP(attr verbs.QPInit) (verbs.QP, error) { return d.createQP(attr, false) }

func (d *device) createQP(attr verbs.QPInit, direct bool) (verbs.QP, error) {
	send, _ := attr.SendCQ.(*cq)
	recv, _ := attr.RecvCQ.(*cq)
	if send == nil || recv == nil || send.device != d || recv.device != d || send.handle == nil || recv.handle == nil {
		return nil, failed("ibv_create_qp", errForeign)
	}
	if attr.Type != verbs.RC && attr.Type != verbs.UD {
		return nil, fmt.Errorf("ibv_create_qp: type %d: %w", attr.Type, syscall.EINVAL)
	}
	init := C.struct_ux_qp_init_attr{
		send_cq: send.handle, recv_cq: recv.handle, qp_type: C.int(attr.Type),
		cap: C.struct_ux_qp_cap{
			max_send_wr: size(attr.Sends), max_send_sge: sendSegments, max_inline_data: size(attr.Inline),
			max_recv_wr: size(attr.Receives), max_recv_sge: 1,
		},
	}
	if attr.SRQ != nil {
		shared, _ := attr.SRQ.(*srq)
		if shared == nil || shared.device != d || shared.handle == nil {
			return nil, failed("ibv_create_qp", errForeign)
		}
		init.srq, init.cap.max_recv_wr, init.cap.max_recv_sge = shared.handle, 0, 0
	}
	handle, err := createOn(d, "ibv_create_qp", func() (*C.struct_ux_qp, error) {
		if d.mlx5 != nil {
			return d.createMLX5QP(&init, send, direct, attr.InlineResponse)
		}
		handle, errno := C.call_ibv_create_qp(d.calls, d.pd, &init) //nolint:gocritic // objects to code that cgo generates
		return handle, errno
	})
	if err != nil {
		return nil, err
	}
	return &qp{
		device: d, handle: handle, number: uint32(handle.qp_num), datagram: attr.Type == verbs.UD, shared: attr.SRQ != nil, direct: direct,
		ownRegister: direct && send.domain.exists(),
		limits:      verbs.QPLimits{Sends: int(init.cap.max_send_wr), Receives: int(init.cap.max_recv_wr), Inline: int(init.cap.max_inline_data)},
	}, nil
}

func (q *qp) Number() uint32         { return q.number }
func (q *qp) Limits() verbs.QPLimits { return q.limits }

func (q *qp) Modify(attr *verbs.QPAttr, mask verbs.QPMask) error {
	switch {
	case q.handle == nil:
		return failed("ibv_modify_qp", errClosed)
	case mask&verbs.AttrPath != 0 && !fits(&attr.Path), uint(attr.Port) > math.MaxUint8, uint(attr.PKeyIndex) > math.MaxUint16:
		return failed("ibv_modify_qp", errPort)
	}
	raw := C.struct_ux_qp_attr{
		qp_state: C.int(attr.State), qp_access_flags: C.uint32_t(attr.Access),
		pkey_index: C.uint16_t(attr.PKeyIndex), port_num: C.uint8_t(attr.Port), qkey: C.uint32_t(attr.QKey),
		ah_attr: pathOf(&attr.Path), path_mtu: C.int(attr.PathMTU), dest_qp_num: C.uint32_t(attr.DestQP),
		rq_psn: C.uint32_t(attr.RecvPSN), sq_psn: C.uint32_t(attr.SendPSN),
		max_dest_rd_atomic: C.uint8_t(min(attr.ReadsIn, math.MaxUint8)), max_rd_atomic: C.uint8_t(min(attr.ReadsOut, math.MaxUint8)),
		timeout: C.uint8_t(attr.Timeout), retry_cnt: C.uint8_t(attr.Retries),
		rnr_retry: C.uint8_t(attr.RNRRetries), min_rnr_timer: C.uint8_t(attr.RNRTimer),
	}
	return run("ibv_modify_qp", func() (C.int, error) {
		result, errno := C.call_ibv_modify_qp(q.device.calls, q.handle, &raw, C.int(mask))
		return result, errno
	})
}

func (q *qp) Close() error {
	q.sends.free()
	q.receives.free()
	return destroy("ibv_destroy_qp", &q.handle, func() C.int { return C.call_ibv_destroy_qp(q.device.calls, q.handle) })
}

// fits reports whether pathOf loses nothing. A GID table may be longer than the
// byte that indexes it.
func fits(a *verbs.AHAttr) bool {
	return uint(a.Port) <= math.MaxUint8 && (!a.Global || uint(a.GIDIndex) <= math.MaxUint8)
}

func pathOf(a *verbs.AHAttr) C.struct_ux_ah_attr {
	raw := C.struct_ux_ah_attr{dlid: C.uint16_t(a.LID), sl: C.uint8_t(a.SL), port_num: C.uint8_t(a.Port)}
	if a.Global {
		raw.is_global = 1
		raw.grh = C.struct_ux_global_route{
			dgid: C.union_ux_gid(a.GID), sgid_index: C.uint8_t(a.GIDIndex), flow_label: C.uint32_t(a.FlowLabel),
			hop_limit: C.uint8_t(a.HopLimit), traffic_class: C.uint8_t(a.TrafficClass),
		}
	}
	return raw
}

type ah struct {
	seal.Mark
	device *device
	handle *C.struct_ux_ah
}

func (d *device) CreateAH(attr verbs.AHAttr) (verbs.AH, error) {
	if !fits(&attr) {
		return nil, failed("ibv_create_ah", errPort)
	}
	raw := pathOf(&attr)
	handle, err := createOn(d, "ibv_create_ah", func() (*C.struct_ux_ah, error) {
		handle, errno := C.call_ibv_create_ah(d.calls, d.pd, &raw)
		return handle, errno
	})
	if err != nil {
		return nil, err
	}
	return &ah{device: d, handle: handle}, nil
}

func (a *ah) Close() error {
	return destroy("ibv_destroy_ah", &a.handle, func() C.int { return C.call_ibv_destroy_ah(a.device.calls, a.handle) })
}
