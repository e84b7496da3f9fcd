package verbs

// MLX5 is a [Device] that may hand over the memory of its queues, as libmlx5's
// mlx5dv_init_obj does. Once it has, the object is no longer posted to or polled
// through this package, but still modified and closed. The memory is valid until
// then. Its fields are big-endian.
type MLX5 interface {
	// OpenRings says why this device's queues cannot be driven directly, or returns
	// the Queues whose objects the other methods take.
	OpenRings() (Queues, error)
	CQRing(CQ) (CQRing, error)
	QPRings(QP) (QPRings, error)
	SRQRing(SRQ) (SRQRing, error)
	// AddressVector returns the 48 bytes that stand for a handle in a UD entry.
	AddressVector(AH) ([48]byte, error)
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
