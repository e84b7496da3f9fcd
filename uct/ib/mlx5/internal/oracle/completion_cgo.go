//go:build mlx5oracle

package oracle

/*
#include <string.h>
#include <infiniband/mlx5dv.h>

struct completion {
	uint8_t opcode, request, scatter, syndrome, vendor, grh;
	uint16_t counter, lid;
	uint32_t qp, user_index, length, source;
};

// Writes the fields by rdma-core's own structs, and leaves the rest as it is.
static void write_completion(void *at, struct completion c, int owner) {
	struct mlx5_cqe64 *good = at;
	struct mlx5_err_cqe *bad = at;
	if (c.opcode == MLX5_CQE_REQ_ERR || c.opcode == MLX5_CQE_RESP_ERR) {
		bad->syndrome = c.syndrome;
		bad->vendor_err_synd = c.vendor;
	} else {
		good->byte_cnt = htobe32(c.length);
		good->slid = htobe16(c.lid);
		good->flags_rqpn = htobe32((be32toh(good->flags_rqpn) & 0xcf000000) | c.grh << 28 | c.source);
	}
	good->srqn_uidx = htobe32(c.user_index);
	good->sop_drop_qpn = htobe32(c.request << 24 | c.qp);
	good->wqe_counter = htobe16(c.counter);
	good->op_own = c.opcode << 4 | c.scatter | owner;
}
*/
import "C"

import (
	"unsafe"

	"github.com/ucxgo/ucxgo/internal/uctext/mlx5dv"
)

const (
	sent          = C.MLX5_CQE_REQ
	received      = C.MLX5_CQE_RESP_SEND
	sendFailed    = C.MLX5_CQE_REQ_ERR
	receiveFailed = C.MLX5_CQE_RESP_ERR
)

// completion is what an adapter would report.
type completion struct {
	opcode, request, syndrome, vendor, grh uint8
	counter, lid                           uint16
	qp, userIndex, length, source          uint32
	// inline is the payload, if the entry carries it.
	inline []byte
}

// write makes c a CQ's nth entry, over noise.
func (c *completion) write(ring mlx5dv.Ring, n int, noise []byte) {
	entry := ring.Memory[n%ring.Count*ring.Stride:][:ring.Stride]
	copy(entry, noise)
	last := entry[len(entry)-64:]
	raw := C.struct_completion{
		opcode: C.uint8_t(c.opcode), request: C.uint8_t(c.request), syndrome: C.uint8_t(c.syndrome), vendor: C.uint8_t(c.vendor),
		grh: C.uint8_t(c.grh), counter: C.uint16_t(c.counter), lid: C.uint16_t(c.lid),
		qp: C.uint32_t(c.qp), user_index: C.uint32_t(c.userIndex), length: C.uint32_t(c.length), source: C.uint32_t(c.source),
	}
	payload := last
	if len(c.inline) > 32 {
		raw.scatter, payload = C.MLX5_INLINE_SCATTER_64, entry
	} else if c.inline != nil {
		raw.scatter = C.MLX5_INLINE_SCATTER_32
	}
	C.write_completion(unsafe.Pointer(&last[0]), raw, C.int(n/ring.Count&1))
	copy(payload, c.inline)
}

// addressOf is for memory outside Go's heap.
func addressOf(b []byte) uint64 { return uint64(uintptr(unsafe.Pointer(unsafe.SliceData(b)))) }
