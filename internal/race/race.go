//go:build race

package race

import "sync/atomic"

// Enabled reports whether the race detector is on.
const Enabled = true

// Shared by the process because two contexts in it have nothing else in common.
var order atomic.Uint64

// Sync is a release and an acquire on a word that the detector watches.
func Sync() { order.Add(1) }
