// The commands of the driver's write interface, which make and destroy objects. Each returns an error number.
#include "internal.h"

// claim takes a slot that is free, or whose process has ended. It returns the handle, or 0.
static uint32_t claim(void *slots, size_t size, uint32_t *end, struct object fresh) {
	for (uint32_t handle = 1; handle < MAX_OBJECTS; handle++) {
		struct object *slot = (void *)((char *)slots + handle * size);
		if (alive(slot->pid))
			continue;
		fresh.pid = self;
		fresh.generation = slot->generation + 1;
		memset(slot, 0, size);
		*slot = fresh;
		*end += handle == *end;
		return handle;
	}
	return 0;
}

#define CLAIM(table, ...) claim(adapter->table.at, sizeof *adapter->table.at, &adapter->table.end, (struct object){__VA_ARGS__})

static bool belongs(const void *slot, int device) {
	const struct object *object = slot;
	return object->pid == self && object->device == device;
}

// OWNS reports whether a handle names an object of this device.
#define OWNS(device, table, handle) ((handle) < MAX_OBJECTS && belongs(&adapter->table.at[handle], device))

static uint32_t power_of_two(uint32_t least) { return least < 2 ? 1 : 1u << (32 - __builtin_clz(least - 1)); }

static void count_ring(uint64_t bytes) {
	uint64_t page = getpagesize();
	softnic.counters.ring_bytes += (bytes + page - 1) / page * page;
}

static int get_context(int device, struct ib_uverbs_get_context_resp *reply) {
	int events = open_events();
	if (events < 0)
		return errno;
	file_of(device)->event_writer = file_of(events)->event_writer;
	reply->async_fd = events;
	reply->num_comp_vectors = 1;
	// As from Linux 5.7 on: no static UARs, and completions that name their QP by a user index.
	*(struct mlx5_ib_alloc_ucontext_resp *)reply->driver_data = (struct mlx5_ib_alloc_ucontext_resp){
		.qp_tab_size = 1 << 24, .num_ports = settings.ports, .cqe_version = 1, .cache_line_size = 64,
		.bf_reg_size = softnic.no_write_combining ? 0 : 512,
		.log_uar_size = 12, .num_uars_per_page = 1,
		.max_sq_desc_sz = MAX_ENTRY, .max_rq_desc_sz = 512,
		.max_send_wqebb = MAX_RING, .max_recv_wr = MAX_RING, .max_srq_recv_wr = MAX_RING,
		.cmds_supp_uhw = MLX5_USER_CMDS_SUPP_UHW_CREATE_AH,
	};
	return 0;
}

static int alloc_pd(int device, struct ib_uverbs_alloc_pd_resp *reply) {
	reply->pd_handle = CLAIM(pds, .device = device);
	return reply->pd_handle ? 0 : ENOMEM;
}

static int dealloc_pd(int device, uint32_t handle) {
	if (!OWNS(device, pds, handle))
		return EINVAL;
	bool used = false;
	EACH(mr, mrs)
		used |= belongs(mr, device) && mr->is.pd == handle;
	EACH(srq, srqs)
		used |= belongs(srq, device) && srq->is.pd == handle;
	EACH(qp, qps)
		used |= belongs(qp, device) && qp->is.pd == handle;
	if (used)
		return EBUSY;
	adapter->pds.at[handle].pid = 0;
	return 0;
}

static int reg_mr(int device, const struct ib_uverbs_reg_mr *r, struct ib_uverbs_reg_mr_resp *reply) {
	bool writable = r->access_flags & IBV_ACCESS_LOCAL_WRITE;
	if (!OWNS(device, pds, r->pd_handle) || !r->length || r->start + r->length < r->start || (r->start - r->hca_va) % getpagesize() ||
	    (r->access_flags & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC) && !writable))
		return EINVAL;
	if (r->access_flags & IBV_ACCESS_ON_DEMAND)
		return EOPNOTSUPP;
	int error = pin(r->start, r->length, writable);
	if (error)
		return error;
	uint32_t handle = CLAIM(mrs, .device = device, .pd = r->pd_handle);
	if (!handle)
		return ENOMEM;
	struct mr *mr = &adapter->mrs.at[handle];
	// As on an adapter, a key comes back after 256 uses of its slot.
	*mr = (struct mr){mr->is, (MAX_OBJECTS + handle) << 8 | mr->is.generation % 256, r->access_flags, r->start, r->length, r->hca_va};
	*reply = (struct ib_uverbs_reg_mr_resp){.mr_handle = handle, .lkey = mr->key, .rkey = mr->key};
	return 0;
}

static int dereg_mr(int device, uint32_t handle) {
	if (!OWNS(device, mrs, handle))
		return EINVAL;
	adapter->mrs.at[handle].is.pid = 0;
	return 0;
}

static int create_channel(struct ib_uverbs_create_comp_channel_resp *reply) {
	int fd = open_events();
	reply->fd = fd;
	return fd < 0 ? errno : 0;
}

static int create_cq(int device, const struct ib_uverbs_ex_create_cq *r, const struct mlx5_ib_create_cq *rings,
		     struct ib_uverbs_create_cq_resp *reply, struct mlx5_ib_create_cq_resp *number) {
	enum { FIRST_CQ = 0xc1c200 };
	const struct file *channel = file_of(r->comp_channel);
	if (r->comp_vector || (r->comp_channel >= 0 && (!channel || channel->kind != EVENTS)) || (rings->cqe_size != 64 && rings->cqe_size != 128))
		return EINVAL;
	if (!(rings->flags & MLX5_IB_CREATE_CQ_FLAGS_UAR_PAGE_INDEX)) // there is no static UAR to arm it through
		return EINVAL;
	uint32_t handle = CLAIM(cqs, .device = device, .user = r->user_handle);
	if (!handle)
		return ENOMEM;
	struct cq *cq = &adapter->cqs.at[handle];
	*cq = (struct cq){
		.is = cq->is, .channel = channel ? channel->event_writer : -1, .may_overrun = r->flags & IB_UVERBS_CQ_FLAGS_IGNORE_OVERRUN,
		.count = power_of_two(r->cqe + 1), .entry_size = rings->cqe_size, .ring = rings->buf_addr, .record = rings->db_addr,
	};
	reply->cq_handle = handle;
	reply->cqe = cq->count - 1;
	number->cqn = FIRST_CQ + (softnic.passive ? file_of(device)->cqs++ : handle);
	softnic.cq = r->user_handle;
	count_ring((uint64_t)cq->count * cq->entry_size);
	return 0;
}

static int create_plain_cq(int device, const struct ib_uverbs_create_cq *r, struct ib_uverbs_create_cq_resp *reply) {
	struct ib_uverbs_ex_create_cq extended = {.user_handle = r->user_handle, .cqe = r->cqe, .comp_vector = r->comp_vector, .comp_channel = r->comp_channel};
	return create_cq(device, &extended, (const void *)r->driver_data, reply, (void *)reply->driver_data);
}

static int create_extended_cq(int device, const struct ib_uverbs_ex_create_cq *r, struct ib_uverbs_ex_create_cq_resp *reply) {
	reply->response_length = sizeof *reply;
	return create_cq(device, r, (const void *)(r + 1), &reply->base, (void *)(reply + 1));
}

// libibverbs waits until the program has acknowledged as many events as a destroy reports.
static int destroy_cq(int device, uint32_t handle, struct ib_uverbs_destroy_cq_resp *reply) {
	if (!OWNS(device, cqs, handle))
		return EINVAL;
	EACH(qp, qps)
		if (belongs(qp, device) && (qp->send_cq == handle || qp->recv_cq == handle))
			return EBUSY;
	reply->comp_events_reported = adapter->cqs.at[handle].is.events_read;
	adapter->cqs.at[handle].is.pid = 0;
	return 0;
}

static int create_srq(int device, const struct ib_uverbs_create_srq *r, struct ib_uverbs_create_srq_resp *reply) {
	const struct mlx5_ib_create_srq *rings = (const void *)r->driver_data;
	if (!OWNS(device, pds, r->pd_handle) || r->max_wr >= MAX_RING)
		return EINVAL;
	uint32_t handle = CLAIM(srqs, .device = device, .pd = r->pd_handle);
	if (!handle)
		return ENOMEM;
	struct srq *srq = &adapter->srqs.at[handle];
	*srq = (struct srq){
		.is = srq->is, .count = power_of_two(r->max_wr + 1), .stride = power_of_two(SEGMENT * (1 + (r->max_sge ?: 1))),
		.ring = rings->buf_addr, .record = rings->db_addr,
	};
	*reply = (struct ib_uverbs_create_srq_resp){.srq_handle = handle, .max_wr = srq->count - 1, .max_sge = r->max_sge};
	((struct mlx5_ib_create_srq_resp *)reply->driver_data)->srqn = handle;
	count_ring((uint64_t)srq->count * srq->stride);
	return 0;
}

static int destroy_srq(int device, uint32_t handle) {
	if (!OWNS(device, srqs, handle))
		return EINVAL;
	EACH(qp, qps)
		if (belongs(qp, device) && qp->srq == handle)
			return EBUSY;
	adapter->srqs.at[handle].is.pid = 0;
	return 0;
}

static int create_qp(int device, const struct ib_uverbs_create_qp *r, struct ib_uverbs_create_qp_resp *reply) {
	const struct mlx5_ib_create_qp *rings = (const void *)r->driver_data;
	if (r->qp_type != IBV_QPT_RC && r->qp_type != IBV_QPT_UD)
		return EOPNOTSUPP;
	if (!OWNS(device, pds, r->pd_handle) || !OWNS(device, cqs, r->send_cq_handle) || !OWNS(device, cqs, r->recv_cq_handle) ||
	    (r->is_srq && !OWNS(device, srqs, r->srq_handle)))
		return EINVAL;
	uint32_t handle = CLAIM(qps, .device = device, .pd = r->pd_handle, .user = r->user_handle);
	if (!handle)
		return ENOMEM;
	struct qp *qp = &adapter->qps.at[handle];
	*qp = (struct qp){
		.is = qp->is, .user_index = rings->uidx, .type = r->qp_type, .flags = rings->flags,
		// A number comes back after 8 uses of its slot.
		.number = FIRST_QP + (softnic.passive ? file_of(device)->qps++ : handle + qp->is.generation % 8 * MAX_OBJECTS),
		.send_cq = r->send_cq_handle, .recv_cq = r->recv_cq_handle, .srq = r->is_srq ? r->srq_handle : 0,
		.send_count = rings->sq_wqe_count, .recv_count = rings->rq_wqe_count, .recv_shift = rings->rq_wqe_shift,
		.recv_ring = rings->buf_addr, .send_ring = rings->buf_addr + (rings->rq_wqe_count << rings->rq_wqe_shift), .record = rings->db_addr,
	};
	*reply = (struct ib_uverbs_create_qp_resp){
		.qp_handle = handle, .qpn = qp->number, .max_inline_data = r->max_inline_data,
		.max_send_wr = r->max_send_wr, .max_recv_wr = r->max_recv_wr, .max_send_sge = r->max_send_sge, .max_recv_sge = r->max_recv_sge,
	};
	softnic.qp = r->user_handle;
	softnic.qp_flags = qp->flags;
	softnic.qp_index = qp->user_index;
	count_ring(BLOCK * qp->send_count + (qp->recv_count << qp->recv_shift));
	return 0;
}

static int change_qp(int device, const struct ib_uverbs_modify_qp *r) {
	return OWNS(device, qps, r->qp_handle) ? modify_qp(&adapter->qps.at[r->qp_handle], r) : EINVAL;
}

static int query_qp(int device, uint32_t handle, struct ib_uverbs_query_qp_resp *reply) {
	if (!OWNS(device, qps, handle))
		return EINVAL;
	reply->qp_state = reply->cur_qp_state = adapter->qps.at[handle].state;
	return 0;
}

static int destroy_qp(int device, uint32_t handle, struct ib_uverbs_destroy_qp_resp *reply) {
	if (!OWNS(device, qps, handle))
		return EINVAL;
	reply->events_reported = adapter->qps.at[handle].is.events_read;
	adapter->qps.at[handle].is.pid = 0;
	return 0;
}

// libmlx5 makes address handles itself, and asks only for a RoCE peer's MAC address.
static int create_ah(int device, const struct ib_uverbs_create_ah *r, struct ib_uverbs_create_ah_resp *reply) {
	if (!OWNS(device, pds, r->pd_handle) || !r->attr.is_global || r->attr.grh.sgid_index)
		return EINVAL;
	memcpy(((struct mlx5_ib_create_ah_resp *)reply->driver_data)->dmac, (uint8_t[]){0x02, 0x11, 0x22, 0x33, 0x44, r->attr.grh.dgid[15]}, 6);
	return 0;
}

#define FIELD(command, name) (((const struct ib_uverbs_##command *)request)->name)

// The reply is all zeros beforehand.
int command(int device, uint32_t which, const void *request, void *reply) {
	switch (which) {
	case IB_USER_VERBS_CMD_GET_CONTEXT:
		return get_context(device, reply);
	case IB_USER_VERBS_CMD_QUERY_DEVICE:
		query_device(reply);
		return 0;
	case IB_USER_VERBS_CMD_QUERY_PORT:
		return query_port(FIELD(query_port, port_num), reply);
	case IB_USER_VERBS_CMD_ALLOC_PD:
		return alloc_pd(device, reply);
	case IB_USER_VERBS_CMD_DEALLOC_PD:
		return dealloc_pd(device, FIELD(dealloc_pd, pd_handle));
	case IB_USER_VERBS_CMD_REG_MR:
		return reg_mr(device, request, reply);
	case IB_USER_VERBS_CMD_DEREG_MR:
		return dereg_mr(device, FIELD(dereg_mr, mr_handle));
	case IB_USER_VERBS_CMD_CREATE_COMP_CHANNEL:
		return create_channel(reply);
	case IB_USER_VERBS_CMD_CREATE_CQ:
		return create_plain_cq(device, request, reply);
	case IB_USER_VERBS_CMD_FLAG_EXTENDED | IB_USER_VERBS_EX_CMD_CREATE_CQ:
		return create_extended_cq(device, request, reply);
	case IB_USER_VERBS_CMD_DESTROY_CQ:
		return destroy_cq(device, FIELD(destroy_cq, cq_handle), reply);
	case IB_USER_VERBS_CMD_CREATE_SRQ:
		return create_srq(device, request, reply);
	case IB_USER_VERBS_CMD_DESTROY_SRQ:
		return destroy_srq(device, FIELD(destroy_srq, srq_handle));
	case IB_USER_VERBS_CMD_CREATE_QP:
		return create_qp(device, request, reply);
	case IB_USER_VERBS_CMD_MODIFY_QP:
		return change_qp(device, request);
	case IB_USER_VERBS_CMD_QUERY_QP:
		return query_qp(device, FIELD(query_qp, qp_handle), reply);
	case IB_USER_VERBS_CMD_DESTROY_QP:
		return destroy_qp(device, FIELD(destroy_qp, qp_handle), reply);
	case IB_USER_VERBS_CMD_CREATE_AH:
		return create_ah(device, request, reply);
	case IB_USER_VERBS_CMD_DESTROY_AH:
		return 0;
	}
	return EOPNOTSUPP;
}

#define RELEASE(table) \
	EACH(slot, table) \
		if (belongs(slot, device)) \
			((struct object *)slot)->pid = 0

// release_objects destroys what a closing device still has.
void release_objects(int device) {
	RELEASE(qps);
	RELEASE(srqs);
	RELEASE(cqs);
	RELEASE(mrs);
	RELEASE(pds);
}
