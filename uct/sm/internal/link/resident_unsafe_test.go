package link

import (
	"os"
	"unsafe"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/internal/cpu/word"
)

// resident returns how much of the link's memory the kernel holds.
func (s trimming) resident() (bytes int) {
	memory := s.shared.memory
	pages := make([]byte, (len(memory)+os.Getpagesize()-1)/os.Getpagesize())
	_, _, errno := unix.Syscall(unix.SYS_MINCORE, word.Address(memory), uintptr(len(memory)), uintptr(unsafe.Pointer(&pages[0])))
	require.Zero(s.t, errno)
	for _, page := range pages {
		bytes += int(page&1) * os.Getpagesize()
	}
	return bytes
}
