package mmap

import (
	"os"

	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/internal/cpu/word"
)

// Discard frees the pages that lie wholly in b, which is writable shared memory. All who map
// them then read zeros.
func Discard(b []byte) error {
	page := os.Getpagesize()
	skip := int(-word.Address(b) & uintptr(page-1))
	if len(b) < skip+page {
		return nil
	}
	b = b[skip:]
	return Limit("free shared memory", unix.Madvise(b[:len(b)&^(page-1)], unix.MADV_REMOVE))
}
