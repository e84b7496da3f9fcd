//go:build amd64 && !race && !purego

package word

import (
	"sync/atomic"
	"unsafe"
)

// Release stores v after all earlier loads and stores. Unlike an atomic store it
// is no fence against later loads, and does not wait until it has won the cache
// line. On amd64 any aligned store does that, and Go's compiler keeps their order.
func Release(p *atomic.Uint64, v uint64) { *(*uint64)(unsafe.Pointer(p)) = v }

// ReleaseLow clears the low 32 bits in the same way, and leaves the others.
func ReleaseLow(p *atomic.Uint64) { *(*uint32)(unsafe.Pointer(p)) = 0 }
