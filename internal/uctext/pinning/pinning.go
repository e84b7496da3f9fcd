// Package pinning lets an adapter's domain tell ucp what its registrations cost, and which
// memory it cannot have.
package pinning

import (
	"fmt"

	"github.com/ucxgo/ucxgo/ucs"
)

// ErrUnpinnable is for memory that the CPU can access as required, so that copying would work.
var ErrUnpinnable = fmt.Errorf("%w: the kernel does not pin this mapping for an adapter, as with some shared mappings of files; "+
	"map the file with MAP_PRIVATE, or copy it into a Memory", ucs.ErrAccess)

// Domain is a [uct.Domain] whose registrations count as locked memory, even if another
// domain has pinned the same pages.
type Domain interface {
	// LockedMemoryLimit returns how many bytes the process may lock, or 0 if that is unknown.
	LockedMemoryLimit() uint64
}
