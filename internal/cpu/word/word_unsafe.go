// Package word gives addresses of, and atomic access to, plain bytes.
package word

import (
	"sync/atomic"
	"unsafe"
)

// Address returns the address of b's first byte.
func Address(b []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(b))) }

// Within reports whether b starts inside outer, and ends there too.
func Within(b, outer []byte) bool {
	offset := Address(b) - Address(outer)
	return offset < uintptr(len(outer)) && len(b) <= len(outer)-int(offset)
}

// At64 views b's first 8 bytes, which must be aligned, as an atomic word.
func At64(b []byte) *atomic.Uint64 { return (*atomic.Uint64)(unsafe.Pointer((*[8]byte)(b))) }

// At32 views b's first 4 bytes, which must be aligned, as an atomic word.
func At32(b []byte) *atomic.Uint32 { return (*atomic.Uint32)(unsafe.Pointer((*[4]byte)(b))) }
