package rma

import (
	"github.com/ucxgo/ucxgo/internal/cpu/fault"
	"github.com/ucxgo/ucxgo/internal/cpu/memcopy"
	"github.com/ucxgo/ucxgo/internal/uctext/bulk"
	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/uct"
)

// minCopierCharge is what a short copy by a transport counts for, as it may be a system call.
const minCopierCharge = 4 << 10

// pieceCopy moves a long piece of a transfer outside the lock.
type pieceCopy struct {
	transfer *Transfer
	// state stays running if the end of another transfer's job resumes the queue.
	state copyState

	// A copy to or from a mapping.
	mapping  *uct.Mapping
	dst, src []byte
	whole    int // the length of the block
	fault    error

	// A copy by a transport.
	copier    bulk.Copier
	args      uct.Transfer
	direction uct.Access
	length    int // 0 if it has failed
}

type copyState uint8

const (
	noCopy copyState = iota
	copyRunning
	copyEnded // and the transfer has yet to take note
)

// copyState says how far the copy of the next piece is. It reports the end only once.
func (t *Transfer) copyState() copyState {
	c := t.copying
	if c == nil {
		return noCopy
	}
	state := c.state
	if state == copyEnded {
		c.state = noCopy
	}
	return state
}

func (t *Transfer) offloadCopy(c pieceCopy) error {
	if t.copying == nil {
		t.copying = new(pieceCopy)
	}
	c.transfer, c.state = t, copyRunning
	*t.copying = c
	return t.offload(t.copying)
}

// copyMappedPiece returns nil once the piece has been copied.
func (t *Transfer) copyMappedPiece(lane int, piece []byte, budget *core.Budget) error {
	b := &t.current
	m := b.remote.mappingOn(lane)
	switch state := t.copyState(); {
	case state == copyRunning:
		return core.ErrWait
	case state == copyEnded:
		if t.copying.fault != nil {
			return t.copying.fault
		}
	case !m.Valid():
		return b.remote.lost()
	default:
		dst, src := m.Data[t.remoteOffset():][:len(piece)], piece
		if t.op == OpGet {
			dst, src = src, dst
		}
		if !t.endpoint.worker.core.CopiesLocked(len(piece)) {
			return t.offloadCopy(pieceCopy{mapping: m, dst: dst, src: src, whole: b.length})
		}
		memcopy.CopyPart(dst, src, b.length)
		budget.ChargeCopy(len(piece))
	}
	if !intact(m) {
		return b.remote.lost()
	}
	t.endpoint.worker.core.Posted()
	return nil
}

// copyThrough is [Transfer.postFragment] for a lane that has a [bulk.Copier].
func (t *Transfer) copyThrough(l *core.Lane, piece []byte, budget *core.Budget) (int, error) {
	r := t.current.remote
	piece = piece[:min(len(piece), l.Iface.Caps.Transfer.Max)]
	switch state := t.copyState(); {
	case state == copyRunning:
		return 0, core.ErrWait
	case state == copyEnded && t.copying.length > 0:
		t.pieceDone(l)
		t.pieces++
		t.endpoint.worker.core.Posted()
		return t.copying.length, nil
	case state == noCopy && !r.worker.CopiesLocked(len(piece)):
		args := uct.Transfer{Local: piece, Key: r.paths[l.Index()].key, Address: r.base + t.remoteOffset()}
		return 0, t.offloadCopy(pieceCopy{copier: l.Copier(), args: args, direction: t.op.needs()})
	}
	// The piece is short, or has failed and now meets its error again.
	budget.ChargeCopy(max(len(piece), minCopierCharge))
	return t.postFragment(l, piece)
}

// Do implements [core.Job]. Holding a mapping keeps its addresses reserved, even if the
// region is closed meanwhile.
func (c *pieceCopy) Do() {
	if c.copier == nil {
		c.fault = fault.Catch(func() { memcopy.CopyPart(c.dst, c.src, c.whole) })
	} else if copied := c.copier.Copy(&c.args, c.direction); copied {
		c.length = len(c.args.Local)
	}
}

// Done implements [core.Job].
func (c *pieceCopy) Done() {
	*c = pieceCopy{transfer: c.transfer, state: copyEnded, fault: c.fault, length: c.length}
	c.transfer.offloadDone()
}
