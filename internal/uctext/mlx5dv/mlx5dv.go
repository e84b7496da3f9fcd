// Package mlx5dv is how a device hands the memory of its queues to the mlx5
// transports, as libmlx5's mlx5dv_init_obj does. It extends package verbs for both
// libibverbs and ibmock, which is why it stands outside uct/ib.
package mlx5dv

import "github.com/ucxgo/ucxgo/uct/ib/verbs"

// MaxInlineResponse is the largest reply that a completion can hold. On a QP whose
// InlineResponse is not 0, reads and atomics up to this size must be signalled, or
// their replies may be lost.
const MaxInlineResponse = 64

// Direct is a [verbs.Device] that may hand over rings. Once it has, the object is
// no longer posted to or polled through package verbs, but still modified and
// closed. The memory is valid until then. Its fields are big-endian.
//
// To be clean under the race detector on ibmock, a driver reads a completion's last
// four bytes with an atomic load.
type Direct interface {
	// OpenRings says why this device's queues cannot be driven directly, or returns
	// the Queues whose objects the other methods take.
	OpenRings() (verbs.Queues, error)
	CQRing(verbs.CQ) (CQRing, error)
	QPRings(verbs.QP) (QPRings, error)
	SRQRing(verbs.SRQ) (SRQRing, error)
	// AddressVector returns the 48 bytes that stand for a handle in a UD entry.
	AddressVector(verbs.AH) ([48]byte, error)
	// AdaptiveSLs has bit n set if SL n may deliver out of order on a port.
	AdaptiveSLs(port int) (uint16, error)
}

// Ring is a circular array. Count is a power of two.
type Ring struct {
	Memory        []byte
	Count, Stride int
}

// Register is part of a device's address space that is written, never read.
type Register struct {
	Memory []byte
	// Written, if not nil, must be called after each store. It is how a software
	// device sees one; hardware has none.
	Written func(offset, length int)
}

// CQRing is a completion queue's memory. Its notify function still follows each
// arming.
type CQRing struct {
	Ring
	Number uint32
	Record []byte   // the doorbell record: consumer index, then the arm word
	UAR    Register // the page; arming writes at 0x20
}

// QPRings is a queue pair's memory.
type QPRings struct {
	Send, Receive Ring   // Receive is empty with an SRQ
	Record        []byte // the doorbell record: receive count, then send count
	// Doorbell is two halves of BlueFlame bytes each, or 8 bytes if BlueFlame is 0.
	// QPs may share one, and then have the same Doorbell.Memory.
	Doorbell  Register
	BlueFlame int
}

// SRQRing is a shared receive queue's memory, with its free list from Head to Tail.
type SRQRing struct {
	Ring
	Record     []byte
	Head, Tail int
}
