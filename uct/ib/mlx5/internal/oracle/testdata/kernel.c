// Just enough of the kernel's mlx5 driver for the real libibverbs and libmlx5 to
// open a device and make queues, as a library for LD_PRELOAD. Nothing consumes
// the queues, and registers are plain memory. Port 1 is InfiniBand, port 2 RoCE.
#define _GNU_SOURCE
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <linux/netlink.h>
#include <rdma/ib_user_verbs.h>
#include <rdma/mlx5-abi.h>
#include <rdma/mlx5_user_ioctl_cmds.h>
#include <rdma/rdma_user_ioctl_cmds.h>

#include "kernel.h"

struct fake_kernel fake_kernel;

// By descriptor. Each open device numbers its objects alike, so that twins match.
enum { MAX_FD = 1024 };
static struct file {
	int is_device, event_fd;
	uint32_t handles, cqs, qps;
} files[MAX_FD];

static int is_device(int fd) { return fd >= 0 && fd < MAX_FD && files[fd].is_device; }

static int fail(int error) {
	errno = error;
	return -1;
}

// The tests' sysfs gives the device the numbers of /dev/null.
static const char *redirect(const char *path) { return strncmp(path, "/dev/infiniband/", 16) ? path : "/dev/null"; }

// Without RDMA netlink, libibverbs looks for devices under $SYSFS_PATH.
int socket(int domain, int type, int protocol) {
	if (domain == AF_NETLINK && protocol == NETLINK_RDMA)
		return fail(EPROTONOSUPPORT);
	return syscall(SYS_socket, domain, type, protocol);
}

int stat(const char *path, struct stat *out) { return syscall(SYS_newfstatat, AT_FDCWD, redirect(path), out, 0); }

int open(const char *path, int flags, ...) {
	va_list rest;
	va_start(rest, flags);
	int mode = __OPEN_NEEDS_MODE(flags) ? va_arg(rest, int) : 0;
	va_end(rest);
	int fd = syscall(SYS_openat, AT_FDCWD, redirect(path), flags, mode);
	if (fd >= 0 && fd < MAX_FD)
		files[fd] = (struct file){.is_device = redirect(path) != path};
	return fd;
}

int __open_2(const char *path, int flags) { return open(path, flags); }

int close(int fd) {
	if (is_device(fd)) {
		if (files[fd].event_fd)
			syscall(SYS_close, files[fd].event_fd);
		files[fd] = (struct file){0};
	}
	return syscall(SYS_close, fd);
}

void *mmap(void *at, size_t size, int protection, int flags, int fd, off_t offset) {
	if (is_device(fd))
		flags = MAP_SHARED | MAP_ANONYMOUS, fd = -1, offset = 0;
	return (void *)syscall(SYS_mmap, at, size, protection, flags, fd, offset);
}

static void get_context(struct ib_uverbs_get_context_resp *reply) {
	int silent[2];
	socketpair(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, silent);
	close(silent[1]);
	reply->async_fd = silent[0];
	reply->num_comp_vectors = 1;
	*(struct mlx5_ib_alloc_ucontext_resp *)reply->driver_data = (struct mlx5_ib_alloc_ucontext_resp){
		.qp_tab_size = 1 << 24,
		.bf_reg_size = fake_kernel.no_blueflame ? 0 : 512,
		.tot_bfregs = 16,
		.num_dyn_bfregs = 64,
		.log_uar_size = 12,
		.num_uars_per_page = 1,
		.cache_line_size = 64,
		.max_sq_desc_sz = 1024,
		.max_rq_desc_sz = 512,
		.max_send_wqebb = 1 << 15,
		.max_recv_wr = 1 << 15,
		.max_srq_recv_wr = (1 << 15) - 1,
		.num_ports = 2,
		.cmds_supp_uhw = MLX5_USER_CMDS_SUPP_UHW_CREATE_AH,
	};
}

static void create_channel(struct file *file, struct ib_uverbs_create_comp_channel_resp *reply) {
	int ends[2];
	socketpair(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, ends);
	reply->fd = ends[0];
	file->event_fd = ends[1];
}

static void create_cq(struct file *file, const struct ib_uverbs_create_cq *request, struct ib_uverbs_create_cq_resp *reply) {
	reply->cq_handle = ++file->handles;
	reply->cqe = request->cqe;
	((struct mlx5_ib_create_cq_resp *)reply->driver_data)->cqn = 0xc1c200 + file->cqs++;
	fake_kernel.cq = request->user_handle;
	fake_kernel.event_fd = file->event_fd;
}

static void create_srq(struct file *file, const struct ib_uverbs_create_srq *request, struct ib_uverbs_create_srq_resp *reply) {
	reply->srq_handle = ++file->handles;
	reply->max_wr = request->max_wr;
	reply->max_sge = request->max_sge;
	((struct mlx5_ib_create_srq_resp *)reply->driver_data)->srqn = 0x77; // so a device has one
}

static void create_qp(struct file *file, const struct ib_uverbs_create_qp *request, struct ib_uverbs_create_qp_resp *reply) {
	*reply = (struct ib_uverbs_create_qp_resp){
		.qp_handle = ++file->handles,
		.qpn = 0xa1b200 + file->qps++,
		.max_send_wr = request->max_send_wr,
		.max_recv_wr = request->max_recv_wr,
		.max_send_sge = request->max_send_sge,
		.max_recv_sge = request->max_recv_sge,
		.max_inline_data = request->max_inline_data,
	};
	((struct mlx5_ib_create_qp_resp *)reply->driver_data)->bfreg_index = 1;
	fake_kernel.qp = request->user_handle;
	fake_kernel.qp_flags = ((const struct mlx5_ib_create_qp *)request->driver_data)->flags;
}

static void create_ah(struct file *file, struct ib_uverbs_create_ah_resp *reply) {
	reply->ah_handle = ++file->handles;
	memcpy(((struct mlx5_ib_create_ah_resp *)reply->driver_data)->dmac, "\x02\x11\x22\x33\x44\x55", 6);
}

static void query_port(const struct ib_uverbs_query_port *request, struct ib_uverbs_query_port_resp *reply) {
	enum { ACTIVE = 4, MTU_4096 = 5 };
	// The link layers happen to have their ports' numbers.
	*reply = (struct ib_uverbs_query_port_resp){.state = ACTIVE, .active_mtu = MTU_4096, .link_layer = request->port_num, .gid_tbl_len = 1};
}

// The commands of the write interface. Those not named succeed with a reply of zeros.
ssize_t write(int fd, const void *bytes, size_t size) {
	if (!is_device(fd))
		return syscall(SYS_write, fd, bytes, size);
	const struct ib_uverbs_cmd_hdr *header = bytes;
	if (header->command & IB_USER_VERBS_CMD_FLAG_EXTENDED)
		return fail(EOPNOTSUPP);
	const void *request = header + 1;
	void *reply = NULL;
	if (header->out_words) // then the request starts with the reply's address
		reply = memset((void *)*(const uint64_t *)request, 0, 4 * header->out_words);

	struct file *file = &files[fd];
	switch (header->command) {
	case IB_USER_VERBS_CMD_GET_CONTEXT:
		get_context(reply);
		break;
	case IB_USER_VERBS_CMD_QUERY_DEVICE:
		*(struct ib_uverbs_query_device_resp *)reply = (struct ib_uverbs_query_device_resp){.atomic_cap = 1, .phys_port_cnt = 2};
		break;
	case IB_USER_VERBS_CMD_QUERY_PORT:
		query_port(request, reply);
		break;
	case IB_USER_VERBS_CMD_CREATE_COMP_CHANNEL:
		create_channel(file, reply);
		break;
	case IB_USER_VERBS_CMD_CREATE_CQ:
		create_cq(file, request, reply);
		break;
	case IB_USER_VERBS_CMD_DESTROY_CQ: // libibverbs waits until this many are acknowledged
		((struct ib_uverbs_destroy_cq_resp *)reply)->comp_events_reported = fake_kernel.events;
		fake_kernel.events = 0;
		break;
	case IB_USER_VERBS_CMD_CREATE_SRQ:
		create_srq(file, request, reply);
		break;
	case IB_USER_VERBS_CMD_CREATE_QP:
		create_qp(file, request, reply);
		break;
	case IB_USER_VERBS_CMD_CREATE_AH:
		create_ah(file, reply);
		break;
	}
	return size;
}

// Offsets are in bits, as firmware's manual has them. SLs 1, 2 and 15 of port 1 route adaptively.
static int firmware(const uint8_t *in, uint8_t *out) {
	enum { QUERY_HCA_CAP = 0x100, QUERY_HCA_VPORT_CONTEXT = 0x762, BODY = 0x80 };
	switch (be16toh(*(const uint16_t *)in)) {
	case QUERY_HCA_CAP:
		out[(BODY + 0x138) / 8] = fake_kernel.no_sl_mask ? 0x7f : 0x80;
		return 0;
	case QUERY_HCA_VPORT_CONTEXT:
		*(uint16_t *)&out[(BODY + 0x290) / 8] = htobe16(in[0x4c / 8] == 1 ? 0x8006 : 0);
		return 0;
	}
	return fail(EINVAL);
}

// ENOTTY sends libibverbs to the write interface. Only DEVX has no such form.
int ioctl(int fd, unsigned long command, struct ib_uverbs_ioctl_hdr *header) {
	if (!is_device(fd))
		return syscall(SYS_ioctl, fd, command, header);
	if (header->object_id != MLX5_IB_OBJECT_DEVX || header->method_id != MLX5_IB_METHOD_DEVX_OTHER)
		return fail(ENOTTY);
	if (fake_kernel.no_devx)
		return fail(EPERM);
	return firmware((void *)header->attrs[0].data, (void *)header->attrs[1].data);
}
