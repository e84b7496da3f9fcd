package mmap

import (
	"fmt"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// AlignedPage maps one private page at a multiple of alignment, which is a power of two.
// It needs no more address space than that page. End it with [Unmap].
func AlignedPage(alignment uintptr) ([]byte, error) {
	size := os.Getpagesize()
	var hint uintptr
	for range 1 << 12 {
		// The kernel takes a hint if the place is free.
		p, _, errno := syscall.Syscall6(unix.SYS_MMAP, hint, uintptr(size), uintptr(protection(true)),
			unix.MAP_PRIVATE|unix.MAP_ANONYMOUS, ^uintptr(0), 0)
		if errno != 0 {
			return nil, Limit("map a page", errno)
		}
		page := unsafe.Slice(*(**byte)(unsafe.Pointer(&p)), size)
		if p%alignment == 0 {
			return page, nil
		}
		if err := Unmap(page); err != nil {
			return nil, err
		}
		if hint == 0 {
			hint = p &^ (alignment - 1)
		} else {
			hint -= alignment
		}
	}
	return nil, Limit(fmt.Sprintf("map a page at a multiple of %#x", alignment), unix.ENOMEM)
}
