//go:build race

package race

import (
	"sync/atomic"
	"syscall"
)

// Enabled reports whether the race detector is on.
const Enabled = true

// Shared by the process because two contexts in it have nothing else in common.
var order atomic.Uint64

// Sync is a release and an acquire on a word that the detector watches.
func Sync() { order.Add(1) }

var null, _ = syscall.Open("/dev/null", syscall.O_RDWR|syscall.O_CLOEXEC, 0)

// SyncIO is the same on the word that all reads and writes of descriptors share.
// It brackets an access for a peer, which a program may order by any socket.
func SyncIO() {
	_, _ = syscall.Write(null, nil)
	_, _ = syscall.Read(null, nil)
}
