package mmap

import (
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"
)

// mapAt is mmap(2). The mapping replaces at, unless that is nil.
func mapAt(at []byte, size, prot, flags, fd int, offset int64) ([]byte, error) {
	if at != nil {
		flags |= unix.MAP_FIXED
	}
	p, err := unix.MmapPtr(fd, offset, unsafe.Pointer(unsafe.SliceData(at)), uintptr(size), prot, flags)
	if err != nil {
		return nil, Limit(fmt.Sprintf("map %d bytes", size), err)
	}
	return unsafe.Slice((*byte)(p), size), nil
}

// Unmap ends a mapping that [Map] or [Alloc] made. It ignores an empty one.
func Unmap(b []byte) error {
	if len(b) == 0 {
		return nil
	}
	return Limit("unmap", unix.MunmapPtr(unsafe.Pointer(unsafe.SliceData(b)), uintptr(len(b))))
}
