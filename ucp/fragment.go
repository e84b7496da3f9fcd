package ucp

import (
	"errors"
	"runtime"

	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// fragment is a part of an op that is in flight, and its [uct.Completion].
type fragment struct {
	id     uint64
	op     *op // nil while free
	link   link[fragment]
	lane   *lane   // nil if the target's software answers it
	remote *Remote // nil for a flush
	buf    []byte
	err    error
	epoch  uint64 // when it was posted

	temporary uct.Registration // of buf alone
	pinned    bool
	pinner    runtime.Pinner

	awaited  bool           // an answer of the target's software is due
	answer   link[fragment] // in the endpoint's emulated puts
	received int            // of an emulated get
}

func (o *op) newFragment(l *lane, r *Remote, buf []byte) *fragment {
	f, id := o.endpoint.worker.fragments.get()
	f.id, f.op, f.lane, f.remote, f.buf = id, o, l, r, buf
	f.epoch = o.worker.context.graces.Epoch()
	o.fragments.push(&f.link, f)
	o.inFlight += len(buf)
	if l != nil {
		o.lent += len(buf)
	}
	if r != nil {
		r.users++
	}
	return f
}

// posted takes what a transport returned for f.
func (f *fragment) posted(done bool, err error) error {
	switch l := f.lane; {
	case err == nil && !done:
		return nil
	case err == nil:
		f.succeed()
	case errors.Is(err, uct.ErrBusy):
		l.full = true
	case errors.Is(err, ucs.ErrPeerFailed):
		l.Failed(err)
	}
	f.release()
	return err
}

// Complete implements [uct.Completion].
func (f *fragment) Complete(err error) {
	w := f.op.endpoint.worker
	f.err = err
	w.landed = append(w.landed, f)
}

func (f *fragment) land() {
	o := f.op
	if f.err == nil {
		f.succeed()
		if o.parent != nil { // a message is moving, so its peer is not silent
			o.endpoint.heard = true
		}
	} else {
		o.stop(f.err)
	}
	f.release()
	o.endpoint.worker.posted++
	o.step()
}

func (f *fragment) succeed() {
	o, l := f.op, f.lane
	switch {
	case o.kind == kindAtomic:
		o.result.word = o.atomic.Old
	case o.kind != kindPut || len(f.buf) == 0 || l == nil || !l.local.Caps.Transfer.Posted:
	case o.endpoint.several && o.err == nil:
		// A later operation may take another lane, and must see this one.
		o.unseen |= 1 << l.index
		fallthrough
	default:
		o.endpoint.unseen |= 1 << l.index
	}
}

// release returns all that f holds. No transport has it any more.
func (f *fragment) release() {
	o := f.op
	e, w := o.endpoint, o.endpoint.worker
	if f.temporary != nil {
		w.temporaries--
		defer w.context.temporaries.Add(-1)
		if err := f.temporary.Close(w.context.peerTimeout); err != nil {
			w.context.log.Warn("releasing a local buffer", zap.Error(err))
		}
	}
	if f.pinned {
		f.pinner.Unpin()
	}
	if r := f.remote; r != nil {
		if r.users--; r.users == 0 && r.closed {
			r.closeKeys()
		}
	}
	if f.lane != nil {
		o.lent -= len(f.buf)
	} else {
		e.unanswered--
	}
	o.inFlight -= len(f.buf)
	f.link.leave()
	f.answer.leave()
	w.fragments.put(f.id)
	*f = fragment{pinner: f.pinner}
}
