package rma

import (
	"context"
	"errors"

	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/list"
	"github.com/ucxgo/ucxgo/ucp/internal/mem"
	"github.com/ucxgo/ucxgo/ucp/internal/proto"
	"github.com/ucxgo/ucxgo/uct"
)

const (
	// maxPiece and maxInFlight bound what a device holds of one transfer, and so how long
	// giving it up takes.
	maxPiece    = 2 << 20
	maxInFlight = 8 << 20
)

// Transfer is the request of a put, a get, a batch of either, or a part of a rendezvous.
// It is posted block by block, and each block in pieces.
type Transfer struct {
	operation
	transferState
	// first is the fragment of a transfer that has one in flight at a time, as most do.
	first fragment
	// These are made when they are first needed, as most transfers need none.
	flush        *core.LaneFlush // see [Transfer.step]
	registration *registration
	copying      *pieceCopy
}

// transferState is the part of a [Transfer] that is cleared after each use.
type transferState struct {
	op Op
	// local is the transfer's own lease, or that of the message which it is a part of.
	// The blocks lie in it one after the other, and the next piece starts at position.
	local    *mem.Lease
	position int

	current   block // zero between two blocks
	posted    int   // bytes of the current block
	pieceSize int   // of the current block; 0 until that has begun
	pieces    int   // counts them, as they take the lanes in turn
	batch     *batch
	nextBlock int

	fragments list.List[*fragment] // that transports have
	queries   int                  // that the target's software has
	inFlight  int                  // bytes of both
	jobs      int                  // that are running outside the lock
	// unflushed has the lanes with pieces that have completed, but may not be visible yet.
	unflushed core.LaneSet
	// striped is set once a block takes several lanes, and awaitsPuts while it may not yet.
	striped, awaitsPuts bool
	// counted is the position up to which blocks are in the counters.
	counted int
	// standIns counts the replays of a batch's posted blocks; see [Endpoint.postSmallBlocks].
	standIns int
}

// block is a range of a remote region, and how it is reached.
type block struct {
	remote *Remote
	offset uint64
	length int
	// region holds the local bytes, if any does. choice is good while route is the remote's.
	region *mem.Region
	choice *proto.Choice
	route  *route
	// copied is set once the local bytes have turned out to be memory that no adapter can have.
	copied bool
}

func (e *Endpoint) newTransfer(op Op) *Transfer {
	t := e.worker.transfers.Get()
	t.start(e, t, opNames[op])
	t.op, t.local = op, &t.Lease
	return t
}

// discard ends a transfer that has not been submitted.
func (t *Transfer) discard() {
	t.Complete(nil)
	t.Release()
}

// Submit puts a transfer in line, and posts what it can. The caller holds the lock.
func (t *Transfer) Submit() { t.endpoint.sequence.submit(&t.operation, t) }

// isPart reports whether t moves a part of a rendezvous.
func (t *Transfer) isPart() bool { return t.local != &t.Lease }

// choose picks the protocol of a block whose local bytes are data.
func (t *Transfer) choose(b *block, data []byte) error {
	b.region, b.route = b.remote.worker.Leases.RegionForTransfer(data), b.remote.route
	b.choice = b.route.transfer(b.region, len(data))
	switch {
	case b.choice == nil:
		return b.remote.noZeroCopy(proto.Query{Registered: b.region != nil}, len(data))
	case b.choice.Protocol != proto.Emulated:
	case t.isPart():
		return ErrNoPath
	default:
		t.emulated = true
	}
	return nil
}

// Post implements [core.Work].
func (t *Transfer) Post(budget *core.Budget) error {
	if t.replay != nil && !t.restart() {
		return core.ErrWait
	}
	for {
		if t.current.remote != nil {
			if err := t.postBlock(budget); err != nil {
				return err
			}
		}
		if !t.hasMoreBlocks() {
			return nil
		}
		t.current, t.posted, t.pieceSize = t.batch.blocks[t.nextBlock], 0, 0
		t.nextBlock++
	}
}

func (t *Transfer) hasMoreBlocks() bool { return t.batch != nil && t.nextBlock < len(t.batch.blocks) }

func (t *Transfer) postBlock(budget *core.Budget) error {
	b := &t.current
	if err := t.mayUse(b.remote, b.length); err != nil {
		return err
	}
	if t.pieceSize == 0 {
		if err := t.beginBlock(); err != nil {
			return err
		}
	}
	if len(b.choice.Lanes) > 1 && !t.followEarlierPuts() {
		return core.ErrWait
	}
	for t.posted < b.length {
		if budget.Spent() || t.inFlight >= maxInFlight {
			return uct.ErrBusy
		}
		n, err := t.postPiece(t.local.Run(t.position, min(b.length-t.posted, t.pieceSize)), budget)
		if err != nil {
			return err
		}
		t.position += n
		t.posted += n
		budget.Charge(n)
	}
	return nil
}

func (t *Transfer) beginBlock() error {
	b, ce := &t.current, t.endpoint.core
	if b.route != b.remote.route { // the lanes have changed while it waited
		if err := t.choose(b, t.local.Run(t.position, b.length)); err != nil {
			return err
		}
		ce.Watch()
	}
	t.pieceSize = b.length
	if rails := len(b.choice.Lanes); rails > 1 {
		t.pieceSize = (b.length + rails - 1) / rails
	}
	t.pieceSize = min(max(t.pieceSize, 1), maxPiece)
	if t.isPart() {
		t.endpoint.firstLane(b.choice).RMATraffic().Parts.Count(b.length)
	} else if t.position >= t.counted {
		t.counted = t.position + b.length
		t.endpoint.firstLane(b.choice).RMATraffic().ByProtocol[trafficOf[b.choice.Protocol]].Count(b.length)
		ce.Worker().Moving(b.length)
	}
	return nil
}

// postPiece posts the start of piece, and returns how much that was.
func (t *Transfer) postPiece(piece []byte, budget *core.Budget) (int, error) {
	choice := t.current.choice
	lane := choice.Lanes[0]
	if len(choice.Lanes) > 1 {
		lane = choice.Lanes[t.pieces%len(choice.Lanes)]
	}
	switch choice.Protocol {
	case proto.Emulated:
		return t.emulate(piece)
	case proto.Mapped:
		return len(piece), t.copyMappedPiece(lane, piece, budget)
	default:
	}
	l := t.endpoint.core.Lanes()[lane]
	if l.Copier() != nil {
		return t.copyThrough(l, piece, budget)
	}
	return t.postFragment(l, piece)
}

// remoteOffset is where in the region the next piece lies.
func (t *Transfer) remoteOffset() uint64 { return t.current.offset + uint64(t.posted) }

// offload runs a job that the next piece needs outside the lock. Its result is for Post to return.
func (t *Transfer) offload(j core.Job) error {
	t.jobs++
	t.Offload(j)
	return core.ErrWait
}

// offloadDone follows that job. The transfer may have been given up meanwhile.
func (t *Transfer) offloadDone() {
	t.jobs--
	t.endpoint.native.Resume()
	t.endpoint.emulated.Resume()
	t.step()
}

// Posted implements [core.Work].
func (t *Transfer) Posted(err error) {
	if err != nil {
		t.fail(err)
	}
	t.step()
}

func (t *Transfer) flushing() bool { return t.flush != nil && t.flush.Running() }

// step flushes the transfer's own lanes before it finishes, if a later operation may take
// another lane. That must see this one.
func (t *Transfer) step() {
	if t.entry.Listed() || !t.fragments.Empty() || t.jobs > 0 {
		return
	}
	if t.registration != nil || t.copying != nil {
		t.dropNextPiece()
	}
	if t.unflushed != 0 && t.queries == 0 {
		t.startFlush(t.unflushed)
		t.unflushed = 0
	}
	t.settle(t.queries+t.standIns > 0 || t.flushing())
}

// dropNextPiece undoes what jobs have prepared for it.
func (t *Transfer) dropNextPiece() {
	if t.registration != nil {
		t.registration.reset()
	}
	if t.copying != nil {
		t.copying.state = noCopy
	}
}

// Continue implements [core.Continuation], for the transfer's flush.
func (t *Transfer) Continue(err error) {
	if errors.Is(err, core.ErrStartOver) { // closing a lane has made its puts visible
		err = nil
	}
	t.stopWaitingForPuts(err != nil)
	t.Posted(err)
}

func (t *Transfer) stop() {
	t.unflushed = 0
	t.stopWaitingForPuts(true)
	if t.flush != nil {
		t.flush.Stop()
	}
}

func (t *Transfer) forget() {
	for !t.fragments.Empty() {
		t.fragments.Front().release()
	}
	if t.flush != nil {
		t.flush.Drop()
	}
	t.queries = 0
}

// Abandon gives the transfer up. It finishes once no transport has the caller's buffer.
// The caller holds the lock, and may be a handler.
func (t *Transfer) Abandon(err error) { t.abandon(err) }

// Lent implements [core.Lender]. The caller holds the lock.
func (t *Transfer) Lent() (since uint64, lent bool) {
	if f := t.fragments.Front(); f != nil {
		return f.epoch, true
	}
	return 0, false
}

// GiveUp implements [core.Operation].
func (t *Transfer) GiveUp(ctx context.Context) {
	t.abandon(ctx.Err())
	t.Reclaim(ctx, t)
}

// Recycle implements [core.Operation].
func (t *Transfer) Recycle() {
	w := t.endpoint.worker
	if t.batch != nil {
		w.recycleBatch(t.batch)
	}
	t.transferState = transferState{}
	w.transfers.Put(t)
}
