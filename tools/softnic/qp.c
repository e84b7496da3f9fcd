// A QP's states, and the attributes that each change of state needs and allows.
#include "internal.h"

enum {
	PLACE = IBV_QP_PKEY_INDEX | IBV_QP_PORT,
	RC_RECEIVING = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
	RC_SENDING = IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC,
	RC_RUNNING = IBV_QP_CUR_STATE | IBV_QP_ACCESS_FLAGS | IBV_QP_MIN_RNR_TIMER,
	UD_RUNNING = IBV_QP_CUR_STATE | IBV_QP_QKEY,
};

static const struct transition {
	uint32_t type, from, to, needed, optional;
} transitions[] = {
	{IBV_QPT_RC, IBV_QPS_RESET, IBV_QPS_INIT, PLACE | IBV_QP_ACCESS_FLAGS, 0},
	{IBV_QPT_RC, IBV_QPS_INIT, IBV_QPS_INIT, 0, PLACE | IBV_QP_ACCESS_FLAGS},
	{IBV_QPT_RC, IBV_QPS_INIT, IBV_QPS_RTR, RC_RECEIVING, IBV_QP_PKEY_INDEX | IBV_QP_ACCESS_FLAGS},
	{IBV_QPT_RC, IBV_QPS_RTR, IBV_QPS_RTS, RC_SENDING, RC_RUNNING},
	{IBV_QPT_RC, IBV_QPS_RTS, IBV_QPS_RTS, 0, RC_RUNNING},
	{IBV_QPT_UD, IBV_QPS_RESET, IBV_QPS_INIT, PLACE | IBV_QP_QKEY, 0},
	{IBV_QPT_UD, IBV_QPS_INIT, IBV_QPS_INIT, 0, PLACE | IBV_QP_QKEY},
	{IBV_QPT_UD, IBV_QPS_INIT, IBV_QPS_RTR, 0, IBV_QP_PKEY_INDEX | IBV_QP_QKEY},
	{IBV_QPT_UD, IBV_QPS_RTR, IBV_QPS_RTS, IBV_QP_SQ_PSN, UD_RUNNING},
	{IBV_QPT_UD, IBV_QPS_RTS, IBV_QPS_RTS, 0, UD_RUNNING},
	{IBV_QPT_UD, IBV_QPS_SQE, IBV_QPS_RTS, 0, UD_RUNNING},
};

static bool may_change(const struct qp *qp, uint32_t to, uint32_t given) {
	if (to == IBV_QPS_RESET || to == IBV_QPS_ERR)
		return !given && (to == IBV_QPS_RESET || qp->state != IBV_QPS_RESET);
	for (const struct transition *t = transitions; t < transitions + sizeof transitions / sizeof *t; t++)
		if (t->type == qp->type && t->from == qp->state && t->to == to)
			return (given & ~t->optional) == t->needed;
	return false;
}

static bool valid_path(const struct qp *qp, const struct ib_uverbs_qp_dest *path) {
	return path->port_num == qp->port && (path->is_global ? path->sgid_index == 0 : !settings.roce[qp->port]);
}

// invalid returns the attributes whose values are out of range.
static uint32_t invalid(const struct qp *qp, const struct ib_uverbs_modify_qp *r) {
	return (r->port_num < 1 || r->port_num > settings.ports ? IBV_QP_PORT : 0) |
	       (r->pkey_index ? IBV_QP_PKEY_INDEX : 0) |
	       (valid_path(qp, &r->dest) ? 0 : IBV_QP_AV) |
	       (r->path_mtu < IBV_MTU_256 || r->path_mtu > IBV_MTU_4096 ? IBV_QP_PATH_MTU : 0) |
	       (r->max_rd_atomic > MAX_READS ? IBV_QP_MAX_QP_RD_ATOMIC : 0) |
	       (r->max_dest_rd_atomic > MAX_READS ? IBV_QP_MAX_DEST_RD_ATOMIC : 0) |
	       (r->timeout > 31 ? IBV_QP_TIMEOUT : 0) |
	       (r->min_rnr_timer > 31 ? IBV_QP_MIN_RNR_TIMER : 0) |
	       (r->retry_cnt > 7 ? IBV_QP_RETRY_CNT : 0) |
	       (r->rnr_retry > 7 ? IBV_QP_RNR_RETRY : 0);
}

static void set_attributes(struct qp *qp, const struct ib_uverbs_modify_qp *r) {
	const struct {
		uint32_t mask, *field, value;
	} attributes[] = {
		{IBV_QP_PORT, &qp->port, r->port_num},
		{IBV_QP_ACCESS_FLAGS, &qp->access, r->qp_access_flags},
		{IBV_QP_QKEY, &qp->qkey, r->qkey},
		{IBV_QP_DEST_QPN, &qp->peer, r->dest_qp_num},
		{IBV_QP_SQ_PSN, &qp->send_psn, r->sq_psn & 0xffffff},
		{IBV_QP_RQ_PSN, &qp->recv_psn, r->rq_psn & 0xffffff},
		{IBV_QP_TIMEOUT, &qp->timeout, r->timeout},
		{IBV_QP_RETRY_CNT, &qp->retries, r->retry_cnt},
		{IBV_QP_MIN_RNR_TIMER, &qp->rnr_timer, r->min_rnr_timer},
		{IBV_QP_RNR_RETRY, &qp->rnr_retries, r->rnr_retry},
	};
	for (size_t i = 0; i < sizeof attributes / sizeof *attributes; i++)
		if (r->attr_mask & attributes[i].mask)
			*attributes[i].field = attributes[i].value;
	if (r->attr_mask & IBV_QP_AV) {
		qp->path = (struct path){.lid = r->dest.dlid, .global = r->dest.is_global};
		memcpy(&qp->path.gid, r->dest.dgid, sizeof qp->path.gid);
	}
}

void break_qp(struct qp *qp) {
	if (qp->state != IBV_QPS_ERR && qp->srq)
		qp->due_events |= 1 << IBV_EVENT_QP_LAST_WQE_REACHED;
	qp->state = IBV_QPS_ERR;
}

int modify_qp(struct qp *qp, const struct ib_uverbs_modify_qp *request) {
	uint32_t to = request->attr_mask & IBV_QP_STATE ? request->qp_state : qp->state, given = request->attr_mask & ~IBV_QP_STATE;
	if (!may_change(qp, to, given) || given & invalid(qp, request))
		return EINVAL;
	set_attributes(qp, request);
	if (to == IBV_QPS_ERR)
		break_qp(qp);
	if (to == IBV_QPS_RESET)
		qp->next_send = qp->next_recv = qp->rnr_tries = qp->give_up = qp->not_before = 0;
	qp->state = to;
	return 0;
}
