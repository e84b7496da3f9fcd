package direct

import (
	"sync/atomic"
	"unsafe"
)

// holds reports whether memory has so many bytes, and starts at such a multiple.
func holds(memory []byte, size int, alignment uintptr) bool {
	return len(memory) >= size && uintptr(unsafe.Pointer(unsafe.SliceData(memory)))%alignment == 0
}

// view returns memory that passed holds as values. They last as long as its queue.
func view[T segment | block | cqe | record | uint32](memory []byte) []T {
	var value T
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(memory))), len(memory)/int(unsafe.Sizeof(value)))
}

// lastByte reads the byte that the device writes to hand an entry over.
func (e *cqe) lastByte() uint32 { return atomic.LoadUint32((*uint32)(unsafe.Pointer(&e[60]))) >> 24 }

func bytesOf(blocks []block) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(blocks))), len(blocks)*blockSize)
}

func (b *block) bytes() *[blockSize]byte { return (*[blockSize]byte)(unsafe.Pointer(b)) }

func (s *segment) words() *[2]uint64 { return (*[2]uint64)(unsafe.Pointer(s)) }
