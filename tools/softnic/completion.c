// Writing entries to completion queues.
#include "internal.h"

enum { CONSUMER_WORD = 0, INDEX_MASK = 0xffffff };

// produce appends an entry whose op_own holds its opcode. data, if any, goes into the entry.
static void produce(const struct qp *qp, uint32_t handle, struct mlx5_cqe64 *entry, const void *data, bool solicited) {
	struct cq *cq = &adapter->cqs.at[handle];
	pid_t pid = cq->is.pid;
	uint32_t unread = (cq->produced - doorbell(pid, cq->record, CONSUMER_WORD)) & INDEX_MASK;
	if (unread >= cq->count && !cq->may_overrun && pid == self)
		fatal("QP %#x overruns its CQ of %u entries", qp->number, cq->count);
	if (unread >= cq->count && !cq->may_overrun)
		return; // a process that has ended reads like this too

	uint64_t at = cq->ring + (uint64_t)(cq->produced % cq->count + 1) * cq->entry_size - sizeof *entry;
	uint32_t length = be32toh(entry->byte_cnt);
	if (data && length <= 32) {
		memcpy(entry, data, length);
		entry->op_own |= MLX5_INLINE_SCATTER_32;
	} else if (data) {
		store(pid, at - sizeof *entry, data, length);
		entry->op_own |= MLX5_INLINE_SCATTER_64;
	}
	entry->srqn_uidx = htobe32(qp->user_index);
	entry->sop_drop_qpn |= htobe32(qp->number);
	entry->op_own |= cq->produced / cq->count % 2;

	// The owner bit, in the last byte, hands the entry over.
	store(pid, at, entry, sizeof *entry - 1);
	__atomic_thread_fence(__ATOMIC_RELEASE);
	store(pid, at + sizeof *entry - 1, &entry->op_own, 1);

	cq->produced++;
	if (solicited)
		cq->solicited = cq->produced;
	softnic.counters.completions++;
	softnic.counters.scattered += data != NULL;
}

static void produce_error(const struct qp *qp, uint32_t handle, struct mlx5_cqe64 *entry, int opcode, int syndrome) {
	((uint8_t *)entry)[offsetof(struct mlx5_err_cqe, syndrome)] = syndrome;
	entry->op_own = opcode << 4;
	produce(qp, handle, entry, NULL, true);
}

// complete_send reports the entry at next_send.
void complete_send(struct qp *qp, uint8_t opcode, int result, uint32_t length, const void *reply) {
	struct mlx5_cqe64 entry = {.sop_drop_qpn = htobe32(opcode << 24), .wqe_counter = htobe16(qp->next_send)};
	if (result != DONE) {
		produce_error(qp, qp->send_cq, &entry, MLX5_CQE_REQ_ERR, result);
		return;
	}
	entry.byte_cnt = htobe32(length);
	entry.op_own = MLX5_CQE_REQ << 4;
	produce(qp, qp->send_cq, &entry, reply, false);
}

// complete_receive takes an entry that has the length and the source.
void complete_receive(struct qp *qp, uint16_t counter, struct mlx5_cqe64 *entry, const void *data, bool solicited) {
	entry->wqe_counter = htobe16(counter);
	entry->op_own = MLX5_CQE_RESP_SEND << 4;
	produce(qp, qp->recv_cq, entry, data, solicited);
}

void fail_receive(struct qp *qp, uint16_t counter, int syndrome) {
	produce_error(qp, qp->recv_cq, &(struct mlx5_cqe64){.wqe_counter = htobe16(counter)}, MLX5_CQE_RESP_ERR, syndrome);
}
