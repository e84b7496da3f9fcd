//go:build !race && !purego

package memcopy

import "golang.org/x/sys/cpu"

// From these sizes on, source and destination evict each other from the core's own
// cache, and from the last one.
const (
	aheadSize  = 512 << 10
	streamSize = 12 << 20
)

func choose(size int) method {
	switch {
	case cpu.X86.HasAVX2 && size >= streamSize:
		return stream
	case cpu.X86.HasAVX2 && size >= aheadSize:
		return ahead
	case cpu.X86.HasAVX2:
		return vector
	case cpu.X86.HasERMS:
		return repeat
	}
	return builtin
}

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
