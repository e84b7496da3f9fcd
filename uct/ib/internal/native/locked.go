package native

import (
	"math"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// lockedMemoryLimit returns how many bytes the process may lock, or 0 if that is unknown.
func lockedMemoryLimit() uint64 {
	var limit unix.Rlimit
	if mayLockAll() {
		return math.MaxUint64
	}
	if unix.Getrlimit(unix.RLIMIT_MEMLOCK, &limit) != nil {
		return 0
	}
	return limit.Cur
}

// mayLockAll reports whether we have CAP_IPC_LOCK, which counts only in the first user namespace.
func mayLockAll() bool {
	var sets [2]unix.CapUserData
	err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0])
	if err != nil || sets[0].Effective&(1<<unix.CAP_IPC_LOCK) == 0 {
		return false
	}
	ids, _ := os.ReadFile("/proc/self/uid_map")
	return slices.Equal(strings.Fields(string(ids)), []string{"0", "0", "4294967295"})
}
