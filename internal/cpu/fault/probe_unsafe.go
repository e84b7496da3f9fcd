package fault

import (
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/internal/cpu/word"
)

// From linux/futex.h.
const (
	futexCompareRequeue = 4 | futexPrivate
	futexWakeOp         = 5 | futexPrivate
	futexPrivate        = 128
	futexOrZero         = 2 << 28 // FUTEX_OP(FUTEX_OP_OR, 0, FUTEX_OP_CMP_EQ, 0)
)

// Probe returns [Err] unless every page of b can be read, and written if write is
// set. The kernel tries a word of each, at a system call a page. It changes no byte,
// even under another writer, and the race detector sees no access.
func Probe(b []byte, write bool) error {
	var unused uint32
	start := word.Address(b)
	for at := start; at < start+uintptr(len(b)); at = (at + minPage) &^ (minPage - 1) {
		target, skew := unsafe.Pointer(&b[at-start]), at%4 // a futex is aligned
		var errno unix.Errno
		if write {
			_, _, errno = unix.RawSyscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(&unused)), futexWakeOp, 0, 0,
				uintptr(target)-skew, futexOrZero)
		} else {
			_, _, errno = unix.RawSyscall6(unix.SYS_FUTEX, uintptr(target)-skew, futexCompareRequeue, 0, 0,
				uintptr(unsafe.Pointer(&unused)), 0)
		}
		if errno == unix.EFAULT {
			return Err
		}
	}
	return nil
}
