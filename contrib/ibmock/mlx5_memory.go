package ibmock

import (
	"encoding/binary"
	"math/bits"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/internal/cpu/word"
	"github.com/ucxgo/ucxgo/internal/uctext/mlx5dv"
)

// recordBytes is the room of a doorbell record, before the rings of its mapping.
const recordBytes = 64

// mapMemory gives memory for a driver to write. The race detector, which cannot
// see a driver's barriers, does not watch it, and a use after Close faults.
func mapMemory(size int) ([]byte, error) {
	memory, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return nil, refuse(unix.ENOMEM, "map %d bytes of rings: %v", size, err)
	}
	return memory, nil
}

func unmap(memory []byte) { _ = unix.Munmap(memory) } // it fails only for what is not mapped

func powerOfTwo(atLeast int) int { return 1 << bits.Len(uint(max(atLeast, 1)-1)) }

func entryOf(r *mlx5dv.Ring, index int) []byte {
	return r.Memory[index&(r.Count-1)*r.Stride:][:r.Stride]
}

func loadRecord(record []byte) uint32 {
	var b [4]byte
	binary.NativeEndian.PutUint32(b[:], word.At32(record).Load())
	return be.Uint32(b[:])
}

// recordAhead returns by how much a record that may be changing is past base. It
// doubts more than limit for a while: a -race build stores a word byte by byte.
func recordAhead(record []byte, base, mask uint32, limit int) (n int) {
	for range 100 {
		if n = int((loadRecord(record) - base) & mask); n <= limit {
			break
		}
		runtime.Gosched()
	}
	return n
}
