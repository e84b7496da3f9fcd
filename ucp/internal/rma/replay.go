package rma

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/ucxgo/ucxgo/internal/uctext/recovery"
	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucs"
)

// An operation that a lane has lost waits in [Endpoint.lost] for the repair, and is then posted
// again, ahead of all that have not begun and in its old order. Only what has not completed is
// repeated, so a put never lands over one that was started after it had ended.

// replay is the state of such an operation.
type replay struct {
	// held has the regions whose keys it keeps open, even if the program has closed them.
	held []*Remote
	// from is where a transfer goes on. Its remote is nil once that has happened.
	from restart
	// futile counts the repairs that have found it at position.
	futile   core.FutileRepairs
	position int
	// unknown is set for an atomic that may have been applied.
	unknown bool
	// batch is set for the stand-in of one of its blocks.
	batch *Transfer
	// rank orders the stand-in of a post with the operation whose stamp it has.
	rank int
}

const (
	aheadOfStamp = -1
	behindStamp  = 1
)

// restart is a place in a transfer.
type restart struct {
	// The rest of the block.
	remote *Remote
	offset uint64
	length int

	position, nextBlock int
}

var errLost = errors.New("lost with its lane")

// verdict turns the result of a completion on l into that of its operation, or into errLost.
func (r *Remote) verdict(l *core.Lane, get bool, err error) error {
	switch {
	case !l.Lost(err):
		return err
	case errors.Is(err, recovery.ErrRefused): // the range and the rights were checked at its start
		r.revoked = true
		if get {
			r.endpoint.refusedGets |= l.Set()
		}
		return errRevoked
	case errors.Is(err, ucs.ErrAccess):
		return fmt.Errorf("%w: our adapter cannot reach the local buffer", ucs.ErrAccess)
	}
	return errLost
}

// untouched reports whether the peer's device has performed none of the requests that l has lost.
// A refused get does not show that. A device performs a get anew if its answer was lost, and may
// then refuse one that it had passed, with the atomics behind it.
func (e *Endpoint) untouched(l *core.Lane) bool { return l.Refused() && e.refusedGets&l.Set() == 0 }

// mayUse says why o cannot post to r now.
func (o *operation) mayUse(r *Remote, size int) error {
	switch {
	case r.closed && (o.replay == nil || !slices.Contains(o.replay.held, r)):
		return errRemoteClosed
	case r.revoked && size > 0:
		return errRevoked
	case r.importing != nil:
		return core.ErrWait
	}
	return nil
}

// awaitRepair makes o, whose work is work, wait for new lanes to r.
func (o *operation) awaitRepair(work core.Work, r *Remote) {
	if o.replay == nil {
		o.replay = new(replay)
	}
	o.hold(r)
	if !o.entry.Listed() {
		o.endpoint.lost.Push(&o.entry, work)
	}
}

func (o *operation) hold(r *Remote) {
	if !slices.Contains(o.replay.held, r) {
		o.replay.held = append(o.replay.held, r)
		r.users++
		o.endpoint.remotes[r] = struct{}{}
	}
}

func (o *operation) endReplay() {
	held := o.replay.held
	o.replay = nil
	o.endpoint.worker.core.Later(func() { // as closing a key calls its transport
		for _, r := range held {
			r.releaseKey()
		}
	})
}

// here returns the place of the next piece.
func (t *Transfer) here() restart {
	b := &t.current
	return restart{b.remote, b.offset + uint64(t.posted), b.length - t.posted, t.position, t.nextBlock}
}

// lose makes t go on from a place, or an earlier one, after the repair. A part of a message
// fails instead: its key may be void by then, and it has other ways.
func (t *Transfer) lose(from restart) {
	if t.isPart() {
		t.fail(ErrNoPath)
	}
	if t.Err() != nil {
		return
	}
	t.awaitRepair(t, from.remote)
	if t.batch != nil {
		for _, b := range t.batch.blocks[from.nextBlock:t.nextBlock] {
			t.hold(b.remote)
		}
	}
	if known := &t.replay.from; known.remote == nil || from.position < known.position {
		*known = from
	}
}

// restart goes back to the place that lose has noted, if any. It reports false while a job is
// still busy with the piece that was to come next.
func (t *Transfer) restart() bool {
	from := &t.replay.from
	if from.remote == nil {
		return true
	}
	if t.jobs > 0 {
		return false
	}
	t.dropNextPiece()
	t.current, t.posted, t.pieceSize = block{remote: from.remote, offset: from.offset, length: from.length}, 0, 0
	t.position, t.nextBlock, from.remote = from.position, from.nextBlock, nil
	return true
}

// newStandIn returns a transfer that waits for the repair, in place of something that has no
// such request. It calls then when it has finished.
func (r *Remote) newStandIn(op Op, offset uint64, local []byte, stamp uint64, then core.Continuation) *Transfer {
	e := r.endpoint
	t := e.newTransfer(op)
	r.worker.Leases.TakeContiguous(&t.Lease, local)
	t.current, t.counted = block{remote: r, offset: offset, length: len(local)}, math.MaxInt
	t.standIn(t, r, stamp, then)
	return t
}

// standIn puts o at the front of the sequence, so that fences and flushes wait for it.
func (o *operation) standIn(work core.Work, r *Remote, stamp uint64, then core.Continuation) {
	o.stamp = stamp
	o.Then(then)
	o.Release()
	o.endpoint.sequence.started.PushFront(&o.order, o)
	o.awaitRepair(work, r)
}

func (t *directTransfer) lose() {
	if t.Err() == nil {
		t.standIn = t.remote.newStandIn(t.op, t.offset, t.Lease.Single(), t.stamp, t)
	}
	t.forget()
	t.step()
}

// Continue implements [core.Continuation], for the stand-in.
func (t *directTransfer) Continue(err error) {
	t.standIn = nil
	t.Fail(err)
	t.step()
}

// lose takes an atomic back from its lane. untouched is set if that cannot have applied it.
func (a *Atomic) lose(untouched bool) {
	if a.Err() == nil {
		a.awaitRepair(a, a.remote)
		a.replay.unknown = !untouched
	}
	a.forget()
	a.step()
}

// batchStandIn is a batch as the continuation of one of its posted blocks.
type batchStandIn Transfer

// Continue implements [core.Continuation].
func (b *batchStandIn) Continue(err error) {
	b.standIns--
	(*Transfer)(b).Posted(err)
}
