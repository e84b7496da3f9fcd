package rma

import (
	"fmt"

	"github.com/ucxgo/ucxgo/internal/cpu/fault"
	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/mem"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// Blocks reads the blocks of a caller's batch, which are of a type of the public API.
type Blocks struct {
	Len int
	At  func(i int) (r *Remote, offset uint64, data []byte)
}

// batch is the copy of its blocks that a transfer keeps.
type batch struct {
	blocks []block
	data   [][]byte // of each block; only the transfer's lease reads it
}

// NewBatch checks every block and chooses its protocol. It returns a transfer for the
// caller to [Transfer.Submit]. The caller holds the lock, has found the endpoint usable,
// and wraps the error.
func NewBatch(ce *core.Endpoint, op Op, blocks Blocks) (*Transfer, error) {
	e, first := Of(ce), 0
	if op == OpPut && blocks.Len > 1 {
		first = e.postSmallBlocks(blocks)
	}
	t := e.newTransfer(op)
	if i, err := t.addBlocks(blocks, first); err != nil {
		t.discard()
		return nil, fmt.Errorf("block %d: %w", i, err)
	}
	return t, nil
}

// postSmallBlocks is for a batch of puts that are all valid, and all small enough for one
// lane's [uct.Poster]. It posts them up to the last, whose completion then stands for all.
// It returns how many it has posted.
func (e *Endpoint) postSmallBlocks(blocks Blocks) (posted int) {
	var last *Remote
	for i := range blocks.Len {
		r, offset, data := blocks.At(i)
		if r == nil || r != last && !e.postsBlocks(r, last) || !r.postable(offset, len(data)) {
			return 0
		}
		last = r
	}
	if !e.unobstructed() {
		return 0
	}
	// The transfer meets a fault or an error again, and reports it.
	_ = fault.Catch(func() {
		var previous *Remote
		for ; posted < blocks.Len-1; posted++ {
			r, offset, data := blocks.At(posted)
			d := &r.direct
			if r != previous {
				previous = r
				if d.postLog != nil {
					d.postLog.beginRun(r, true)
				}
			}
			if err := d.poster.PostPut(d.args.Key, r.base+offset, data, uct.More); err != nil {
				return
			}
			region := r.worker.Leases.RecentRegion(data)
			if region == nil {
				region = r.worker.Leases.RegionForTransfer(data)
			}
			d.rangeIn(region).traffic.Count(len(data))
		}
	})
	// The transfer may never post the last, or not at once.
	e.notePut(last.direct.laneSet)
	e.worker.core.HoldBack()
	return posted
}

// postsBlocks reports whether blocks of r can be posted behind those of last, which may be nil.
func (e *Endpoint) postsBlocks(r, last *Remote) bool {
	return r.endpoint == e && r.direct.registered.upTo[OpPut] > 0 && (last == nil || r.direct.lane == last.direct.lane)
}

// addBlocks adds the blocks from first on. It returns the index of one that it refuses.
func (t *Transfer) addBlocks(blocks Blocks, first int) (int, error) {
	e := t.endpoint
	all := e.worker.batches.Get()
	t.batch = all
	for i := first; i < blocks.Len; i++ {
		r, offset, data := blocks.At(i)
		if r == nil || r.endpoint != e {
			return i, fmt.Errorf("%w: the region was not imported by this endpoint", ucs.ErrInvalid)
		}
		if err := r.check(t.op.needs(), offset, len(data)); err != nil {
			return i, err
		}
		all.blocks = append(all.blocks, block{remote: r, offset: offset, length: len(data)})
		all.data = append(all.data, data)
	}
	data := mem.Scattered(all.data)
	e.worker.core.Leases.Take(&t.Lease, &data, nil)
	for i := range all.blocks {
		if err := t.choose(&all.blocks[i], all.data[i]); err != nil {
			return first + i, err
		}
	}
	return 0, nil
}

func (w *Worker) recycleBatch(b *batch) {
	clear(b.blocks)
	clear(b.data)
	b.blocks, b.data = b.blocks[:0], b.data[:0]
	w.batches.Put(b)
}
