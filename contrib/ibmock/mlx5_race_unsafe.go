//go:build race

package ibmock

import (
	"runtime"
	"unsafe"
)

// copyUnwatched writes memory that a driver gave back through a doorbell record,
// which the race detector does not take for synchronisation.
//
//go:norace
func copyUnwatched(to, from []byte) {
	runtime.RaceReadRange(unsafe.Pointer(unsafe.SliceData(from)), len(from))
	for i := range min(len(to), len(from)) {
		to[i] = from[i]
	}
}

// publish stores an aligned word after all earlier stores. Whoever loads it
// atomically is ordered after all that the device has done to their buffers.
//
//go:norace
func publish(to, from []byte) {
	runtime.RaceReleaseMerge(unsafe.Pointer(&to[0]))
	runtime.RaceAcquire(unsafe.Pointer(&to[0])) // its lock is the processor's barrier
	*(*uint32)(unsafe.Pointer(&to[0])) = *(*uint32)(unsafe.Pointer(&from[0]))
}
