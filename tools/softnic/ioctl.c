// The methods that have no form in the write interface: UAR pages and firmware commands.
#include "internal.h"

#include <rdma/mlx5_user_ioctl_cmds.h>

static struct ib_uverbs_attr *attribute(struct ib_uverbs_ioctl_hdr *header, uint16_t id) {
	for (int i = 0; i < header->num_attrs; i++)
		if (header->attrs[i].attr_id == id)
			return &header->attrs[i];
	fatal("method %#x of object %#x lacks attribute %#x", header->method_id, header->object_id, id);
}

static int allocate_uar(struct ib_uverbs_ioctl_hdr *header) {
	if (softnic.no_write_combining && attribute(header, MLX5_IB_ATTR_UAR_OBJ_ALLOC_TYPE)->data == MLX5_IB_UAPI_UAR_ALLOC_TYPE_BF)
		return EOPNOTSUPP;
	if (!settings.uars)
		return ENOMEM;
	settings.uars--;
	*(uint64_t *)attribute(header, MLX5_IB_ATTR_UAR_OBJ_ALLOC_MMAP_OFFSET)->data = 0;
	*(uint32_t *)attribute(header, MLX5_IB_ATTR_UAR_OBJ_ALLOC_MMAP_LENGTH)->data = getpagesize();
	return 0;
}

// Offsets are in bits, as firmware's manual has them.
static int ask_firmware(struct ib_uverbs_ioctl_hdr *header) {
	enum { QUERY_HCA_CAP = 0x100, QUERY_HCA_VPORT_CONTEXT = 0x762, PORT = 0x4c, BODY = 0x80, HAS_SL_MASK = BODY + 0x138, SL_MASK = BODY + 0x290 };
	if (softnic.no_devx)
		return EPERM;
	const uint8_t *in = (void *)attribute(header, MLX5_IB_ATTR_DEVX_OTHER_CMD_IN)->data;
	const struct ib_uverbs_attr *reply = attribute(header, MLX5_IB_ATTR_DEVX_OTHER_CMD_OUT);
	uint8_t *out = memset((void *)reply->data, 0, reply->len);
	if (reply->len < SL_MASK / 8 + 2)
		return EINVAL;
	switch (in[0] << 8 | in[1]) {
	case QUERY_HCA_CAP: // the other bits of the byte are its opposite, so that a wrong bit shows
		out[HAS_SL_MASK / 8] = softnic.no_sl_mask ? 0x7f : 0x80;
		return 0;
	case QUERY_HCA_VPORT_CONTEXT:
		memcpy(out + SL_MASK / 8, &(uint16_t){htobe16(in[PORT / 8] == 1 ? softnic.adaptive_sls : 0)}, 2);
		return 0;
	}
	return EINVAL;
}

// ENOTTY sends libibverbs to the write interface.
int method(struct ib_uverbs_ioctl_hdr *header) {
	if (header->object_id == MLX5_IB_OBJECT_DEVX && header->method_id == MLX5_IB_METHOD_DEVX_OTHER)
		return ask_firmware(header);
	if (header->object_id != MLX5_IB_OBJECT_UAR)
		return ENOTTY;
	if (header->method_id == MLX5_IB_METHOD_UAR_OBJ_ALLOC)
		return allocate_uar(header);
	settings.uars++;
	return 0;
}
