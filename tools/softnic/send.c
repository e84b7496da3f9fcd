// Send queues. Work is found through the doorbell record; the doorbell register is not read.
#include "internal.h"

// A QP does this many entries before the next has its turn.
enum { TURN = 256 };

static int blocks_of(int segments) { return (segments * SEGMENT + BLOCK - 1) / BLOCK; }

static const void *block(const struct qp *qp, int ahead) { return (void *)(qp->send_ring + BLOCK * ((qp->next_send + ahead) % qp->send_count)); }

// next_entry copies an entry, which may wrap, and returns its size in segments, or 0 if none is posted.
static int next_entry(const struct qp *qp, uint8_t *entry) {
	uint16_t posted = doorbell(self, qp->record, MLX5_SND_DBR) - qp->next_send;
	if (!posted)
		return 0;
	if (posted > qp->send_count)
		fatal("QP %#x has %u blocks in a send queue of %u", qp->number, posted, qp->send_count);
	const struct mlx5_wqe_ctrl_seg *control = block(qp, 0);
	uint32_t first = be32toh(control->opmod_idx_opcode), second = be32toh(control->qpn_ds);
	int segments = second % 64;
	if (!segments || blocks_of(segments) > posted || (uint16_t)(first >> 8) != qp->next_send || second >> 8 != qp->number)
		fatal("QP %#x has the entry %08x %08x at %#x, with %u blocks posted", qp->number, first, second, qp->next_send, posted);
	for (int i = 0; i < blocks_of(segments); i++)
		memcpy(entry + i * BLOCK, block(qp, i), BLOCK);
	return segments;
}

// run_sends returns how many entries it finished.
int run_sends(struct qp *qp) {
	if (qp->state < IBV_QPS_RTS || !qp->send_count || (qp->state == IBV_QPS_RTS && qp->not_before && now() < qp->not_before))
		return 0;
	qp->not_before = 0;
	_Alignas(8) uint8_t entry[MAX_ENTRY];
	const struct mlx5_wqe_ctrl_seg *control = (const void *)entry;
	int finished = 0;
	for (int segments; finished < TURN && (segments = next_entry(qp, entry)); finished++) {
		struct outcome out = {0};
		int result = qp->state == IBV_QPS_RTS ? execute(qp, entry, segments, &out) : MLX5_CQE_SYNDROME_WR_FLUSH_ERR;
		if (result == AGAIN)
			break;
		// So the reply to an unsignalled entry is lost, if it belongs in the completion.
		if (result != DONE || control->fm_ce_se & MLX5_WQE_CTRL_CQ_UPDATE)
			complete_send(qp, be32toh(control->opmod_idx_opcode), result, out.length, out.in_completion ? out.reply : NULL);
		if (result != DONE && qp->type == IBV_QPT_RC)
			break_qp(qp);
		else if (result != DONE && qp->state == IBV_QPS_RTS)
			qp->state = IBV_QPS_SQE;
		qp->next_send += blocks_of(segments);
		softnic.counters.entries++;
		softnic.counters.blocks += blocks_of(segments);
	}
	return finished;
}
