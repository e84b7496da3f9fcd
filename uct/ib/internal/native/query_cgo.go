package native

// #include "library.h"
import "C"

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"syscall"
	"unsafe"

	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/ucs/sysfs"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

func (d *device) Query() (verbs.DeviceAttr, error) {
	var a C.struct_ux_device_attr
	if err := d.ask("ibv_query_device", 0, 0, func() (C.int, error) {
		return C.call_ibv_query_device(d.calls, d.context, &a), nil
	}); err != nil {
		return verbs.DeviceAttr{}, err
	}
	return verbs.DeviceAttr{
		Driver: driverOf(sysfs.Host(), d.name),
		GUID:   binary.BigEndian.Uint64((*[8]byte)(unsafe.Pointer(&a.node_guid))[:]),
		Ports:  int(a.phys_port_cnt),
		MaxQP:  int(a.max_qp), MaxCQ: int(a.max_cq), MaxSRQ: int(a.max_srq), MaxMR: int(a.max_mr), MaxAH: int(a.max_ah),
		MaxQPWR: int(a.max_qp_wr), MaxSRQWR: int(a.max_srq_wr), MaxCQE: int(a.max_cqe), MaxSGE: int(a.max_sge),
		MaxReadsIn: int(a.max_qp_rd_atom), MaxReadsOut: int(a.max_qp_init_rd_atom),
		Atomics: a.atomic_cap != 0, MaxMRSize: uint64(a.max_mr_size),
	}, nil
}

func (d *device) QueryPort(port int) (verbs.PortAttr, error) {
	var a C.struct_ux_port_attr
	err := d.ask("ibv_query_port", port, 0, func() (C.int, error) {
		return C.call_ibv_query_port(d.calls, d.context, C.uint8_t(port), &a), nil
	})
	return verbs.PortAttr{
		State: verbs.PortState(a.state), LinkLayer: verbs.LinkLayer(a.link_layer), MTU: verbs.MTU(a.active_mtu),
		LID: uint16(a.lid), GIDTableLen: int(a.gid_tbl_len), PKeyTableLen: int(a.pkey_tbl_len),
		MaxMessage: uint32(a.max_msg_sz), Bandwidth: bandwidth(uint8(a.active_width), uint8(a.active_speed)),
		NeedsGRH: a.flags&C.UX_QPF_GRH_REQUIRED != 0,
	}, err
}

func (d *device) QueryGID(port, index int) (verbs.GID, error) {
	var gid C.union_ux_gid
	err := d.ask("ibv_query_gid", port, index, func() (C.int, error) {
		result, errno := C.call_ibv_query_gid(d.calls, d.context, C.uint8_t(port), C.int(index), &gid)
		return result, errno
	})
	return verbs.GID(gid), err
}

func (d *device) QueryGIDType(port, index int) (verbs.GIDType, error) {
	if d.calls._ibv_query_gid_ex == nil {
		return 0, fmt.Errorf("libibverbs lacks ibv_query_gid_ex: %w%.0w", ucs.ErrUnsupported, syscall.EOPNOTSUPP)
	}
	var e C.struct_ux_gid_entry
	err := d.ask("ibv_query_gid_ex", port, index, func() (C.int, error) {
		return C.call__ibv_query_gid_ex(d.calls, d.context, C.uint32_t(port), C.uint32_t(index), &e, 0, C.sizeof_struct_ux_gid_entry), nil
	})
	return verbs.GIDType(e.gid_type), err
}

func (d *device) QueryPKey(port, index int) (uint16, error) {
	var key C.uint16_t // big-endian
	err := d.ask("ibv_query_pkey", port, index, func() (C.int, error) {
		result, errno := C.call_ibv_query_pkey(d.calls, d.context, C.uint8_t(port), C.int(index), &key)
		return result, errno
	})
	return bits.ReverseBytes16(uint16(key)), err
}
