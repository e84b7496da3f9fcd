// Receive queues and shared receive queues. Only a receive's first buffer is used.
#include "internal.h"

static bool take_shared(struct srq *srq, uint16_t *counter, struct mlx5_wqe_data_seg *buffer) {
	struct {
		struct mlx5_wqe_srq_next_seg next;
		struct mlx5_wqe_data_seg buffer;
	} entry;
	*counter = srq->head % srq->count;
	if ((uint16_t)doorbell(srq->is.pid, srq->record, 0) == srq->taken || !load(srq->is.pid, srq->ring + *counter * srq->stride, &entry, sizeof entry))
		return false;
	srq->head = be16toh(entry.next.next_wqe_index);
	srq->taken++;
	*buffer = entry.buffer;
	return true;
}

static bool take_own(struct qp *qp, uint16_t *counter, struct mlx5_wqe_data_seg *buffer) {
	uint16_t posted = doorbell(qp->is.pid, qp->record, MLX5_RCV_DBR) - qp->next_recv;
	if (!qp->recv_count || !posted)
		return false;
	if (posted > qp->recv_count && qp->is.pid == self)
		fatal("QP %#x has %u receives in a queue of %u", qp->number, posted, qp->recv_count);
	*counter = qp->next_recv++;
	return load(qp->is.pid, qp->recv_ring + (*counter % qp->recv_count << qp->recv_shift), buffer, sizeof *buffer);
}

// write_header puts a datagram's network header before its payload, and returns the completion's flags for it.
static uint32_t write_header(const struct qp *from, const struct path *path, const struct qp *to, uint64_t at) {
	enum { GRH = 1 << 28, ROCE_V2_IPV4 = 0xa << 24 };
	if (settings.roce[to->port]) {
		uint8_t ip[20] = {0x45, [9] = 17, [12] = 127, 0, 0, from->port, 127, 0, 0, to->port};
		store(to->is.pid, at + sizeof(struct ibv_grh) - sizeof ip, ip, sizeof ip);
		return GRH | ROCE_V2_IPV4;
	}
	if (!path->global)
		return 0;
	struct ibv_grh header = {.version_tclass_flow = htobe32(6 << 28), .next_hdr = 0x1b, .sgid = gid_of(from->port), .dgid = path->gid};
	store(to->is.pid, at, &header, sizeof header);
	return GRH;
}

// deliver returns AGAIN if no receive is posted, and otherwise what an RC sender is told.
int deliver(const struct qp *from, const struct path *path, struct qp *to, const struct buffers *data, bool solicited) {
	uint16_t counter;
	struct mlx5_wqe_data_seg buffer;
	if (!(to->srq ? take_shared(&adapter->srqs.at[to->srq], &counter, &buffer) : take_own(to, &counter, &buffer)))
		return AGAIN;

	uint32_t header = to->type == IBV_QPT_UD ? sizeof(struct ibv_grh) : 0, length = header + data->length;
	const struct object *owner = to->srq ? &adapter->srqs.at[to->srq].is : &to->is;
	uint64_t at = translate(owner, be32toh(buffer.lkey), be64toh(buffer.addr), length, IBV_ACCESS_LOCAL_WRITE);
	bool too_long = length > be32toh(buffer.byte_count);
	uint8_t small[64];
	bool in_completion = !header && to->flags & MLX5_QP_FLAG_SCATTER_CQE && length && length <= adapter->cqs.at[to->recv_cq].entry_size / 2;
	if (too_long || (length && !at) || !(in_completion ? gather(data, self, (uint64_t)small) : gather(data, to->is.pid, at + header))) {
		fail_receive(to, counter, too_long ? MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR : MLX5_CQE_SYNDROME_LOCAL_PROT_ERR);
		break_qp(to);
		return too_long ? MLX5_CQE_SYNDROME_REMOTE_INVAL_REQ_ERR : MLX5_CQE_SYNDROME_REMOTE_OP_ERR;
	}

	struct mlx5_cqe64 entry = {
		.byte_cnt = htobe32(length),
		.slid = htobe16(settings.roce[to->port] ? 0 : from->port),
		.flags_rqpn = htobe32(from->number | (header ? write_header(from, path, to, at) : 0)),
	};
	complete_receive(to, counter, &entry, in_completion ? small : NULL, solicited);
	return DONE;
}

void flush_receives(struct qp *qp) {
	uint16_t counter;
	struct mlx5_wqe_data_seg buffer;
	while (!qp->srq && take_own(qp, &counter, &buffer))
		fail_receive(qp, counter, MLX5_CQE_SYNDROME_WR_FLUSH_ERR);
}
