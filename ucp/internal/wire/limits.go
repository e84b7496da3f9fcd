package wire

import (
	"fmt"
	"slices"

	"github.com/ucxgo/ucxgo/ucs"
)

// MaxHandle bounds a worker address or key. The largest of either that ucxgo can
// make has about 16 KiB.
const MaxHandle = 64 << 10

// ParseCopy parses a copy of an address or key that a program has passed in.
func ParseCopy[T any](b []byte, parse func([]byte) (*T, error)) (*T, error) {
	if len(b) > MaxHandle {
		return nil, fmt.Errorf("%w: %d bytes, where an address or key has at most %d", ucs.ErrLimit, len(b), MaxHandle)
	}
	return parse(slices.Clone(b))
}
