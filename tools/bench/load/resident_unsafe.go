package main

import (
	"fmt"
	"os"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// residentShared returns the bytes that the kernel holds for this process's shared mappings,
// with each page counted once. Unlike Pss, that includes a page which has left our
// page tables and was not freed.
func residentShared() (int, error) {
	maps, err := os.ReadFile("/proc/self/maps")
	if err != nil {
		return 0, err
	}
	type page struct{ inode, offset uintptr }
	size, resident := uintptr(os.Getpagesize()), map[page]bool{}
	for line := range strings.Lines(string(maps)) {
		var start, end, offset, inode uintptr
		var rights, device string
		if _, err := fmt.Sscanf(line, "%x-%x %s %x %s %d", &start, &end, &rights, &offset, &device, &inode); err != nil {
			return 0, fmt.Errorf("the mapping %q: %w", line, err)
		}
		if !strings.HasSuffix(rights, "s") {
			continue
		}
		states := make([]byte, (end-start)/size)
		if _, _, errno := unix.Syscall(unix.SYS_MINCORE, start, end-start, uintptr(unsafe.Pointer(&states[0]))); errno != 0 {
			return 0, fmt.Errorf("mincore of %q: %w", line, errno)
		}
		for i, state := range states {
			if state&1 != 0 {
				resident[page{inode, offset + uintptr(i)*size}] = true
			}
		}
	}
	return len(resident) * int(size), nil
}
