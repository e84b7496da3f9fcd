package rc

import (
	"fmt"

	"github.com/ucxgo/ucxgo/internal/cpu/fault"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/ib/internal/adapter"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

const atomicSize = 8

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

// check says what is wrong with a transfer.
func (e *endpoint) check(t *uct.Transfer, get bool) error {
	i, size := e.iface, len(t.Local)
	_, imported := t.Key.(*remoteKey)
	switch local := i.view.Device.Covering(t.LocalKey, t.Local); {
	case !imported:
		return errForeignKey
	case size == 0 || size > i.maxTransfer || t.LocalKey == nil && size > i.maxCopy:
		return fmt.Errorf("%w: a transfer of %d bytes; the most is %d, or %d without a local key",
			ucs.ErrInvalid, size, i.maxTransfer, i.maxCopy)
	case t.LocalKey != nil && local == nil:
		return i.view.Device.NotRegistered()
	case get && local != nil && !local.Writable:
		return fault.Err
	case !e.admits():
		return e.refusal()
	}
	return nil
}

func (e *endpoint) Put(t *uct.Transfer, c uct.Completion) (bool, error) {
	i, size := e.iface, len(t.Local)
	remote, imported := t.Key.(*remoteKey)
	local := i.view.Device.Covering(t.LocalKey, t.Local)
	if !imported || local == nil || size <= e.inline || size > i.maxTransfer || !e.admits() {
		return false, e.putCopy(t, c)
	}
	e.begin()
	e.kept.makeRoom()
	e.kept.push(e.added+1, c)
	e.work.AddTransfer(e.nextID(1), adapter.Write, t.Address, remote.Remote, local.Region(), t.Local)
	e.written, i.tx.urgent = true, true
	e.count(1)
	e.postUnless(t.Flags)
	return false, nil
}

// putCopy starts a put that is inline or staged, or says why a put cannot start.
func (e *endpoint) putCopy(t *uct.Transfer, c uct.Completion) error {
	if err := e.check(t, false); err != nil {
		return err
	}
	key, size, weight := t.Key.(*remoteKey).Remote, len(t.Local), serial(1)
	e.begin()
	switch {
	case size <= e.inline:
		weight = e.weightOf(size)
		if err := fault.Catch(func() { e.work.AddWrite(e.nextID(weight), t.Address, key, t.Local) }); err != nil {
			return err
		}
		e.keep(weight, c)
	case !e.hasScratch(size):
		return e.refusal()
	default:
		var staged request
		region, data := e.scratch(&staged, size)
		if err := fault.Copy(data, t.Local); err != nil {
			e.freeScratch(&staged)
			return err
		}
		e.keep(1, c).buffer = staged.buffer
		e.work.AddTransfer(e.nextID(1), adapter.Write, t.Address, key, region, data)
	}
	e.written = true
	e.count(weight)
	e.postUnless(t.Flags)
	return nil
}

func (e *endpoint) Get(t *uct.Transfer, c uct.Completion) (bool, error) {
	i, size := e.iface, len(t.Local)
	remote, imported := t.Key.(*remoteKey)
	local := i.view.Device.Covering(t.LocalKey, t.Local)
	if !imported || local == nil || !local.Writable || size == 0 || size > i.maxTransfer || !e.admits() {
		return false, e.getStaged(t, c)
	}
	e.begin()
	e.kept.makeRoom()
	r := e.kept.push(e.added+1, c)
	if size <= i.scattered {
		r.into = t.Local
		e.work.AddTransfer(e.nextID(1), adapter.SignaledRead, t.Address, remote.Remote, local.Region(), t.Local)
		e.countSignaled()
	} else {
		e.work.AddTransfer(e.nextID(1), adapter.Read, t.Address, remote.Remote, local.Region(), t.Local)
		i.tx.urgent = true
		e.count(1)
	}
	e.postUnless(t.Flags)
	return false, nil
}

// getStaged starts a get that has no local key, or says why a get cannot start.
func (e *endpoint) getStaged(t *uct.Transfer, c uct.Completion) error {
	if err := e.check(t, true); err != nil {
		return err
	}
	key, size := t.Key.(*remoteKey).Remote, len(t.Local)
	if !e.hasScratch(size) {
		return e.refusal()
	}
	e.begin()
	r := e.keep(1, c)
	r.into = t.Local
	region, data := e.scratch(r, size)
	if size <= e.iface.scattered {
		e.work.AddTransfer(e.nextID(1), adapter.SignaledRead, t.Address, key, region, data)
		e.countSignaled()
	} else {
		e.work.AddTransfer(e.nextID(1), adapter.Read, t.Address, key, region, data)
		e.count(1)
	}
	e.postUnless(t.Flags)
	return nil
}

// MaxPost implements [uct.Poster].
func (e *endpoint) MaxPost() int { return e.inline }

// PostPut implements [uct.Poster].
func (e *endpoint) PostPut(key uct.RemoteKey, address uint64, data []byte, flags uct.Flags) error {
	remote, ok := key.(*remoteKey)
	switch {
	case !ok:
		return errForeignKey
	case len(data) == 0 || len(data) > e.inline:
		return fmt.Errorf("%w: posting %d bytes; the most is %d", ucs.ErrInvalid, len(data), e.inline)
	case !e.admits():
		return e.refusal()
	}
	e.begin()
	weight := e.weightOf(len(data))
	e.work.AddWrite(e.nextID(weight), address, remote.Remote, data)
	e.written = true
	e.count(weight)
	e.postUnless(flags)
	return nil
}

// prepareAtomic fills in the sender's general request, but for its local buffer.
func (e *endpoint) prepareAtomic(a *uct.Atomic) (*verbs.SendRequest, error) {
	key, ok := a.Key.(*remoteKey)
	switch device := e.iface.view.Device; {
	case !ok:
		return nil, errForeignKey
	case !device.Attr.Atomics || a.Size != atomicSize || a.Op != uct.AtomicAdd && a.Op != uct.AtomicCompareSwap:
		return nil, fmt.Errorf("%w: %s lacks atomic operation %d on %d bytes", ucs.ErrUnsupported, device.Name, a.Op, a.Size)
	case a.Address%atomicSize != 0:
		return nil, fmt.Errorf("%w: the address of an atomic must be a multiple of 8", ucs.ErrInvalid)
	case !e.admits():
		return nil, e.refusal()
	}
	e.begin()
	e.written = true
	w := &e.iface.tx.general
	w.ID, w.Op, w.Flags = e.nextID(1), verbs.OpFetchAdd, 0
	if a.Op == uct.AtomicCompareSwap {
		w.Op = verbs.OpCompareSwap
	}
	w.RemoteAddress, w.RemoteKey, w.Operand, w.Compare = a.Address, key.Remote, a.Operand, a.Compare
	if key.Atomic != adapter.NoKey {
		w.RemoteAddress, w.RemoteKey = a.Address+uint64(e.peer.atomicOffset), key.Atomic
	}
	return w, nil
}

func (e *endpoint) Atomic(a *uct.Atomic, c uct.Completion) (bool, error) {
	w, err := e.prepareAtomic(a)
	if err != nil {
		return false, err
	}
	r := e.keep(1, c)
	r.atomic, w.Flags = a, verbs.Signaled
	region, data := e.scratch(r, atomicSize)
	local := &w.Local[0]
	local.Data, local.Address, local.Key = data, adapter.AddressIn(region, data), region.Key
	e.work.Add(w)
	e.countSignaled()
	e.postUnless(a.Flags)
	return false, nil
}

// PostAtomic implements [uct.Poster]. It does not matter if the unsignalled reply is lost.
func (e *endpoint) PostAtomic(a *uct.Atomic) error {
	w, err := e.prepareAtomic(a)
	if err != nil {
		return err
	}
	w.Local[0] = e.iface.tx.sink
	e.work.Add(w)
	e.count(1)
	e.postUnless(a.Flags)
	return nil
}

// Flush relies on the order of a send queue. An adapter acknowledges a write
// that is still on its way to memory, but no read overtakes that, so we read a
// word which the peer keeps for the purpose: the regions may be write-only or
// gone. Some C peers keep none, and get only the acknowledgement, as from UCX.
func (e *endpoint) Flush(c uct.Completion) (bool, error) {
	read := e.written && e.peer.flushKey != adapter.NoKey
	if e.err == nil && e.outstanding() == 0 && !read {
		return true, nil
	}
	if !e.admits() {
		return false, e.refusal()
	}
	if !read {
		e.mark(c)
		return false, nil
	}
	e.begin()
	region, data := e.scratch(e.keep(1, c), flushSize)
	e.work.AddTransfer(e.nextID(1), adapter.SignaledRead, 0, e.peer.flushKey, region, data)
	e.written = false
	e.countSignaled()
	e.post()
	return false, nil
}
