// Package memcopy is the copy loop behind put and get on mapped memory.
package memcopy

import "github.com/ucxgo/ucxgo/internal/cpu/word"

const (
	// Below bulkSize nothing beats the runtime's copy.
	bulkSize = 1 << 10
	// Assembly cannot be preempted, so it gets at most chunkSize bytes at once.
	chunkSize = 256 << 10
)

// Copy copies src to dst, which have one length and may overlap. Sizes 1, 2, 4
// and 8 take one load and one store, so an aligned word is never seen torn. Its
// stores are ordered before a later atomic store, like ordinary ones.
func Copy(dst, src []byte) {
	if len(src) == 8 { // all that fits the compiler's budget for inlining
		*(*[8]byte)(dst) = [8]byte(src)
	} else {
		copyAny(dst, src)
	}
}

// ToRing is Copy for a destination that another core keeps reading.
func ToRing(dst, src []byte) {
	if len(src) < minTimedToRing {
		Copy(dst, src)
	} else {
		copyToRing(dst, src)
	}
}

// CopyPart is Copy for a piece of a transfer of whole bytes, which decides the method.
func CopyPart(dst, src []byte, whole int) {
	if len(src) < bulkSize {
		Copy(dst, src)
	} else {
		copyChosen(dst[:len(src):len(dst)], src, whole)
	}
}

func copyAny(dst, src []byte) {
	dst = dst[:len(src):len(dst)]
	switch n := len(src); {
	case n >= bulkSize && n < minTimed && apart(dst, src):
		copyChunk(dst, src, cached[0])
	case n >= bulkSize:
		copyChosen(dst, src, n)
	case n > 4:
		copy(dst, src)
	case n == 4:
		*(*[4]byte)(dst) = [4]byte(src)
	case n == 2:
		*(*[2]byte)(dst) = [2]byte(src)
	case n == 1:
		dst[0] = src[0]
	default:
		copy(dst, src)
	}
}

// method is a way to copy a chunk.
type method uint8

const (
	builtin method = iota // the only one for buffers that overlap
	vector                // AVX2
	ahead                 // AVX2 with prefetching
	repeat                // REP MOVSB
	stream                // AVX2 stores that bypass the cache
)

func apart(a, b []byte) bool {
	x, y, n := word.Address(a), word.Address(b), uintptr(len(b))
	return x-y >= n && y-x >= n
}

func copyBulk(dst, src []byte, m method) {
	if word.Address(dst)-word.Address(src) < uintptr(len(src)) { // dst starts inside src, so the end must go first
		for end := len(src); end > 0; end -= chunkSize {
			start := max(end-chunkSize, 0)
			copyChunk(dst[start:end], src[start:end], builtin)
		}
		return
	}
	if !apart(dst, src) {
		m = builtin
	}
	for len(src) > chunkSize {
		copyChunk(dst[:chunkSize], src[:chunkSize], m)
		dst, src = dst[chunkSize:], src[chunkSize:]
	}
	copyChunk(dst, src, m)
}
