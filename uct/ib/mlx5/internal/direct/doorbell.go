package direct

import (
	"sync"

	"github.com/ucxgo/ucxgo/internal/uctext/mlx5dv"
)

const (
	doorbellSize = 8
	recordSize   = 8
)

// register is what the QPs that share a doorbell register share.
type register struct {
	// The assembly owns these. Go never preempts it, so the lock is held briefly.
	locked uint32
	half   uint32 // all zeros or all ones

	software sync.Mutex // keeps a store and its Written together
	_        [48]byte   // the rest of a cache line
}

// doorbell is one QP's way to its register.
type doorbell struct {
	shared     *register
	target     *byte
	start, end *byte // the first and the last byte of the send ring
	blueFlame  uint32
	written    func(offset, length int)
}

func (q *queues) newDoorbell(r *mlx5dv.QPRings) (doorbell, error) {
	if r.BlueFlame < 0 || r.BlueFlame%blockSize != 0 || !holds(r.Doorbell.Memory, max(2*r.BlueFlame, doorbellSize), 8) {
		return doorbell{}, unknownLayout("a doorbell of %d bytes, with %d for BlueFlame", len(r.Doorbell.Memory), r.BlueFlame)
	}
	target := &r.Doorbell.Memory[0]
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.registers[target] == nil {
		q.registers[target] = new(register)
	}
	return doorbell{
		shared: q.registers[target], target: target, blueFlame: uint32(r.BlueFlame), written: r.Doorbell.Written,
		start: &r.Send.Memory[0], end: &r.Send.Memory[r.Send.Count*blockSize-1],
	}, nil
}

// ringSoftware is tryRing for a software device, which must be told of the stores.
func (d *doorbell) ringSoftware(entry *segment, blocks uint32) {
	d.shared.software.Lock()
	defer d.shared.software.Unlock()
	offset := d.shared.half & d.blueFlame
	tryRing(d, entry, blocks) // nobody else can hold it
	d.written(int(offset), int(max(blocks*blockSize, doorbellSize)))
}

// tryRing gives the device so many blocks of an entry, or with 0 its first 8 bytes, unless
// the register is locked. The stores follow all earlier ones, and have left this CPU before
// another gets the register.
//
//go:noescape
func tryRing(d *doorbell, entry *segment, blocks uint32) bool

// writeRegister stores 8 bytes at once, after all earlier stores, and flushes them.
//
//go:noescape
func writeRegister(target *byte, value uint64)
