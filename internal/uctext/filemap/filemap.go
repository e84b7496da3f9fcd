// Package filemap lets ucp give a domain a program's own file, for peers to map. That is not
// what [uct.Region.File] promises: it may shrink, and the region may lie anywhere in it.
package filemap

import (
	"os"

	"github.com/ucxgo/ucxgo/uct"
)

// Domain is a [uct.Domain] whose peers can map such a file. A context has at most one.
type Domain interface {
	// RegisterFile is Register for a region whose Data maps f from offset on. Peers may be
	// given f, which stays open until the registration is closed.
	RegisterFile(r uct.Region, f *os.File, offset int64) (uct.Registration, error)
}
