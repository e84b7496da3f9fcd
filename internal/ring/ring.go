// Package ring is a queue of messages in shared memory, from one writer to one
// reader that do not trust each other.
//
// A record is an 8-byte header and the message, padded to a multiple of 32
// bytes. The header is written last and names the record's position, so the
// reader polls the very cache line that brings it a small message.
package ring

import (
	"errors"
	"sync/atomic"

	"github.com/ucxgo/ucxgo/internal/cpu/word"
)

// A ring's size is a power of two from MinSize to MaxSize. It also needs
// ControlSize bytes, and starts out all zero.
const (
	MinSize     = 4 << 10
	MaxSize     = 64 << 20
	ControlSize = 3 * linePair
)

const (
	linePair   = 128 // CPUs fetch cache lines in pairs
	recordUnit = 32
	headerSize = 8
	maxLength  = 1<<24 - 1
	largest    = 32<<10 + 64 - headerSize // a 32 KiB chunk and its protocol's header
	wrapID     = 0xff                     // a record that fills the rest of the ring
)

var (
	// ErrFull means that the reader has to make room first.
	ErrFull = errors.New("ring full")
	// ErrDamaged means that the other side wrote what a correct one cannot.
	ErrDamaged = errors.New("the shared ring is damaged")
)

// MaxMessage returns the largest message of a ring. A record takes at most a
// quarter, so a writer that finds no room has left the reader over half a ring
// to read, during which that publishes its position.
func MaxMessage(size int) int { return min(largest, size/4-headerSize) }

// control is the words beside the records. Positions count bytes for ever.
type control struct {
	written  *atomic.Uint64 // at the writer's last Flush
	read     *atomic.Uint64 // updated every quarter ring
	sleeping *atomic.Uint64 // the reader wants a bell after the next record
	waiting  *atomic.Uint64 // the writer wants a bell when read moves
	revoked  *atomic.Uint64 // see [Reader.Revoke]
	writing  *atomic.Uint64
}

// controlAt leaves out the third flag, which the first release sets and reads.
func controlAt(b []byte) control {
	flags := b[2*linePair:]
	return control{word.At64(b), word.At64(b[linePair:]), word.At64(flags), word.At64(flags[8:]), word.At64(flags[64:]), word.At64(flags[72:])}
}

// take clears a request for a bell, and reports whether there was one.
func take(flag *atomic.Uint64) bool { return flag.Load() != 0 && flag.Swap(0) != 0 }

// A header holds the stamp in bits 32 to 63, the id in 24 to 31 and the length
// below. A stamp is never 0, as fresh memory is.
func stamp(position uint64) uint64 { return uint64(uint32(position/recordUnit) | 1<<31) }

func header(position uint64, id uint8, length int) uint64 {
	return stamp(position)<<32 | uint64(id)<<24 | uint64(length)
}

func recordSize(length int) uint64 {
	return uint64(headerSize+length+recordUnit-1) &^ (recordUnit - 1)
}
