package rc

import (
	"errors"

	"github.com/ucxgo/ucxgo/uct/ib/internal/adapter"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// cellSize is how much registered memory each request can have without taking a send buffer.
const cellSize = 64

// buffer names registered memory that a request holds: n+1 is send buffer n, and -n-1 is cell n.
type buffer int32

const noBuffer buffer = 0

// buffers is the registered memory that the send queues of an interface share.
type buffers struct {
	cells, copies *adapter.Pool
	// sink takes the results of atomics that nobody asks for.
	sink verbs.Segment
}

func (b *buffers) open(device *adapter.Device, t *tuning) (err error) {
	if b.cells, err = device.NewPool(t.requests+1, cellSize); err != nil {
		return err
	}
	sink, _ := b.cells.Get()
	b.sink = b.cells.Segment(sink, atomicSize)
	b.copies, err = device.NewPool(t.buffers, t.segment)
	return err
}

func (b *buffers) close() error { return errors.Join(b.cells.Close(), b.copies.Close()) }

// runningLow reports whether the send buffers should be got back soon.
func (b *buffers) runningLow() bool { return 4*b.copies.Free() < 3*b.copies.Count }

func (b *buffers) bytes(of buffer) []byte {
	if of < 0 {
		return b.cells.Bytes(int(-of - 1))
	}
	return b.copies.Bytes(int(of - 1))
}

// scratch gives a request n bytes of registered memory, for which it was admitted.
func (e *endpoint) scratch(r *request, n int) (region *verbs.Segment, data []byte) {
	b := &e.iface.tx.buffers
	if n <= cellSize {
		index, _ := b.cells.Get()
		r.buffer = buffer(-index - 1)
		return &b.cells.Region, b.cells.Bytes(index)[:n]
	}
	index, _ := b.copies.Get()
	r.buffer = buffer(index + 1)
	e.buffers++
	return &b.copies.Region, b.copies.Bytes(index)[:n]
}

// freeScratch undoes scratch.
func (e *endpoint) freeScratch(r *request) {
	if b := &e.iface.tx.buffers; r.buffer < 0 {
		b.cells.Put(int(-r.buffer - 1))
	} else {
		b.copies.Put(int(r.buffer - 1))
		e.buffers--
	}
	r.buffer, r.framed, r.payload = noBuffer, 0, nil
}

func segmentIn(region *verbs.Segment, data []byte) verbs.Segment {
	return verbs.Segment{Data: data, Address: adapter.AddressIn(region, data), Key: region.Key}
}
