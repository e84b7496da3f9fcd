package rma

import (
	"errors"
	"fmt"

	"github.com/ucxgo/ucxgo/internal/cpu/fault"
	"github.com/ucxgo/ucxgo/internal/uctext/pinning"
	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/list"
	"github.com/ucxgo/ucxgo/ucp/internal/mem"
	"github.com/ucxgo/ucxgo/ucp/internal/proto"
	"github.com/ucxgo/ucxgo/ucp/internal/stats"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// fragment is a piece of a transfer that a transport has, and its [uct.Completion].
type fragment struct {
	transfer  *Transfer
	link      list.Link[*fragment]
	lane      *core.Lane
	remote    *Remote
	temporary *mem.Temporary // the piece's own registration, if it needed one
	length    int
	epoch     uint64 // of [grace.Budgets], when it was posted
	err       error
	from      restart // should the lane lose it
}

// postFragment hands the start of piece to a lane's transport, and returns how much that was.
func (t *Transfer) postFragment(l *core.Lane, piece []byte) (int, error) {
	w, b, caps := t.endpoint.worker, &t.current, &l.Iface.Caps.Transfer
	piece = piece[:min(len(piece), caps.Max)]

	var key uct.Registration
	var temporary *mem.Temporary
	if b.copied {
		piece = piece[:min(len(piece), caps.MaxCopy)]
	} else if caps.NeedsKey && b.choice.Protocol != proto.Staged {
		key = b.region.Registration(l.Iface.DomainNumber)
		if t.registration.begun() || key == nil && !b.stagesInstead(l) {
			var err error
			temporary, err = t.registerPiece(l.Iface, piece)
			if temporary == nil {
				return 0, t.copyIfUnpinnable(piece, err)
			}
			key = temporary.Key
		}
	}

	f := t.newFragment(l, len(piece))
	args := &w.args
	args.Local, args.LocalKey = piece, key
	args.Key, args.Address = b.remote.paths[l.Index()].key, b.remote.base+t.remoteOffset()
	args.Flags = core.MoreIf(t.posted+len(piece) < b.length || t.hasMoreBlocks())

	var done bool
	var err error
	if t.op == OpPut {
		done, err = l.Put(args, f)
	} else {
		done, err = l.Get(args, f)
	}
	args.Local, args.LocalKey = nil, nil
	if err != nil {
		f.release()
		return 0, t.copyIfUnpinnable(piece, err)
	}
	if temporary != nil {
		f.temporary, t.registration.temporary = temporary, nil
		w.temporaries++
	}
	if done {
		t.pieceDone(l)
		f.release()
	}
	t.pieces++
	return len(piece), nil
}

// stagesInstead reports whether b is small, and lies in a region that l's adapter will not get.
func (b *block) stagesInstead(l *core.Lane) bool {
	return b.region != nil && b.length <= min(l.Iface.Caps.Transfer.MaxCopy, proto.MaxStaged) &&
		!b.region.MayExtend(l.Iface.DomainNumber, mem.Faster)
}

// copyIfUnpinnable takes the error of a piece. If the kernel does not pin the local buffer, it
// has the transport stage the rest of the block, as far as the emulation rule allows, and returns nil.
func (t *Transfer) copyIfUnpinnable(piece []byte, err error) error {
	if !errors.Is(err, pinning.ErrUnpinnable) || t.isPart() { // a message has a faster way
		return err
	}
	if err := fault.Probe(piece[:1], t.op == OpGet); err != nil { // copying would not help
		return err
	}
	b, ce := &t.current, t.endpoint.core
	if b.length > proto.MaxStaged {
		if ban := ce.Worker().Settings.EmulationBan; ban != "" {
			return fmt.Errorf("%w for %d bytes: %w\n  %s", ucs.ErrNoZeroCopy, b.length, err, ban)
		}
		ce.Traffic(stats.Emulated).Count(b.length - t.posted) // its transport has counted it already
	}
	if t.registration != nil {
		t.registration.reset()
	}
	b.copied = true
	return nil
}

func (t *Transfer) newFragment(l *core.Lane, length int) *fragment {
	w := t.endpoint.worker
	f := &t.first
	if f.link.Listed() {
		f = w.fragments.Get()
	}
	f.transfer, f.lane, f.remote, f.length, f.epoch = t, l, t.current.remote, length, w.core.Graces.Epoch()
	f.from = t.here()
	f.remote.users++
	t.fragments.Push(&f.link, f)
	t.inFlight += length
	return f
}

// Complete implements [uct.Completion].
func (f *fragment) Complete(err error) {
	f.err = err
	f.transfer.endpoint.worker.core.Defer(f)
}

// Run implements [core.Task], for the completion.
func (f *fragment) Run() {
	t := f.transfer
	switch err := f.remote.verdict(f.lane, t.op == OpGet, f.err); {
	case err == nil:
		t.pieceDone(f.lane)
	case errors.Is(err, errLost):
		t.lose(f.from)
	default:
		t.fail(err)
	}
	f.release()
	t.step()
}

// pieceDone follows a piece that the transport of l has moved.
func (t *Transfer) pieceDone(l *core.Lane) {
	e := t.endpoint
	if t.isPart() {
		e.core.Heard() // a message is moving, so its peer does not count as silent
	}
	if t.op == OpPut && l.Iface.Caps.Transfer.Posted {
		t.notePiece(l.Set())
	}
}

// release gives back all that f holds. No transport has it any more.
func (f *fragment) release() {
	t := f.transfer
	if f.temporary != nil {
		t.deregister(f.temporary)
	}
	f.remote.releaseKey()
	t.inFlight -= f.length
	f.link.Leave()
	f.lane, f.remote, f.temporary, f.err, f.from.remote = nil, nil, nil, nil, nil
	if f != &t.first {
		t.endpoint.worker.fragments.Put(f)
	}
}
