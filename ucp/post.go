package ucp

import (
	"errors"
	"fmt"
	"math/bits"
	"os"

	"github.com/ucxgo/ucxgo/internal/cpu/memcopy"
	"github.com/ucxgo/ucxgo/ucp/internal/proto"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

const (
	// turnBytes is how much an endpoint posts before others get the worker's lock.
	turnBytes = 1 << 20
	// minCharge is what a small piece counts for, as each costs a call.
	minCharge = 4 << 10
	// maxPiece and maxInFlight bound what a device holds of one operation, and so
	// how long giving it up takes.
	maxPiece    = 2 << 20
	maxInFlight = 8 << 20
)

// run posts the operations of a queue in order, and reports whether it is empty.
func (e *Endpoint) run(queue *list[op]) bool {
	budget := turnBytes
	for o := queue.front(); o != nil && e.err == nil; o = queue.front() {
		var err error
		if faulted := e.worker.guard(func() { err = o.post(&budget) }); faulted != nil {
			err = faulted
			if o.message != 0 && o.remaining < int(o.Length) {
				e.fail(fmt.Errorf("%w: half of a message has left: %w", ucs.ErrPeerFailed, err))
			}
		}
		if err == uct.ErrBusy { //nolint:errorlint // returned bare, and routine
			return false
		}
		e.worker.posted++
		if o.turn.leave(); err != nil {
			o.stop(err)
		}
		if o.kind == kindImport {
			o.result.remote.endImport()
		} else {
			o.step()
		}
	}
	return queue.empty()
}

// post hands the rest of o to the transports, or as much as they take.
func (o *op) post(budget *int) error {
	for o.flush != 0 {
		if err := o.postFlush(o.endpoint.lanes[bits.TrailingZeros32(uint32(o.flush))]); err != nil {
			return err
		}
	}
	switch o.kind {
	case kindImport:
		if !o.result.remote.postImports() {
			return uct.ErrBusy
		}
	case kindAtomic:
		err := o.postAtomic()
		if err == nil {
			o.endpoint.stats.rma(o.choice.Protocol).add(o.atomic.Size)
		}
		return err
	case kindSend:
		return o.postSend(budget)
	case kindData:
		return o.postData(budget)
	case kindWrite:
		return o.postWrite(budget)
	case kindPull, kindPush:
		if err := o.resolve(); err != nil {
			return err
		}
		return o.postBlocks(budget)
	case kindPut, kindGet:
		return o.postBlocks(budget)
	default:
	}
	return nil
}

func (o *op) postFlush(l *lane) error {
	if !l.drain() {
		return uct.ErrBusy
	}
	f := o.newFragment(l, nil, nil)
	if err := f.posted(l.conn.Flush(f)); err != nil {
		return err
	}
	o.flush &^= 1 << l.index
	o.endpoint.unseen &^= 1 << l.index
	return nil
}

func (o *op) postBlocks(budget *int) error {
	for o.current.Remote != nil || len(o.blocks) > 0 {
		if o.current.Remote == nil {
			o.current, o.blocks = o.blocks[0], o.blocks[1:]
		}
		b := &o.current
		if err := b.Remote.check(0, 0, 0); err != nil {
			return err
		}
		if o.choice == nil {
			if err := o.plan(); err != nil {
				return err
			}
		}
		for len(b.Data) > 0 {
			if *budget <= 0 || o.inFlight >= maxInFlight {
				return uct.ErrBusy
			}
			n, err := o.postPiece(b.Data[:min(len(b.Data), o.piece)])
			if err != nil {
				return err
			}
			b.Data, b.Offset = b.Data[n:], b.Offset+uint64(n)
			*budget -= max(n, minCharge)
			o.endpoint.worker.posted++
		}
		o.current, o.choice, o.local = Block{}, nil, nil
	}
	return nil
}

// plan chooses the protocol of the current block, and the size of its pieces.
func (o *op) plan() (err error) {
	b, e := &o.current, o.endpoint
	if o.choice, o.local, err = b.Remote.choose(b.Data); err != nil {
		return err
	}
	rails := len(o.choice.Lanes)
	o.whole, o.piece = len(b.Data), min((len(b.Data)+rails-1)/rails, maxPiece)
	if o.choice.Protocol == proto.Emulated && o.parent != nil {
		return errNoPath
	}
	if o.choice.Protocol == proto.Emulated {
		// The table may differ from the one that vet saw, if a Memory was closed.
		o.emulated = true
		e.watch()
	}
	if o.parent == nil {
		e.stats.rma(o.choice.Protocol).add(len(b.Data))
	}
	return nil
}

// postPiece posts the start of buf, and returns how much that was.
func (o *op) postPiece(buf []byte) (int, error) {
	l := o.endpoint.lanes[o.choice.Lanes[o.rail%len(o.choice.Lanes)]]
	switch o.choice.Protocol {
	case proto.Emulated:
		return o.emulate(buf)
	case proto.Mapped:
		return len(buf), o.accessMapped(l, len(buf), func(target []byte) {
			if o.kind == kindPut {
				memcopy.CopyPart(target, buf, o.whole)
			} else {
				memcopy.CopyPart(buf, target, o.whole)
			}
		})
	default:
		buf = buf[:min(len(buf), l.local.Caps.Transfer.Max)]
		err := o.postTransfer(l, buf)
		if errors.Is(err, errSmaller) {
			o.piece = len(buf) / 2
			return 0, nil
		}
		return len(buf), err
	}
}

// accessMapped is the locked twin of the accesses to a mapping.
func (o *op) accessMapped(l *lane, size int, access func(target []byte)) error {
	r := o.current.Remote
	if m := r.mapping(l.index); m.Valid() {
		if access(m.Data[o.current.Offset:][:size]); intact(m) {
			return nil
		}
	}
	// A dead peer ends a mapping too, and the transport knows which it was.
	l.local.Progress()
	return r.lost()
}

var errSmaller = errors.New("try a smaller piece")

func (o *op) postTransfer(l *lane, buf []byte) error {
	w, b := o.endpoint.worker, &o.current
	f := o.newFragment(l, b.Remote, buf)
	t := &w.transfer
	*t = uct.Transfer{Local: buf, Key: b.Remote.paths[l.index].key, Address: b.Remote.base + b.Offset}
	if len(buf) < len(b.Data) || len(o.blocks) > 0 {
		t.Flags = uct.More
	}
	var (
		done bool
		err  error
	)
	t.LocalKey, err = o.localKey(f)
	w.calling = l
	if err == nil && o.kind == kindPut {
		done, err = l.transfers.Put(t, f)
	} else if err == nil {
		done, err = l.transfers.Get(t, f)
	}
	*t, w.calling = uct.Transfer{}, nil
	if err = f.posted(done, err); err != nil {
		return err
	}
	o.rail++
	return nil
}

// localKey finds or makes the registration of a fragment's buffer, if it needs one.
func (o *op) localKey(f *fragment) (key uct.Registration, err error) {
	local := f.lane.local
	if !local.Caps.Transfer.NeedsKey || o.choice.Protocol == proto.Staged {
		return key, nil
	}
	if key = o.local.registration(local.DomainIndex); key != nil {
		return key, nil
	}
	f.pinner.Pin(&f.buf[0])
	f.pinned = true
	key, err = local.Domain.Register(uct.Region{Data: f.buf, Base: randomBase(f.buf)})
	switch w := o.endpoint.worker; {
	case err == nil:
		f.temporary = key
		w.temporaries++
		w.context.temporaries.Add(1)
	case !errors.Is(err, ucs.ErrLimit):
	case w.temporaries > 0: // locked memory comes back as those land
		err = uct.ErrBusy
	case w.context.temporaries.Load() > 0:
		w.posted++ // another worker's would not wake us, so keep polling
		err = uct.ErrBusy
	case len(f.buf) > os.Getpagesize():
		err = errSmaller
	}
	return key, err
}

func (o *op) postAtomic() error {
	r, a := o.current.Remote, &o.atomic
	if err := r.check(0, 0, 0); err != nil {
		return err
	}
	l := o.endpoint.lanes[o.choice.Lanes[0]]
	switch o.choice.Protocol {
	case proto.Emulated:
		return o.emulateAtomic()
	case proto.Mapped:
		return o.accessMapped(l, a.Size, func(target []byte) {
			o.result.word = applyAtomic(target, a.Op, a.Operand, a.Compare)
		})
	default:
		a.Key = r.paths[l.index].key
		f := o.newFragment(l, r, nil)
		return f.posted(l.atomics.Atomic(a, f))
	}
}
