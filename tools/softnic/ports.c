// The device and its ports. Port n has LID n and the GID fe80::n, or on RoCE
// the address 127.0.0.n. scripts/softnic writes the same into sysfs.
#include "internal.h"

union ibv_gid gid_of(uint32_t port) {
	if (settings.roce[port])
		return (union ibv_gid){.raw = {[10] = 0xff, 0xff, 127, 0, 0, port}};
	return (union ibv_gid){.raw = {0xfe, 0x80, [15] = port}};
}

// reaches reports whether a packet that leaves one port by a path arrives at the other.
bool reaches(uint32_t from, const struct path *path, uint32_t to) {
	union ibv_gid gid = gid_of(to);
	if (settings.roce[from] != settings.roce[to] || (path->global && memcmp(&path->gid, &gid, sizeof gid)))
		return false;
	return settings.roce[to] ? path->global : path->lid == to;
}

void query_device(struct ib_uverbs_query_device_resp *reply) {
	enum { MELLANOX = 0x2c9, CONNECTX_5 = 4119 };
	*reply = (struct ib_uverbs_query_device_resp){
		.node_guid = htobe64(1), .vendor_id = MELLANOX, .vendor_part_id = CONNECTX_5,
		.phys_port_cnt = settings.ports, .max_pkeys = 1,
		.max_pd = MAX_OBJECTS - 1, .max_ah = 1 << 30,
		.max_mr = MAX_OBJECTS - 1, .max_mr_size = UINT64_MAX,
		.max_cq = MAX_OBJECTS - 1, .max_cqe = (1 << 22) - 1,
		.max_srq = MAX_OBJECTS - 1, .max_srq_wr = MAX_RING - 1, .max_srq_sge = 31,
		.max_qp = MAX_OBJECTS - 1, .max_qp_wr = MAX_RING, .max_sge = 30, .max_sge_rd = 30,
		.max_qp_rd_atom = MAX_READS, .max_qp_init_rd_atom = MAX_READS, .atomic_cap = IBV_ATOMIC_HCA,
	};
}

int query_port(uint32_t port, struct ib_uverbs_query_port_resp *reply) {
	enum { WIDTH_4X = 2, SPEED_EDR = 32, LINK_UP = 5 };
	if (port < 1 || port > (uint32_t)settings.ports)
		return EINVAL;
	bool roce = settings.roce[port];
	*reply = (struct ib_uverbs_query_port_resp){
		.state = IBV_PORT_ACTIVE, .phys_state = LINK_UP, .active_width = WIDTH_4X, .active_speed = SPEED_EDR,
		.max_mtu = IBV_MTU_4096, .active_mtu = IBV_MTU_4096, .max_msg_sz = MAX_MESSAGE,
		.gid_tbl_len = 1, .pkey_tbl_len = 1, .lid = roce ? 0 : port,
		.link_layer = roce ? IBV_LINK_LAYER_ETHERNET : IBV_LINK_LAYER_INFINIBAND,
		.flags = roce ? IBV_QPF_GRH_REQUIRED : 0,
	};
	return 0;
}
