package ucp

import (
	"context"

	"github.com/ucxgo/ucxgo/ucp/internal/batch"
	"github.com/ucxgo/ucxgo/ucp/internal/rma"
)

// Block is one put or get of a [Batch].
type Block struct {
	Remote *Remote
	Offset uint64
	Data   []byte
}

// Batch is puts, or gets, that have one completion. They are unordered among
// themselves, and may name any regions that the endpoint has imported. All are
// checked before any moves; a batch that fails after that may be partly applied.
type Batch struct {
	// Blocks, like their data, belong to the library until the batch has ended.
	Blocks []Block
	// Notice, if not nil, is sent after them. It is a message: its header is limited as
	// in [Endpoint.SendActive], and a peer that receives none will hold later batches up.
	Notice *Notice
}

// Notice is an active message, which the peer gets only if and when all of a [Batch] has landed.
type Notice struct {
	ID     uint16 // as for [Worker.RecvActive]
	Header []byte // the library's until the batch has ended
	// Payload is the library's for as long. If it is a rendezvous, the batch ends only
	// when the peer has received it.
	Payload []byte
}

func (b *Batch) block(i int) (r *rma.Remote, offset uint64, data []byte) {
	block := &b.Blocks[i]
	return block.Remote.rma(), block.Offset, block.Data
}

func (e *Endpoint) runBatch(ctx context.Context, op rma.Op, b Batch) error {
	return batch.Run(ctx, e.core(), op, rma.Blocks{Len: len(b.Blocks), At: b.block}, (*batch.Notice)(b.Notice))
}

func (e *Endpoint) startBatch(op rma.Op, b Batch) (Request, error) {
	return request(batch.Start(e.core(), op, rma.Blocks{Len: len(b.Blocks), At: b.block}, (*batch.Notice)(b.Notice)))
}

// PutBatch is [Remote.Put] for each block.
func (e *Endpoint) PutBatch(ctx context.Context, b Batch) error { return e.runBatch(ctx, rma.OpPut, b) }

// GetBatch is [Remote.Get] for each block.
func (e *Endpoint) GetBatch(ctx context.Context, b Batch) error { return e.runBatch(ctx, rma.OpGet, b) }

// StartPutBatch starts an [Endpoint.PutBatch].
func (e *Endpoint) StartPutBatch(b Batch) (Request, error) { return e.startBatch(rma.OpPut, b) }

// StartGetBatch starts an [Endpoint.GetBatch].
func (e *Endpoint) StartGetBatch(b Batch) (Request, error) { return e.startBatch(rma.OpGet, b) }
