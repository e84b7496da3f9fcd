package native

/*
#include <errno.h>
#include <stdlib.h>
#include "library.h"

// Every libibverbs that goes with a libmlx5 that we can load has these fields.
static ux_extended *extended(struct ux_context *c) { return (ux_extended *)((char *)c - offsetof(ux_extended, context)); }

static struct ux_td *alloc_td(struct ux_context *c) {
	errno = EOPNOTSUPP;
	return extended(c)->alloc_td ? extended(c)->alloc_td(c, &(struct ux_td_init_attr){0}) : NULL;
}

static int dealloc_td(struct ux_td *td) { return extended(td->context)->dealloc_td(td); }

static struct ux_pd *alloc_parent_domain(struct ux_pd *pd, struct ux_td *td) {
	return extended(pd->context)->alloc_parent_domain(pd->context, &(struct ux_parent_domain_init_attr){.pd = pd, .td = td});
}

// A completion of 128 bytes holds 64 of a message or a reply. libmlx5's own variable still has the last word.
static struct ux_cq *create_wide_cq(struct library *l, struct ux_context *c, uint32_t entries, struct ux_comp_channel *channel, uint32_t vector) {
	struct ux_cq_init_attr_ex attr = {.cqe = entries, .channel = channel, .comp_vector = vector};
	struct ux_mlx5dv_cq_init_attr own = {.comp_mask = getenv("MLX5_CQE_SIZE") ? 0 : UX_MLX5DV_CQ_INIT_ATTR_MASK_CQE_SIZE, .cqe_size = 128};
	return (struct ux_cq *)l->mlx5dv_create_cq(c, &attr, &own);
}

static const char *signature_variable(void) {
	return getenv("MLX5_QP_SIGNATURE") ? "MLX5_QP_SIGNATURE" : getenv("MLX5_SRQ_SIGNATURE") ? "MLX5_SRQ_SIGNATURE" : NULL;
}
*/
import "C"

import (
	"cmp"
	"errors"
	"sync"
	"syscall"

	"github.com/ucxgo/ucxgo/internal/cause"
	"github.com/ucxgo/ucxgo/internal/uctext/mlx5dv"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/ucs/sysfs"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

var _ mlx5dv.Direct = (*device)(nil)

func (l *library) mlx5For(d *C.struct_ux_device) (*C.struct_library, error) {
	calls, err := l.mlx5()
	switch {
	case err == nil && bool(C.call_mlx5dv_is_supported(calls, d)):
		return calls, nil
	case err != nil && driverOf(sysfs.Host(), nameOf(d)) == "mlx5":
		return nil, err
	}
	return nil, unsupported("%s is not an mlx5 device", nameOf(d))
}

// refuseSignatures is asked for each queue, as libmlx5 reads the variables for
// each and has no other switch. It compresses completions only on request.
func refuseSignatures() error {
	if name := C.signature_variable(); name != nil {
		return unsupported("%s makes the adapter expect signed work entries; unset it", C.GoString(name))
	}
	return nil
}

// ringQueues makes queues for Go to drive.
type ringQueues struct {
	verbs.Queues
	device *device
}

func (d *device) OpenRings() (verbs.Queues, error) {
	if d.mlx5 == nil {
		return nil, d.notMLX5
	}
	if err := refuseSignatures(); err != nil {
		return nil, err
	}
	var trial threadDomain
	_, err := createOn(d, "reserve a doorbell register", func() (*C.struct_ux_pd, error) { return trial.open(d) })
	if err = errors.Join(err, trial.close(d)); err != nil {
		return nil, err
	}
	return ringQueues{d, d}, nil
}

func (r ringQueues) CreateCQ(entries int, notify func()) (verbs.CQ, error) {
	d := r.device
	return d.createCQ("mlx5dv_create_cq", notify, func(vector C.int) (*C.struct_ux_cq, error) {
		handle, errno := C.create_wide_cq(d.mlx5, d.context, size(entries), d.channel, C.uint32_t(vector))
		return handle, errno
	})
}

func (r ringQueues) CreateSRQ(entries int) (verbs.SRQ, error) {
	if err := refuseSignatures(); err != nil {
		return nil, err
	}
	return r.device.CreateSRQ(entries)
}

func (r ringQueues) CreateQP(attr verbs.QPInit) (verbs.QP, error) {
	if err := refuseSignatures(); err != nil {
		return nil, err
	}
	return r.device.createQP(attr, true)
}

const atomicOperations = C.UX_QP_EX_WITH_ATOMIC_CMP_AND_SWP | C.UX_QP_EX_WITH_ATOMIC_FETCH_AND_ADD

// createMLX5QP stands in for ibv_create_qp.
func (d *device) createMLX5QP(init *C.struct_ux_qp_init_attr, send *cq, direct bool, inlineResponse int) (*C.struct_ux_qp, error) {
	attr := C.struct_ux_qp_init_attr_ex{
		send_cq: init.send_cq, recv_cq: init.recv_cq, srq: init.srq, cap: init.cap, qp_type: init.qp_type,
		comp_mask: C.UX_QP_INIT_ATTR_PD | C.UX_QP_INIT_ATTR_SEND_OPS_FLAGS, pd: d.pd,
		send_ops_flags: C.UX_QP_EX_WITH_SEND,
	}
	// Unless it is told the operations, libmlx5 sizes every entry for binding a memory window.
	if attr.qp_type == C.int(verbs.RC) {
		attr.send_ops_flags |= C.UX_QP_EX_WITH_RDMA_WRITE | C.UX_QP_EX_WITH_RDMA_READ | atomicOperations
	}
	own := C.struct_ux_mlx5dv_qp_init_attr{comp_mask: C.UX_MLX5DV_QP_INIT_ATTR_MASK_QP_CREATE_FLAGS}
	if direct {
		var err error
		if attr.pd, err = send.domain.open(d); err != nil {
			return nil, err
		}
		if inlineResponse > 0 && attr.qp_type == C.int(verbs.RC) {
			own.create_flags = C.UX_MLX5DV_QP_CREATE_ALLOW_SCATTER_TO_CQE
		}
	} else {
		// ibv_poll_cq would copy data out of a completion to the buffer's iova, as if that were its address.
		own.create_flags = C.UX_MLX5DV_QP_CREATE_DISABLE_SCATTER_TO_CQE
	}
	handle, errno := C.call_mlx5dv_create_qp(d.mlx5, d.context, &attr, &own) //nolint:gocritic // objects to code that cgo generates
	if handle == nil && errors.Is(errno, syscall.EOPNOTSUPP) && attr.send_ops_flags&atomicOperations != 0 {
		attr.send_ops_flags &^= atomicOperations                                // which this device lacks
		handle, errno = C.call_mlx5dv_create_qp(d.mlx5, d.context, &attr, &own) //nolint:gocritic // as above
	}
	if handle == nil && errors.Is(errno, syscall.ENOMEM) && attr.pd == d.pd {
		errno = cmp.Or(d.lacksRegisters(), errno)
	}
	init.cap = attr.cap
	return handle, errno
}

// lacksRegisters returns an error if the device has no doorbell page left. For want of one,
// a CQ fails as it would for a bad size, and a QP without a thread domain as for locked memory.
func (d *device) lacksRegisters() error {
	var trial threadDomain
	_, err := trial.open(d)
	if err = errors.Join(err, trial.close(d)); errors.Is(err, ucs.ErrLimit) {
		return err
	}
	return nil
}

// threadDomain gives the direct QPs of one send CQ a doorbell register of their
// own. Otherwise they would share one with QPs that libmlx5 drives under a lock
// that Go cannot take, and the bytes of two entries could mix.
//
// Without write combining, rdma-core before 60 has no thread domains. None is needed then,
// as there is no BlueFlame and each doorbell is a single store.
type threadDomain struct {
	mu     sync.Mutex
	thread *C.struct_ux_td
	parent *C.struct_ux_pd
}

// open returns what stands for the protection domain in creating such a QP.
func (t *threadDomain) open(d *device) (_ *C.struct_ux_pd, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.thread == nil {
		if t.thread, err = create("ibv_alloc_td", func() (*C.struct_ux_td, error) {
			thread, errno := C.alloc_td(d.context)
			return thread, errno
		}); err != nil {
			return withoutThreadDomain(d, err)
		}
	}
	if t.parent == nil {
		t.parent, err = create("ibv_alloc_parent_domain", func() (*C.struct_ux_pd, error) {
			parent, errno := C.alloc_parent_domain(d.pd, t.thread)
			return parent, errno
		})
	}
	return t.parent, err
}

func withoutThreadDomain(d *device, refusal error) (*C.struct_ux_pd, error) {
	switch {
	case errors.Is(refusal, syscall.EOPNOTSUPP):
		return d.pd, nil
	case errors.Is(refusal, syscall.ENOMEM): // left out of the chain, where it stands for locked memory
		return nil, cause.Errorf(cause.Doorbells, "%w: %s has no doorbell page (UAR) left, and each worker needs some (%s)",
			ucs.ErrLimit, d.name, refusal.Error()).Fix("use fewer workers or processes on it")
	}
	return nil, refusal
}

// exists reports whether the QPs that were made so far have a register of their own.
func (t *threadDomain) exists() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.parent != nil
}

func (t *threadDomain) close(d *device) error {
	if err := destroy("ibv_dealloc_pd", &t.parent, func() C.int { return C.call_ibv_dealloc_pd(d.calls, t.parent) }); err != nil {
		return err
	}
	return destroy("ibv_dealloc_td", &t.thread, func() C.int { return C.dealloc_td(t.thread) })
}
