package mmap

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/ucs"
)

// Limit adds op to the error of a system call. If a resource ran out, the
// result also wraps [ucs.ErrExhausted] and names the limit and its fix. It returns
// nil for nil.
func Limit(op string, err error) error {
	var fix string
	switch {
	case err == nil:
		return nil
	case errors.Is(err, unix.EMFILE), errors.Is(err, unix.ETOOMANYREFS):
		fix = "out of file descriptors; raise RLIMIT_NOFILE (ulimit -n), or use fewer regions and endpoints"
	case errors.Is(err, unix.ENFILE):
		fix = "the host is out of file descriptors; raise the sysctl fs.file-max"
	case errors.Is(err, unix.ENOMEM), errors.Is(err, unix.ENOBUFS):
		fix = "out of memory, address space or mappings; raise RLIMIT_AS (ulimit -v) or the sysctl vm.max_map_count"
	case errors.Is(err, unix.EFBIG):
		fix = "shared memory counts as a file; raise RLIMIT_FSIZE (ulimit -f)"
	default:
		return fmt.Errorf("%s: %w", op, err)
	}
	return fmt.Errorf("%s: %w: %s (%w)", op, ucs.ErrExhausted, fix, err)
}

// ShareOfDescriptors lowers a bound on connections to one part in so many of the descriptors that
// the process may open. Strangers that took them all would leave none to serve a client with.
func ShareOfDescriptors(bound int, parts uint64) int {
	const least = 8
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) != nil {
		return bound
	}
	return int(min(uint64(bound), max(limit.Cur/parts, least)))
}

// Descriptors is [Limit] for an error that may come from anywhere. It returns
// err itself, unless that stems from a lack of descriptors and has no fix in it yet.
func Descriptors(op string, err error) error {
	if !errors.Is(err, ucs.ErrExhausted) && (errors.Is(err, unix.EMFILE) || errors.Is(err, unix.ENFILE)) {
		return Limit(op, err)
	}
	return err
}
