//go:build !race && !purego

package memcopy

import "golang.org/x/sys/cpu"

// cached lists the methods that leave the destination in the cache. The first is the best
// for short copies.
var cached, canStream = func() (list []method, canStream bool) {
	if cpu.X86.HasAVX2 {
		list = append(list, vector, ahead)
	}
	if cpu.X86.HasERMS {
		list = append(list, repeat)
	}
	return append(list, builtin), cpu.X86.HasAVX2
}()

// The stack check of this call is where the goroutine can be preempted.
//
//go:noinline
func copyChunk(dst, src []byte, m method) {
	switch {
	case m == builtin || len(src) < 256:
		copy(dst, src)
	case m == vector:
		moveVector(&dst[0], &src[0], len(src))
	case m == ahead:
		moveAhead(&dst[0], &src[0], len(src))
	case m == repeat:
		moveRepeat(&dst[0], &src[0], len(src))
	default:
		moveStream(&dst[0], &src[0], len(src))
	}
}

// The moves need at least 256 bytes that do not overlap.

//go:noescape
func moveVector(dst, src *byte, n int)

//go:noescape
func moveAhead(dst, src *byte, n int)

//go:noescape
func moveRepeat(dst, src *byte, n int)

//go:noescape
func moveStream(dst, src *byte, n int)
