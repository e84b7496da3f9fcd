// The race detector would see this Peek, so its builds keep the assembly.

//go:build purego && !race

package cpu

import (
	"sync/atomic"
	"time"
	"unsafe"
)

var start = time.Now()

// Ticks reads the monotonic clock.
func Ticks() uint64 { return uint64(time.Since(start)) }

// Pause does nothing.
func Pause() {}

// Peek loads a byte that another process or a device writes, before any later load.
// Go has no atomic load of one byte, so it loads the aligned word around it.
func Peek(p *byte) byte {
	offset := int(uintptr(unsafe.Pointer(p)) % 4)
	word := atomic.LoadUint32((*uint32)(unsafe.Add(unsafe.Pointer(p), -offset)))
	return byte(word >> (8 * offset)) // amd64 and arm64 are little-endian
}
