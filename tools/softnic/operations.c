// What one work entry does: send, write, read, compare-swap or fetch-add.
#include "internal.h"

// work is an entry, taken apart.
struct work {
	uint8_t opcode;
	bool solicited, atomic, fetches;
	const struct mlx5_wqe_av *address;       // on UD
	const struct mlx5_wqe_raddr_seg *remote; // of all but sends
	const struct mlx5_wqe_atomic_seg *operands;
	struct buffers local;
};

static int find_buffers(const struct qp *qp, const uint8_t *at, const uint8_t *end, struct work *work) {
	struct buffers *local = &work->local;
	local->count = local->length = 0;
	for (; at < end; at += SEGMENT) {
		const struct mlx5_wqe_data_seg *segment = (const void *)at;
		uint64_t length = be32toh(segment->byte_count), address;
		if (length & MLX5_INLINE_SEG) {
			length &= MAX_ENTRY - 1;
			address = (uint64_t)at + sizeof segment->byte_count;
			at += (length + sizeof segment->byte_count - 1) / SEGMENT * SEGMENT;
			if (work->fetches || at >= end)
				return MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR;
			softnic.counters.inlined++;
		} else {
			length = length ?: 1ul << 31; // as the adapter reads a count of 0
			address = translate(&qp->is, be32toh(segment->lkey), be64toh(segment->addr), length, work->fetches ? IBV_ACCESS_LOCAL_WRITE : 0);
			if (!address)
				return MLX5_CQE_SYNDROME_LOCAL_PROT_ERR;
		}
		local->piece[local->count].at = address;
		local->piece[local->count++].length = length;
		local->length += length;
	}
	bool fits = work->atomic ? local->length == 8 : local->length <= (qp->type == IBV_QPT_UD ? MTU : MAX_MESSAGE);
	return fits ? DONE : MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR;
}

static int decode(const struct qp *qp, const uint8_t *entry, int segments, struct work *work) {
	const struct mlx5_wqe_ctrl_seg *control = (const void *)entry;
	const uint8_t *at = entry + SEGMENT, *end = entry + segments * SEGMENT;
	uint8_t opcode = work->opcode = be32toh(control->opmod_idx_opcode), modifier = be32toh(control->opmod_idx_opcode) >> 24;
	work->solicited = control->fm_ce_se & MLX5_WQE_CTRL_SOLICITED;
	work->atomic = opcode == MLX5_OPCODE_ATOMIC_CS || opcode == MLX5_OPCODE_ATOMIC_FA;
	work->fetches = work->atomic || opcode == MLX5_OPCODE_RDMA_READ;
	bool one_sided = work->fetches || opcode == MLX5_OPCODE_RDMA_WRITE;
	if (modifier || !(opcode == MLX5_OPCODE_SEND || (one_sided && qp->type == IBV_QPT_RC)))
		return MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR;

	work->address = (const void *)at;
	work->remote = (const void *)at;
	work->operands = (const void *)(at + SEGMENT);
	if (qp->type == IBV_QPT_UD)
		at += be32toh(work->address->dqp_dct) & MLX5_EXTENDED_UD_AV ? sizeof *work->address : SEGMENT;
	at += SEGMENT * (one_sided + work->atomic);
	return at > end ? MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR : find_buffers(qp, at, end, work);
}

// listener returns the QP that takes a packet, or NULL.
static struct qp *listener(const struct qp *from, const struct path *path, uint32_t number) {
	struct qp *to = &adapter->qps.at[(number - FIRST_QP) % MAX_OBJECTS];
	bool ready = to->number == number && to->type == from->type && to->state >= IBV_QPS_RTR && to->state != IBV_QPS_ERR;
	return ready && reaches(from->port, path, to->port) && alive(to->is.pid) ? to : NULL;
}

static void send_datagram(struct qp *qp, const struct work *work) {
	enum { HAS_GRH = 1 << 30 };
	const struct mlx5_wqe_av *address = work->address;
	uint32_t destination = be32toh(address->dqp_dct), qkey = be32toh(address->key.qkey.qkey);
	struct path path = {.lid = be16toh(address->rlid)};
	path.global = destination & MLX5_EXTENDED_UD_AV && (settings.roce[qp->port] || be32toh(address->grh_gid_fl) & HAS_GRH);
	if (path.global)
		memcpy(&path.gid, address->rgid, sizeof path.gid);
	if (qkey >> 31) // this asks for the QP's own
		qkey = qp->qkey;
	struct qp *to = listener(qp, &path, destination & 0xffffff);
	if (!to || to->qkey != qkey || deliver(qp, &path, to, &work->local, work->solicited) == AGAIN)
		softnic.counters.dropped++;
}

// unanswered waits out the QP's retries. A timeout of 0 is endless.
static int unanswered(struct qp *qp) {
	if (!qp->give_up)
		qp->give_up = now() + (qp->retries + 1) * (4096ull << qp->timeout);
	return !qp->timeout || now() < qp->give_up ? AGAIN : MLX5_CQE_SYNDROME_TRANSPORT_RETRY_EXC_ERR;
}

// rnr_delay is in nanoseconds. The codes stand for 10, 20, 30, 40, 60, 80, 120 µs and so on, and 0 for the longest.
static uint64_t rnr_delay(uint32_t code) { return (code > 1 && code % 2 ? 15000ull : 10000ull) << (code ?: 32) / 2; }

static int send_message(struct qp *qp, struct qp *to, const struct work *work) {
	enum { ENDLESS = 7 };
	int result = deliver(qp, &qp->path, to, &work->local, work->solicited);
	if (result != AGAIN) {
		qp->rnr_tries = 0;
		return result;
	}
	softnic.counters.not_ready++;
	if (qp->rnr_retries != ENDLESS && qp->rnr_tries++ == qp->rnr_retries)
		return MLX5_CQE_SYNDROME_RNR_RETRY_EXC_ERR;
	qp->not_before = now() + rnr_delay(to->rnr_timer);
	return AGAIN;
}

static int refuse(struct qp *responder, enum ibv_event_type event, int syndrome) {
	responder->due_events |= 1 << event;
	break_qp(responder);
	return syndrome;
}

static bool fetch(pid_t pid, uint64_t at, const struct work *work, struct outcome *out) {
	if (!out->in_completion)
		return scatter(pid, at, &work->local);
	if (settings.fault == SHORT_READ)
		out->length--;
	return load(pid, at, out->reply, work->local.length);
}

// Memory is in the host's byte order, and a result inside a completion is big-endian.
static bool update(pid_t pid, uint64_t at, const struct work *work, struct outcome *out) {
	uint64_t old, operand = be64toh(work->operands->swap_add);
	if (!load(pid, at, &old, sizeof old))
		return false;
	if (work->opcode == MLX5_OPCODE_ATOMIC_FA)
		store(pid, at, &(uint64_t){old + operand}, sizeof old);
	else if (old == be64toh(work->operands->compare))
		store(pid, at, &operand, sizeof old);
	if (!out->in_completion)
		return scatter(self, (uint64_t)&old, &work->local);
	if (settings.fault != ATOMIC_ORDER)
		old = htobe64(old);
	memcpy(out->reply, &old, sizeof old);
	return true;
}

static int access_memory(struct qp *qp, struct qp *to, const struct work *work, struct outcome *out) {
	uint32_t right = work->atomic ? IBV_ACCESS_REMOTE_ATOMIC : work->fetches ? IBV_ACCESS_REMOTE_READ : IBV_ACCESS_REMOTE_WRITE;
	uint64_t iova = be64toh(work->remote->raddr), length = work->local.length;
	if (!length) // the key is not looked at
		return DONE;
	if (work->atomic && iova % 8)
		return refuse(to, IBV_EVENT_QP_REQ_ERR, MLX5_CQE_SYNDROME_REMOTE_INVAL_REQ_ERR);
	uint64_t at = translate(&to->is, be32toh(work->remote->rkey), iova, length, right);
	if (!at || !(to->access & right))
		return refuse(to, IBV_EVENT_QP_ACCESS_ERR, MLX5_CQE_SYNDROME_REMOTE_ACCESS_ERR);

	out->in_completion = work->fetches && qp->flags & MLX5_QP_FLAG_ALLOW_SCATTER_CQE && length <= adapter->cqs.at[qp->send_cq].entry_size / 2;
	pid_t pid = to->is.pid;
	bool copied = work->atomic ? update(pid, at, work, out) : work->fetches ? fetch(pid, at, work, out) : gather(&work->local, pid, at);
	return copied ? DONE : MLX5_CQE_SYNDROME_REMOTE_OP_ERR;
}

int execute(struct qp *qp, const uint8_t *entry, int segments, struct outcome *out) {
	struct work work;
	int result = decode(qp, entry, segments, &work);
	if (work.opcode == MLX5_OPCODE_NOP)
		return DONE;
	if (result != DONE)
		return result;
	out->length = work.local.length;
	if (qp->type == IBV_QPT_UD) {
		send_datagram(qp, &work);
		return DONE;
	}
	struct qp *to = listener(qp, &qp->path, qp->peer);
	if (!to || to->peer != qp->number || to->recv_psn != qp->send_psn || !reaches(to->port, &to->path, qp->port))
		return unanswered(qp);
	qp->give_up = 0;
	return work.opcode == MLX5_OPCODE_SEND ? send_message(qp, to, &work) : access_memory(qp, to, &work, out);
}
