package rc

import (
	"fmt"

	"github.com/ucxgo/ucxgo/internal/cpu/fault"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/ib/internal/adapter"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// remoteKey is an imported region. The peer's adapter checks it at each use.
type remoteKey struct{ adapter.Key }

func (*remoteKey) Close() error { return nil }

var errForeignKey = fmt.Errorf("%w: the remote key was not imported over RC", ucs.ErrInvalid)

func (e *endpoint) Import(r uct.RemoteRegion, _ uct.Completion) (uct.RemoteKey, bool, error) {
	key, err := adapter.ParseKey(r.Key)
	if err != nil {
		return nil, false, err
	}
	return &remoteKey{key}, true, nil
}

func (e *endpoint) Put(t *uct.Transfer, c uct.Completion) (bool, error) {
	return false, e.transfer(verbs.OpWrite, t, c)
}

func (e *endpoint) Get(t *uct.Transfer, c uct.Completion) (bool, error) {
	return false, e.transfer(verbs.OpRead, t, c)
}

func (e *endpoint) transfer(op verbs.Opcode, t *uct.Transfer, c uct.Completion) (err error) {
	i, size, get := e.iface, len(t.Local), op == verbs.OpRead
	var local verbs.Segment
	scratch := 0
	key, ok := t.Key.(*remoteKey)
	switch {
	case !ok:
		err = errForeignKey
	case size == 0 || size > i.maxTransfer || t.LocalKey == nil && size > i.maxCopy:
		err = fmt.Errorf("%w: a transfer of %d bytes; the most is %d, or %d without a local key",
			ucs.ErrInvalid, size, i.maxTransfer, i.maxCopy)
	case t.LocalKey != nil:
		local, err = i.view.Device.Segment(t.LocalKey, t.Local, get)
		if get && size <= i.scattered { // the poll would copy it into Local, with no guard
			scratch = size
		}
	case get:
		scratch = size
	default:
		scratch = e.copied(size)
	}
	if err == nil {
		err = e.admit(scratch)
	}
	if err != nil {
		return err
	}
	r, w := e.begin(op, c)
	w.RemoteAddress, w.RemoteKey = t.Address, key.Remote
	switch {
	case !get && (t.LocalKey == nil || size <= e.inline):
		if err := fault.Copy(e.room(r, w, size), t.Local); err != nil {
			e.void(r, w)
			return err
		}
	case scratch > 0:
		i.tx.scratch(r, w, size)
		r.into = t.Local
	default:
		w.Local[0] = local
	}
	e.written = e.written || !get
	e.end(r, t.Flags)
	return nil
}

func (e *endpoint) Atomic(a *uct.Atomic, c uct.Completion) (bool, error) {
	op := verbs.OpFetchAdd
	if a.Op == uct.AtomicCompareSwap {
		op = verbs.OpCompareSwap
	}
	key, ok := a.Key.(*remoteKey)
	switch device := e.iface.view.Device; {
	case !ok:
		return false, errForeignKey
	case !device.Attr.Atomics || a.Size != 8 || a.Op != uct.AtomicAdd && a.Op != uct.AtomicCompareSwap:
		return false, fmt.Errorf("%w: %s lacks atomic operation %d on %d bytes", ucs.ErrUnsupported, device.Name, a.Op, a.Size)
	case a.Address%8 != 0:
		return false, fmt.Errorf("%w: the address of an atomic must be a multiple of 8", ucs.ErrInvalid)
	}
	if err := e.admit(a.Size); err != nil {
		return false, err
	}
	r, w := e.begin(op, c)
	e.iface.tx.scratch(r, w, a.Size)
	w.RemoteAddress, w.RemoteKey, w.Operand, w.Compare = a.Address, key.Remote, a.Operand, a.Compare
	if key.Atomic != adapter.NoKey {
		w.RemoteAddress, w.RemoteKey = a.Address+uint64(e.peer.atomicOffset), key.Atomic
	}
	r.atomic, e.written = a, true
	e.end(r, 0)
	return false, nil
}

// Flush relies on the order of a send queue. An adapter acknowledges a write
// that is still on its way to memory, but no read overtakes that, so we read a
// word which the peer keeps for the purpose: the regions may be write-only or
// gone. Some C peers keep none, and get only the acknowledgement, as from UCX.
func (e *endpoint) Flush(c uct.Completion) (bool, error) {
	read := e.written && e.peer.flushKey != adapter.NoKey
	if e.err == nil && e.requests == 0 && !read {
		return true, nil
	}
	if err := e.admit(flushSize); err != nil {
		return false, err
	}
	if !read {
		e.mark(c)
		return false, nil
	}
	r, w := e.begin(verbs.OpRead, c)
	e.iface.tx.scratch(r, w, flushSize)
	w.RemoteKey, e.written = e.peer.flushKey, false
	e.end(r, 0)
	return false, nil
}
