package ucp

import (
	"context"
	"fmt"
	"runtime"

	"github.com/ucxgo/ucxgo/internal/cpu/fault"
	"github.com/ucxgo/ucxgo/ucp/internal/proto"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// Put writes src at offset. When it returns nil, the target has accepted the
// bytes and later operations on the endpoint see them. Call [Endpoint.Flush]
// before telling the target by other means.
//
// If ctx ends first, it is given up as in [Request.Wait], which on an adapter can
// cost the endpoint, for all who share it. That holds for gets, atomics and batches too.
func (r *Remote) Put(ctx context.Context, offset uint64, src []byte) error {
	m := r.mapped(RemoteWrite, offset, len(src))
	if m != nil && ctx.Err() == nil && r.copyMapped(m, m.Data[offset:][:len(src)], src, src) {
		return nil
	}
	return r.endpoint.transfer(ctx, OpPut, Block{r, offset, src}, Batch{})
}

// Get fills dst from offset.
func (r *Remote) Get(ctx context.Context, offset uint64, dst []byte) error {
	m := r.mapped(RemoteRead, offset, len(dst))
	if m != nil && ctx.Err() == nil && r.copyMapped(m, dst, m.Data[offset:][:len(dst)], dst) {
		return nil
	}
	return r.endpoint.transfer(ctx, OpGet, Block{r, offset, dst}, Batch{})
}

// StartPut starts a [Remote.Put]. Leave src untouched until the request has been
// waited for.
func (r *Remote) StartPut(offset uint64, src []byte) (Request, error) {
	m := r.mapped(RemoteWrite, offset, len(src))
	if m != nil && r.copyMapped(m, m.Data[offset:][:len(src)], src, src) {
		return r.endpoint.worker.finished(0), nil
	}
	return r.endpoint.startTransfer(OpPut, Block{r, offset, src}, Batch{})
}

// StartGet starts a [Remote.Get]. Leave dst alone until the request has been
// waited for.
func (r *Remote) StartGet(offset uint64, dst []byte) (Request, error) {
	m := r.mapped(RemoteRead, offset, len(dst))
	if m != nil && r.copyMapped(m, dst, m.Data[offset:][:len(dst)], dst) {
		return r.endpoint.worker.finished(0), nil
	}
	return r.endpoint.startTransfer(OpGet, Block{r, offset, dst}, Batch{})
}

// mapped returns the mapping for a put or get that takes no lock, and stillMapped
// follows the access. For anything unusual they give nil or false, and the locked
// path then says what it is: a mapping that has gone stays gone, so that path repeats
// only an access that faulted. Its count comes before stillMapped, or the end of the endpoint
// could miss it.
func (r *Remote) mapped(need Access, offset uint64, size int) *uct.Mapping {
	if m := r.mappedTransfers.Load(); m != nil && r.permits(need, offset, size) && r.open(m) {
		return m
	}
	return nil
}

// copyMapped performs a put or get whose caller's buffer is local, and reports whether
// it has succeeded.
func (r *Remote) copyMapped(m *uct.Mapping, dst, src, local []byte) bool {
	var err error
	if len(local) < minLeasedCopy {
		err = fault.Copy(dst, src)
	} else {
		err = r.endpoint.worker.context.copies.copy(dst, src, local)
	}
	if err != nil {
		return false
	}
	if r.tally.Add(len(local)) {
		r.tally.Totals()
	}
	return r.stillMapped(m)
}

func (r *Remote) stillMapped(m *uct.Mapping) bool {
	return intact(m) && r.mappedTransfers.Load() != nil
}

func (r *Remote) open(m *uct.Mapping) bool { return !r.endpoint.slow.Load() && m.Valid() }

// intact follows an access, which may have hit pages that replaced the region's.
func intact(m *uct.Mapping) bool {
	valid := m.Valid()
	runtime.KeepAlive(m)
	return valid
}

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

// PutBatch is [Remote.Put] for each block.
func (e *Endpoint) PutBatch(ctx context.Context, b Batch) error {
	return e.transfer(ctx, OpPut, Block{}, b)
}

// GetBatch is [Remote.Get] for each block.
func (e *Endpoint) GetBatch(ctx context.Context, b Batch) error {
	return e.transfer(ctx, OpGet, Block{}, b)
}

// StartPutBatch starts an [Endpoint.PutBatch].
func (e *Endpoint) StartPutBatch(b Batch) (Request, error) {
	return e.startTransfer(OpPut, Block{}, b)
}

// StartGetBatch starts an [Endpoint.GetBatch].
func (e *Endpoint) StartGetBatch(b Batch) (Request, error) {
	return e.startTransfer(OpGet, Block{}, b)
}

func (e *Endpoint) transfer(ctx context.Context, what Op, one Block, batch Batch) error {
	if err := ctx.Err(); err != nil {
		return e.wrap(what.String(), err)
	}
	w := e.worker
	w.mu.Lock()
	defer w.unlock()
	o, err := e.newTransfer(what, one, batch)
	if err == nil {
		_, err = w.consume(ctx, o)
	}
	return err
}

func (e *Endpoint) startTransfer(what Op, one Block, batch Batch) (Request, error) {
	e.worker.mu.Lock()
	defer e.worker.unlock()
	o, err := e.newTransfer(what, one, batch)
	if err != nil {
		return Request{}, err
	}
	return o.request(), nil
}

// newTransfer checks and starts either one block or a batch.
func (e *Endpoint) newTransfer(what Op, one Block, batch Batch) (*op, error) {
	err := e.usable()
	if err == nil && batch.Notice != nil {
		err = e.checkHeader(batch.Notice.Header)
	}
	if err != nil {
		return nil, e.wrap(what.String(), err)
	}
	kind := kindPut
	if what == OpGet {
		kind = kindGet
	}
	o := e.worker.newOp(e, kind, what.String())
	if one.Remote != nil {
		err = o.vet(what, &one)
	}
	for i := 0; i < len(batch.Blocks) && err == nil; i++ {
		if err = o.vet(what, &batch.Blocks[i]); err != nil {
			err = fmt.Errorf("block %d: %w", i, err)
		}
	}
	if err != nil {
		o.finish()
		o.consumed = true
		o.recycle()
		return nil, e.wrap(what.String(), err)
	}
	o.current, o.blocks, o.notice = one, batch.Blocks, batch.Notice
	o.lease.data, o.lease.blocks = whole(one.Data), batch.Blocks
	if batch.Notice != nil {
		o.lease.header = batch.Notice.Header
	}
	o.takeLease()
	e.start(o)
	return o, nil
}

func (o *op) vet(what Op, b *Block) error {
	if b.Remote == nil || b.Remote.endpoint != o.endpoint {
		return fmt.Errorf("%w: the region was not imported by this endpoint", ucs.ErrInvalid)
	}
	if err := b.Remote.check(what.needs(), b.Offset, len(b.Data)); err != nil {
		return err
	}
	choice, _, err := b.Remote.choose(b.Data)
	if err == nil {
		o.emulated = o.emulated || choice.Protocol == proto.Emulated
	}
	return err
}
