package native

// #include "library.h"
import "C"

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"sync"
	"syscall"
	"unsafe"

	"github.com/ucxgo/ucxgo/internal/seal"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/ucs/sysfs"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

type device struct {
	seal.Mark
	name  string
	calls *C.struct_library
	// mlx5 is libmlx5 if that drives the device. If it is nil, notMLX5 says why.
	mlx5    *C.struct_library
	notMLX5 error

	closing sync.Mutex
	// life is held for reading by calls that use the context, and pd is nil from
	// the moment that none may.
	life    sync.RWMutex
	pd      *C.struct_ux_pd
	context *C.struct_ux_context
	channel *C.struct_ux_comp_channel

	watchers []*watcher
	cqs      sync.Map // *C.struct_ux_cq to *cq
}

func (l *library) open(name string, onEvent func(verbs.Event)) (verbs.Device, error) {
	d := &device{name: name, calls: l.calls}
	var err error
	listErr := l.withDevices(func(list []*C.struct_ux_device) {
		switch i := slices.IndexFunc(list, func(c *C.struct_ux_device) bool { return nameOf(c) == name }); {
		case i < 0:
			err = syscall.ENODEV
		case list[i].transport_type == C.UX_TRANSPORT_IWARP:
			err = fmt.Errorf("iWARP is not supported%.0w", syscall.EOPNOTSUPP)
		default:
			d.mlx5, d.notMLX5 = l.mlx5For(list[i])
			err = d.start(list[i], onEvent)
		}
	})
	if err = errors.Join(listErr, err); err != nil {
		return nil, fmt.Errorf("open %s: %w", name, errors.Join(err, d.release()))
	}
	return d, nil
}

func (d *device) start(from *C.struct_ux_device, onEvent func(verbs.Event)) (err error) {
	d.life.Lock() // onEvent may call the device at once
	defer d.life.Unlock()
	if d.context, err = create("ibv_open_device", func() (*C.struct_ux_context, error) {
		context, errno := C.call_ibv_open_device(d.calls, from)
		return context, errno
	}); err != nil {
		return fmt.Errorf("%w; check that this process may read and write /dev/infiniband/uverbs*", err)
	}
	if d.channel, err = create("ibv_create_comp_channel", func() (*C.struct_ux_comp_channel, error) {
		channel, errno := C.call_ibv_create_comp_channel(d.calls, d.context)
		return channel, errno
	}); err != nil {
		return err
	}
	if err = d.watchEvents(onEvent); err != nil {
		return err
	}
	d.pd, err = create("ibv_alloc_pd", func() (*C.struct_ux_pd, error) {
		pd, errno := C.call_ibv_alloc_pd(d.calls, d.context)
		return pd, errno
	})
	return err
}

// Close waits for onEvent to return, so onEvent must not call it. While objects
// of the device are open, it fails and changes nothing.
func (d *device) Close() error {
	d.closing.Lock()
	defer d.closing.Unlock()
	if err := d.closeDomain(); err != nil {
		return err
	}
	return d.release()
}

func (d *device) closeDomain() error {
	d.life.Lock()
	defer d.life.Unlock()
	for range d.cqs.Range {
		return fmt.Errorf("a CQ of %s is still open: %w", d.name, syscall.EBUSY)
	}
	return destroy("ibv_dealloc_pd", &d.pd, func() C.int { return C.call_ibv_dealloc_pd(d.calls, d.pd) })
}

func (d *device) release() error {
	for _, w := range d.watchers {
		w.stop()
	}
	d.watchers = nil
	err := destroy("ibv_destroy_comp_channel", &d.channel, func() C.int { return C.call_ibv_destroy_comp_channel(d.calls, d.channel) })
	if d.context != nil {
		C.call_ibv_close_device(d.calls, d.context) // frees it whatever the result
		d.context, d.channel = nil, nil
	}
	return err
}

// ask is run for a call that needs the device open, about a port and an index.
func (d *device) ask(name string, port, index int, call func() (C.int, error)) error {
	d.life.RLock()
	defer d.life.RUnlock()
	switch {
	case d.pd == nil:
		return failed(name, errClosed)
	case uint(port) > math.MaxUint8 || uint(index) > math.MaxInt32:
		return failed(name, errPort)
	}
	return run(name, call)
}

// createOn is create for a call that needs the device open.
func createOn[T any](d *device, name string, call func() (*T, error)) (*T, error) {
	d.life.RLock()
	defer d.life.RUnlock()
	if d.pd == nil {
		return nil, failed(name, errClosed)
	}
	return create(name, call)
}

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
		Atomics: a.atomic_cap != 0,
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

type mr struct {
	seal.Mark
	device     *device
	handle     *C.struct_ux_mr
	lkey, rkey uint32
}

func (d *device) Register(buf []byte, iova uint64, access verbs.Access) (verbs.MR, error) {
	if len(buf) == 0 {
		return nil, fmt.Errorf("ibv_reg_mr: empty buffer: %w", syscall.EINVAL)
	}
	// Not every driver checks this, and those that don't then use the wrong bytes.
	if (uint64(uintptr(unsafe.Pointer(&buf[0])))-iova)%uint64(syscall.Getpagesize()) != 0 {
		return nil, fmt.Errorf("ibv_reg_mr: the iova's page offset is not the buffer's: %w", syscall.EINVAL)
	}
	handle, err := createOn(d, "ibv_reg_mr", func() (*C.struct_ux_mr, error) {
		handle, errno := C.call_ibv_reg_mr_iova(d.calls, d.pd, unsafe.Pointer(&buf[0]), C.size_t(len(buf)), C.uint64_t(iova), C.int(access))
		return handle, errno
	})
	if err != nil {
		return nil, err
	}
	return &mr{device: d, handle: handle, lkey: uint32(handle.lkey), rkey: uint32(handle.rkey)}, nil
}

func (m *mr) LKey() uint32 { return m.lkey }
func (m *mr) RKey() uint32 { return m.rkey }

func (m *mr) Close() error {
	return destroy("ibv_dereg_mr", &m.handle, func() C.int { return C.call_ibv_dereg_mr(m.device.calls, m.handle) })
}
