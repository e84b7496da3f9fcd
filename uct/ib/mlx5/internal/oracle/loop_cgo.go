//go:build mlx5oracle

package oracle

/*
#cgo CFLAGS: -O2
#cgo nocallback post
#cgo nocallback poll_one
#include <infiniband/verbs.h>

// The shapes of a request that the benchmark needs.
struct shape {
	int opcode, flags;
	uint64_t address;
	uint32_t length;
};

static inline int post(uint64_t qp, struct shape s) {
	struct ibv_sge segment = {.addr = s.address, .length = s.length, .lkey = 1};
	struct ibv_send_wr request, *refused;
	request.wr_id = 1, request.next = NULL, request.sg_list = &segment, request.num_sge = 1;
	request.opcode = s.opcode, request.send_flags = s.flags;
	request.wr.rdma.remote_addr = 0x1000, request.wr.rdma.rkey = 2;
	return ibv_post_send((struct ibv_qp *)qp, &request, &refused) == 0;
}

static inline int poll_one(uint64_t cq) {
	struct ibv_wc done;
	return ibv_poll_cq((struct ibv_cq *)cq, 1, &done) == 1 && done.status == IBV_WC_SUCCESS;
}

static int loop(uint64_t qp, uint64_t cq, struct shape s, int n) {
	while (n > 0 && post(qp, s) && poll_one(cq))
		n--;
	return n == 0;
}
*/
import "C"

import "github.com/ucxgo/ucxgo/uct/ib/verbs"

// loops post r and poll its completion n times on the newest QP and CQ: all in
// C, or from Go with the two barest cgo calls. They report whether all went well.
func loops(r *verbs.SendRequest) (inC, byCgo func(n int) bool) {
	qp, cq := softnic().qp, softnic().cq
	s := C.struct_shape{opcode: C.int(r.Op), flags: C.int(r.Flags), address: C.uint64_t(r.Local[0].Address), length: C.uint32_t(len(r.Local[0].Data))}
	inC = func(n int) bool { return C.loop(qp, cq, s, C.int(n)) != 0 }
	byCgo = func(n int) bool {
		for n > 0 && C.post(qp, s) != 0 && C.poll_one(cq) != 0 {
			n--
		}
		return n == 0
	}
	return inC, byCgo
}
