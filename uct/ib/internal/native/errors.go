//go:build cgo

package native

import (
	"fmt"
	"syscall"

	"github.com/ucxgo/ucxgo/ucs"
)

// Mistakes that libibverbs would answer with a crash.
var (
	errClosed  = fmt.Errorf("%w%.0w", ucs.ErrClosed, syscall.EINVAL)
	errForeign = fmt.Errorf("a queue or address handle is missing, closed or another device's: %w", syscall.EINVAL)
	errPort    = fmt.Errorf("no such port or table entry: %w", syscall.EINVAL)
)
