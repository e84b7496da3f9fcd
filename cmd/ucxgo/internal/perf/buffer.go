package perf

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/ucp"
)

// checkFits refuses a size that would end in the out-of-memory killer. Both
// sides may be on this machine, with two buffers each.
func checkFits(size uint64) error {
	var info unix.Sysinfo_t
	if err := unix.Sysinfo(&info); err != nil {
		return fmt.Errorf("find the size of memory: %w", err)
	}
	if limit := info.Totalram * uint64(info.Unit) / 5; size > limit {
		return fmt.Errorf("-s %d is too large: the limit is %d, a fifth of the machine's memory", size, limit)
	}
	return nil
}

// newBuffer returns at least size bytes with both remote rights, in whole pages.
func newBuffer(node *ucp.Context, kind string, size int) (*ucp.Memory, error) {
	const rights = ucp.RemoteRead | ucp.RemoteWrite
	page := os.Getpagesize()
	size = (size + page - 1) / page * page
	if kind == MemoryHeap {
		return node.Register(make([]byte, size), rights)
	}
	return node.Alloc(size, rights)
}
