package rma

import (
	"fmt"

	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/mem"
	"github.com/ucxgo/ucxgo/ucs"
)

// Block is one put or get of a batch.
type Block struct {
	Remote *Remote
	Offset uint64
	Data   []byte
}

// Blocks reads the blocks of a caller's batch, which are of a type of the public API.
type Blocks struct {
	Len int
	At  func(i int) Block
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
	t := Of(ce).newTransfer(op)
	if i, err := t.addBlocks(blocks); err != nil {
		t.discard()
		return nil, fmt.Errorf("block %d: %w", i, err)
	}
	return t, nil
}

// addBlocks returns the index of the block that it refuses, if it does.
func (t *Transfer) addBlocks(blocks Blocks) (int, error) {
	e := t.endpoint
	all := e.worker.batches.Get()
	t.batch = all
	for i := range blocks.Len {
		b := blocks.At(i)
		if b.Remote == nil || b.Remote.endpoint != e {
			return i, fmt.Errorf("%w: the region was not imported by this endpoint", ucs.ErrInvalid)
		}
		if err := b.Remote.check(t.op.needs(), b.Offset, len(b.Data)); err != nil {
			return i, err
		}
		all.blocks = append(all.blocks, block{remote: b.Remote, offset: b.Offset, length: len(b.Data)})
		all.data = append(all.data, b.Data)
	}
	data := mem.Scattered(all.data)
	e.worker.core.Leases.Take(&t.Lease, &data, nil)
	for i := range all.blocks {
		if err := t.choose(&all.blocks[i], all.data[i]); err != nil {
			return i, err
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
