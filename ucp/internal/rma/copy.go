package rma

import (
	"github.com/ucxgo/ucxgo/internal/cpu/fault"
	"github.com/ucxgo/ucxgo/internal/cpu/memcopy"
	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/uct"
)

// maxLockedCopy is the longest piece that is copied under the worker's lock. That takes
// about as long as the lock's ordinary turn.
const maxLockedCopy = 256 << 10

// pieceCopy moves a piece of a transfer to or from a mapping.
type pieceCopy struct {
	transfer *Transfer
	mapping  *uct.Mapping
	dst, src []byte
	whole    int // the length of the block
	// running is set from the offload until Done. The end of another transfer's job may
	// resume the queue meanwhile.
	running bool
	// copied is set from the end of a copy outside the lock until the transfer has taken note.
	copied bool
	fault  error
}

// copyPiece returns nil once the piece has been copied.
func (t *Transfer) copyPiece(lane int, piece []byte) error {
	b, c := &t.current, t.copying
	m := b.remote.mappingOn(lane)
	switch {
	case c != nil && c.running:
		return core.ErrWait
	case c != nil && c.copied:
		c.copied = false
		if c.fault != nil {
			return c.fault
		}
	case !m.Valid():
		return b.remote.lost()
	default:
		dst, src := m.Data[t.remoteOffset():][:len(piece)], piece
		if t.op == OpGet {
			dst, src = src, dst
		}
		if len(piece) > maxLockedCopy {
			if c == nil {
				t.copying = new(pieceCopy)
			}
			*t.copying = pieceCopy{transfer: t, mapping: m, dst: dst, src: src, whole: b.length, running: true}
			return t.offload(t.copying)
		}
		memcopy.CopyPart(dst, src, b.length)
	}
	if !intact(m) {
		return b.remote.lost()
	}
	t.endpoint.worker.core.Posted()
	return nil
}

// Do implements [core.Job]. Holding the mapping keeps its addresses reserved, even if the
// region is closed meanwhile.
func (c *pieceCopy) Do() {
	c.fault = fault.Catch(func() { memcopy.CopyPart(c.dst, c.src, c.whole) })
}

// Done implements [core.Job].
func (c *pieceCopy) Done() {
	c.mapping, c.dst, c.src = nil, nil, nil
	c.running, c.copied = false, true
	c.transfer.offloadDone()
}
