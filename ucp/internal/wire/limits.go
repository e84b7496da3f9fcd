package wire

import (
	"crypto/rand"
	"fmt"
	"slices"

	"github.com/ucxgo/ucxgo/ucs"
)

// MaxHandle bounds a worker address or key. The largest of either that ucxgo can
// make has about 24 KiB.
const MaxHandle = 64 << 10

// ParseCopy parses a copy of an address or key that a program has passed in.
func ParseCopy[T any](b []byte, parse func([]byte) (*T, error)) (*T, error) {
	if len(b) > MaxHandle {
		return nil, fmt.Errorf("%w: %d bytes, where an address or key has at most %d", ucs.ErrLimit, len(b), MaxHandle)
	}
	return parse(slices.Clone(b))
}

// RandomID returns an id that nobody can guess. It is never 0, which means "none" on the wire.
func RandomID() uint64 {
	var b [8]byte
	rand.Read(b[:])
	return max(le.Uint64(b[:]), 1)
}
