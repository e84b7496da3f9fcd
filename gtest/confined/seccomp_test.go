package confined_test

import (
	"testing"

	"golang.org/x/sys/unix"
)

// A filter binds the process that makes the call, and not its peers.
func TestCMADeniedBySeccomp(t *testing.T) {
	for _, call := range []int{unix.SYS_PROCESS_VM_READV, unix.SYS_PROCESS_VM_WRITEV} {
		filtered, free := start(t), start(t).open()
		filtered.do(order{Verb: "seccomp", N: call})
		filtered.open().do(free.connection())
		filtered.expect(free, paths{"shm", "shm", "a seccomp filter refuses"})
		free.do(filtered.connection())
		free.expect(filtered, best)
	}
}
