// What we use of libibverbs' and libmlx5's ABI, so that building needs no RDMA
// headers. ux_x stands for ibv_x, and ux_mlx5dv_x for mlx5dv_x. abi_test.go reads
// this file and checks it against the real headers: all fields but those named
// skip*, the size of each struct not marked "partial", and the signatures.
#ifndef UCXGO_ABI_H
#define UCXGO_ABI_H

#include <stddef.h>
#include <stdint.h>

union ux_gid {
	uint8_t raw[16];
	uint64_t skip_alignment;
};

struct ux_device { // partial
	uintptr_t skip[2];
	int node_type, transport_type;
	char name[64];
};

struct ux_context_ops {
	uintptr_t skip0[11];
	uintptr_t poll_cq, req_notify_cq;
	uintptr_t skip1[7];
	uintptr_t post_srq_recv;
	uintptr_t skip2[4];
	uintptr_t post_send, post_recv;
	uintptr_t skip3[5];
};

struct ux_context { // partial
	struct ux_device *device;
	struct ux_context_ops ops;
	int cmd_fd, async_fd, num_comp_vectors;
};

struct ux_device_attr {
	char fw_ver[64];
	uint8_t node_guid[8];
	uint64_t sys_image_guid, max_mr_size, page_size_cap;
	uint32_t vendor_id, vendor_part_id, hw_ver;
	int max_qp, max_qp_wr, device_cap_flags, max_sge, max_sge_rd, max_cq, max_cqe, max_mr, max_pd, max_qp_rd_atom;
	int skip1[2];
	int max_qp_init_rd_atom, max_ee_init_rd_atom, atomic_cap;
	int skip2[8];
	int max_ah, max_fmr, max_map_per_fmr, max_srq, max_srq_wr, max_srq_sge;
	uint8_t skip3[3];
	uint8_t phys_port_cnt;
};

// The exported ibv_query_port fills no more than this, however the struct grows.
struct ux_port_attr { // partial
	int state, max_mtu, active_mtu, gid_tbl_len;
	uint32_t port_cap_flags, max_msg_sz, bad_pkey_cntr, qkey_viol_cntr;
	uint16_t pkey_tbl_len, lid;
	uint8_t skip[7];
	uint8_t active_width, active_speed, phys_state, link_layer, flags;
	uint16_t port_cap_flags2;
};

struct ux_gid_entry {
	union ux_gid gid;
	uint32_t gid_index, port_num, gid_type, ndev_ifindex;
};

struct ux_async_event {
	uintptr_t element;
	int event_type;
};

struct ux_mr {
	uintptr_t skip[4];
	uint32_t handle, lkey, rkey;
};

struct ux_comp_channel {
	struct ux_context *context;
	int fd, refcnt;
};

struct ux_pd { // partial
	struct ux_context *context;
};

struct ux_ah { // partial
	struct ux_context *context;
};

struct ux_cq { // partial
	struct ux_context *context;
};

struct ux_srq { // partial
	struct ux_context *context;
};

struct ux_qp { // partial
	struct ux_context *context;
	uintptr_t skip[5];
	uint32_t handle, qp_num;
};

struct ux_srq_attr {
	uint32_t max_wr, max_sge, srq_limit;
};

struct ux_srq_init_attr {
	uintptr_t srq_context;
	struct ux_srq_attr attr;
};

struct ux_qp_cap {
	uint32_t max_send_wr, max_recv_wr, max_send_sge, max_recv_sge, max_inline_data;
};

struct ux_qp_init_attr {
	uintptr_t qp_context;
	struct ux_cq *send_cq, *recv_cq;
	struct ux_srq *srq;
	struct ux_qp_cap cap;
	int qp_type, sq_sig_all;
};

struct ux_global_route {
	union ux_gid dgid;
	uint32_t flow_label;
	uint8_t sgid_index, hop_limit, traffic_class;
};

struct ux_ah_attr {
	struct ux_global_route grh;
	uint16_t dlid;
	uint8_t sl, src_path_bits, static_rate, is_global, port_num;
};

struct ux_qp_attr {
	int qp_state, cur_qp_state, path_mtu, path_mig_state;
	uint32_t qkey, rq_psn, sq_psn, dest_qp_num, qp_access_flags;
	struct ux_qp_cap cap;
	struct ux_ah_attr ah_attr, alt_ah_attr;
	uint16_t pkey_index;
	uint8_t skip0[4];
	uint8_t max_rd_atomic, max_dest_rd_atomic, min_rnr_timer, port_num, timeout, retry_cnt, rnr_retry;
	uint8_t skip1[2];
	uint32_t rate_limit;
};

struct ux_sge {
	uint64_t addr;
	uint32_t length, lkey;
};

// The union wr is spelled out as its largest member. The comments say which of
// the real fields lie at each of ours.
struct ux_send_wr {
	uint64_t wr_id;
	uintptr_t next, sg_list;
	int num_sge, opcode;
	uint32_t send_flags, imm_data;
	uint64_t target; // wr.rdma.remote_addr wr.atomic.remote_addr wr.ud.ah
	uint32_t low;    // wr.rdma.rkey wr.ud.remote_qpn wr.atomic.compare_add:8
	uint32_t high;   // wr.ud.remote_qkey
	uint64_t swap;   // wr.atomic.swap
	uint32_t rkey;   // wr.atomic.rkey
	uint64_t skip[7];
};

struct ux_recv_wr {
	uint64_t wr_id;
	uintptr_t next, sg_list;
	int num_sge;
};

struct ux_wc {
	uint64_t wr_id;
	int status, opcode;
	uint32_t vendor_err, byte_len, imm_data, qp_num, src_qp, wc_flags;
	uint16_t pkey_index, slid;
	uint8_t sl, dlid_path_bits;
};

struct ux_td { // partial
	struct ux_context *context;
};

struct ux_td_init_attr {
	uint32_t comp_mask;
};

struct ux_parent_domain_init_attr { // partial
	struct ux_pd *pd;
	struct ux_td *td;
	uint32_t comp_mask;
	uintptr_t skip[3];
};

// The end of struct verbs_context, which grows at its start.
typedef struct {
	struct ux_pd *(*alloc_parent_domain)(struct ux_context *, struct ux_parent_domain_init_attr *);
	int (*dealloc_td)(struct ux_td *);
	struct ux_td *(*alloc_td)(struct ux_context *, struct ux_td_init_attr *);
	uintptr_t skip[22];
	size_t sz;
	struct ux_context context;
} ux_extended;

struct ux_qp_init_attr_ex { // partial
	uintptr_t qp_context;
	struct ux_cq *send_cq, *recv_cq;
	struct ux_srq *srq;
	struct ux_qp_cap cap;
	int qp_type, sq_sig_all;
	uint32_t comp_mask;
	struct ux_pd *pd;
	uint64_t skip0[7];
	uint64_t send_ops_flags;
};

struct ux_cq_ex;

struct ux_cq_init_attr_ex { // partial
	uint32_t cqe;
	uintptr_t cq_context;
	struct ux_comp_channel *channel;
	uint32_t comp_vector;
	uint64_t wc_flags;
	uint32_t comp_mask, flags;
	uintptr_t skip;
};

struct ux_mlx5dv_cq_init_attr { // partial
	uint64_t comp_mask;
	uint32_t skip[2];
	uint16_t cqe_size;
};

struct ux_mlx5dv_qp_init_attr { // partial
	uint64_t comp_mask;
	uint32_t create_flags;
	uint64_t skip[3];
};

// libmlx5 fills what follows a comp_mask only if that asks for it.
struct ux_mlx5dv_qp { // partial
	void *dbrec;
	void *sq_buf;       // sq.buf
	uint32_t sq_count;  // sq.wqe_cnt
	uint32_t sq_stride; // sq.stride
	void *rq_buf;       // rq.buf
	uint32_t rq_count;  // rq.wqe_cnt
	uint32_t rq_stride; // rq.stride
	void *bf_reg;       // bf.reg
	uint32_t bf_size;   // bf.size
	uint64_t comp_mask;
};

struct ux_mlx5dv_cq { // partial
	void *buf, *dbrec;
	uint32_t cqe_cnt, cqe_size;
	void *cq_uar;
	uint32_t cqn;
	uint64_t comp_mask;
};

struct ux_mlx5dv_srq { // partial
	void *buf, *dbrec;
	uint32_t stride, head, tail;
	uint64_t comp_mask;
};

struct ux_mlx5dv_ah { // partial
	void *av;
	uint64_t comp_mask;
};

struct ux_mlx5dv_obj { // partial
	void *qp_in;   // qp.in
	void *qp_out;  // qp.out
	void *cq_in;   // cq.in
	void *cq_out;  // cq.out
	void *srq_in;  // srq.in
	void *srq_out; // srq.out
	uintptr_t skip[4];
	void *ah_in;  // ah.in
	void *ah_out; // ah.out
};

enum {
	UX_TRANSPORT_IWARP = 1,
	UX_ACCESS_RELAXED_ORDERING = 1 << 20,
	UX_QPF_GRH_REQUIRED = 1,
	UX_WC_GRH = 1,
	UX_QP_INIT_ATTR_PD = 1,
	UX_QP_INIT_ATTR_SEND_OPS_FLAGS = 64,
	UX_QP_EX_WITH_RDMA_WRITE = 1,
	UX_QP_EX_WITH_SEND = 4,
	UX_QP_EX_WITH_RDMA_READ = 16,
	UX_QP_EX_WITH_ATOMIC_CMP_AND_SWP = 32,
	UX_QP_EX_WITH_ATOMIC_FETCH_AND_ADD = 64,
	UX_MLX5DV_CQ_INIT_ATTR_MASK_CQE_SIZE = 4,
	UX_MLX5DV_QP_INIT_ATTR_MASK_QP_CREATE_FLAGS = 1,
	UX_MLX5DV_QP_CREATE_DISABLE_SCATTER_TO_CQE = 8,
	UX_MLX5DV_QP_CREATE_ALLOW_SCATTER_TO_CQE = 16,
	UX_MLX5DV_OBJ_QP = 1,
	UX_MLX5DV_OBJ_CQ = 2,
	UX_MLX5DV_OBJ_SRQ = 4,
	UX_MLX5DV_OBJ_AH = 32,
};

// X(result, symbol, version, parameters, arguments). Most of these symbols also
// exist at version 1.0, with other layouts.
#define UX_REQUIRED(X) \
	X(struct ux_device **, ibv_get_device_list, "1.1", (int *n), (n)) \
	X(void, ibv_free_device_list, "1.1", (struct ux_device **list), (list)) \
	X(struct ux_context *, ibv_open_device, "1.1", (struct ux_device *d), (d)) \
	X(int, ibv_close_device, "1.1", (struct ux_context *c), (c)) \
	X(int, ibv_query_device, "1.1", (struct ux_context *c, struct ux_device_attr *a), (c, a)) \
	X(int, ibv_query_port, "1.1", (struct ux_context *c, uint8_t port, struct ux_port_attr *a), (c, port, a)) \
	X(int, ibv_query_gid, "1.1", (struct ux_context *c, uint8_t port, int i, union ux_gid *g), (c, port, i, g)) \
	X(int, ibv_query_pkey, "1.1", (struct ux_context *c, uint8_t port, int i, uint16_t *k), (c, port, i, k)) \
	X(int, ibv_get_async_event, "1.1", (struct ux_context *c, struct ux_async_event *e), (c, e)) \
	X(void, ibv_ack_async_event, "1.1", (struct ux_async_event *e), (e)) \
	X(struct ux_pd *, ibv_alloc_pd, "1.1", (struct ux_context *c), (c)) \
	X(int, ibv_dealloc_pd, "1.1", (struct ux_pd *pd), (pd)) \
	X(struct ux_mr *, ibv_reg_mr_iova, "1.7", (struct ux_pd *pd, void *p, size_t n, uint64_t iova, int access), (pd, p, n, iova, access)) \
	X(int, ibv_dereg_mr, "1.1", (struct ux_mr *mr), (mr)) \
	X(struct ux_comp_channel *, ibv_create_comp_channel, "1.0", (struct ux_context *c), (c)) \
	X(int, ibv_destroy_comp_channel, "1.0", (struct ux_comp_channel *ch), (ch)) \
	X(struct ux_cq *, ibv_create_cq, "1.1", (struct ux_context *c, int n, void *user, struct ux_comp_channel *ch, int vector), (c, n, user, ch, vector)) \
	X(int, ibv_destroy_cq, "1.1", (struct ux_cq *cq), (cq)) \
	X(int, ibv_get_cq_event, "1.1", (struct ux_comp_channel *ch, struct ux_cq **cq, void **user), (ch, cq, user)) \
	X(void, ibv_ack_cq_events, "1.1", (struct ux_cq *cq, unsigned n), (cq, n)) \
	X(struct ux_srq *, ibv_create_srq, "1.1", (struct ux_pd *pd, struct ux_srq_init_attr *a), (pd, a)) \
	X(int, ibv_destroy_srq, "1.1", (struct ux_srq *srq), (srq)) \
	X(struct ux_qp *, ibv_create_qp, "1.1", (struct ux_pd *pd, struct ux_qp_init_attr *a), (pd, a)) \
	X(int, ibv_modify_qp, "1.1", (struct ux_qp *qp, struct ux_qp_attr *a, int mask), (qp, a, mask)) \
	X(int, ibv_destroy_qp, "1.1", (struct ux_qp *qp), (qp)) \
	X(struct ux_ah *, ibv_create_ah, "1.1", (struct ux_pd *pd, struct ux_ah_attr *a), (pd, a)) \
	X(int, ibv_destroy_ah, "1.1", (struct ux_ah *ah), (ah))

#define UX_OPTIONAL(X) \
	X(struct ux_mr *, ibv_reg_mr_iova2, "1.8", (struct ux_pd *pd, void *p, size_t n, uint64_t iova, unsigned access), (pd, p, n, iova, access)) \
	X(int, _ibv_query_gid_ex, "1.11", (struct ux_context *c, uint32_t port, uint32_t i, struct ux_gid_entry *e, uint32_t flags, size_t size), (c, port, i, e, flags, size))

// Version 1.0 of mlx5dv_init_obj gives another cq_uar.
#define UX_MLX5(X) \
	X(_Bool, mlx5dv_is_supported, "1.8", (struct ux_device *d), (d)) \
	X(int, mlx5dv_init_obj, "1.2", (struct ux_mlx5dv_obj *o, uint64_t type), (o, type)) \
	X(struct ux_cq_ex *, mlx5dv_create_cq, "1.1", (struct ux_context *c, struct ux_cq_init_attr_ex *a, struct ux_mlx5dv_cq_init_attr *m), (c, a, m)) \
	X(struct ux_qp *, mlx5dv_create_qp, "1.3", (struct ux_context *c, struct ux_qp_init_attr_ex *a, struct ux_mlx5dv_qp_init_attr *m), (c, a, m)) \
	X(int, mlx5dv_devx_general_cmd, "1.7", (struct ux_context *c, const void *in, size_t n, void *out, size_t m), (c, in, n, out, m))

#endif
