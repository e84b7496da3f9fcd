package mmap

import (
	"os"

	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/internal/cpu/word"
)

// PageSize is the size of an ordinary page.
var PageSize = os.Getpagesize()

// Discard frees the pages that lie wholly in b, which is writable shared memory. All who map
// them then read zeros.
func Discard(b []byte) error {
	skip := int(-word.Address(b) & uintptr(PageSize-1))
	if len(b) < skip+PageSize {
		return nil
	}
	b = b[skip:]
	return Limit("free shared memory", unix.Madvise(b[:len(b)&^(PageSize-1)], unix.MADV_REMOVE))
}
