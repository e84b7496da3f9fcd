//go:build !amd64 || race || purego

package memcopy

var cached, canStream = []method{builtin}, false

// The stack check of this call is where the goroutine can be preempted.
//
//go:noinline
func copyChunk(dst, src []byte, _ method) { copy(dst, src) }
