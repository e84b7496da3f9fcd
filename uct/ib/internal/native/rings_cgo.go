package native

/*
#include "library.h"

// mlx5dv_init_obj looks only at the pair that type names.
static int describe(struct library *l, uint64_t type, void *in, void *out) {
	struct ux_mlx5dv_obj o = {.qp_in = in, .qp_out = out, .cq_in = in, .cq_out = out, .srq_in = in, .srq_out = out, .ah_in = in, .ah_out = out};
	return l->mlx5dv_init_obj(&o, type);
}
*/
import "C"

import (
	"unsafe"

	"github.com/ucxgo/ucxgo/internal/uctext/mlx5dv"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

const (
	addressVectorSize = 48
	recordSize        = 8
	uarSize           = 4096
)

// describe has libmlx5 fill out, given one of d's objects.
func describe[In, Out any](d *device, kind C.uint64_t, handle *In, out *Out) error {
	if d.mlx5 == nil {
		return d.notMLX5
	}
	return d.ask("mlx5dv_init_obj", 0, 0, func() (C.int, error) {
		return C.describe(d.mlx5, kind, unsafe.Pointer(handle), unsafe.Pointer(out)), nil
	})
}

func memory(base unsafe.Pointer, size C.uint32_t) []byte { return unsafe.Slice((*byte)(base), size) }

func ring(base unsafe.Pointer, count, stride C.uint32_t) mlx5dv.Ring {
	if count == 0 {
		return mlx5dv.Ring{}
	}
	return mlx5dv.Ring{Memory: memory(base, count*stride), Count: int(count), Stride: int(stride)}
}

func (d *device) CQRing(of verbs.CQ) (mlx5dv.CQRing, error) {
	q, _ := of.(*cq)
	if q == nil || q.device != d || q.handle == nil {
		return mlx5dv.CQRing{}, errForeign
	}
	var out C.struct_ux_mlx5dv_cq
	if err := describe(d, C.UX_MLX5DV_OBJ_CQ, q.handle, &out); err != nil {
		return mlx5dv.CQRing{}, err
	}
	return mlx5dv.CQRing{
		Ring: ring(out.buf, out.cqe_cnt, out.cqe_size), Number: uint32(out.cqn),
		Record: memory(out.dbrec, recordSize), UAR: mlx5dv.Register{Memory: memory(out.cq_uar, uarSize)},
	}, nil
}

func (d *device) QPRings(of verbs.QP) (mlx5dv.QPRings, error) {
	q, _ := of.(*qp)
	if q == nil || q.device != d || q.handle == nil || !q.direct {
		return mlx5dv.QPRings{}, errForeign
	}
	var out C.struct_ux_mlx5dv_qp
	if err := describe(d, C.UX_MLX5DV_OBJ_QP, q.handle, &out); err != nil {
		return mlx5dv.QPRings{}, err
	}
	if !q.ownRegister && out.bf_size > 0 {
		return mlx5dv.QPRings{}, unsupported("libmlx5 has no thread domains, and shares a BlueFlame register between QPs")
	}
	return mlx5dv.QPRings{
		Send: ring(out.sq_buf, out.sq_count, out.sq_stride), Receive: ring(out.rq_buf, out.rq_count, out.rq_stride),
		Record:   memory(out.dbrec, recordSize),
		Doorbell: mlx5dv.Register{Memory: memory(out.bf_reg, max(2*out.bf_size, 8))}, BlueFlame: int(out.bf_size),
	}, nil
}

// SRQRing leaves out the entries beyond the free list, which libmlx5 keeps for
// page faults. It must come before any receive is posted.
func (d *device) SRQRing(of verbs.SRQ) (mlx5dv.SRQRing, error) {
	q, _ := of.(*srq)
	if q == nil || q.device != d || q.handle == nil {
		return mlx5dv.SRQRing{}, errForeign
	}
	var out C.struct_ux_mlx5dv_srq
	if err := describe(d, C.UX_MLX5DV_OBJ_SRQ, q.handle, &out); err != nil {
		return mlx5dv.SRQRing{}, err
	}
	if out.head != 0 || out.tail&(out.tail+1) != 0 {
		return mlx5dv.SRQRing{}, unsupported("libmlx5 lays out an SRQ in an unknown way: its free list runs from %d to %d", out.head, out.tail)
	}
	return mlx5dv.SRQRing{Ring: ring(out.buf, out.tail+1, out.stride), Record: memory(out.dbrec, recordSize/2), Tail: int(out.tail)}, nil
}

func (d *device) AddressVector(of verbs.AH) (vector [addressVectorSize]byte, err error) {
	a, _ := of.(*ah)
	if a == nil || a.device != d || a.handle == nil {
		return vector, errForeign
	}
	var out C.struct_ux_mlx5dv_ah
	if err = describe(d, C.UX_MLX5DV_OBJ_AH, a.handle, &out); err == nil {
		copy(vector[:], memory(out.av, addressVectorSize))
	}
	return vector, err
}
