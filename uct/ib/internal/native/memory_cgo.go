package native

// #include "library.h"
import "C"

import (
	"fmt"
	"syscall"
	"unsafe"

	"github.com/ucxgo/ucxgo/internal/seal"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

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
		start, size, rights := unsafe.Pointer(&buf[0]), C.size_t(len(buf)), access&^verbs.RelaxedOrdering
		// Only this call drops the flag if the kernel does not know it.
		if rights != access && d.calls.ibv_reg_mr_iova2 != nil {
			flags := C.unsigned(rights) | C.UX_ACCESS_RELAXED_ORDERING
			handle, errno := C.call_ibv_reg_mr_iova2(d.calls, d.pd, start, size, C.uint64_t(iova), flags)
			return handle, errno
		}
		handle, errno := C.call_ibv_reg_mr_iova(d.calls, d.pd, start, size, C.uint64_t(iova), C.int(rights))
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
