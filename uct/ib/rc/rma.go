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

// check returns the remote key of a transfer, and sets the sender's segment to the local
// buffer if that has a key.
func (e *endpoint) check(t *uct.Transfer, get bool) (key uint32, err error) {
	i, size := e.iface, len(t.Local)
	remote, ok := t.Key.(*remoteKey)
	switch {
	case !ok:
		return 0, errForeignKey
	case size == 0 || size > i.maxTransfer || t.LocalKey == nil && size > i.maxCopy:
		return 0, fmt.Errorf("%w: a transfer of %d bytes; the most is %d, or %d without a local key",
			ucs.ErrInvalid, size, i.maxTransfer, i.maxCopy)
	case t.LocalKey != nil:
		err = i.view.Device.SetSegment(&i.tx.segment, t.LocalKey, t.Local, get)
	}
	return remote.Remote, err
}

func (e *endpoint) Put(t *uct.Transfer, c uct.Completion) (bool, error) {
	s, size := &e.iface.tx, len(t.Local)
	key, err := e.check(t, false)
	if err != nil {
		return false, err
	}
	e.begin()
	switch {
	case !e.admits():
		err = e.refusal()
	case size <= e.inline:
		err = fault.Catch(func() { e.work.AddWrite(s.nextID(), t.Address, key, t.Local) })
		if err == nil {
			e.countInline(size)
			e.keep(c)
		}
	case t.LocalKey != nil:
		e.work.AddTransfer(e.keep(c).id, verbs.OpWrite, t.Address, key, &s.segment)
	default:
		err = e.addStagedWrite(t, key, c)
	}
	s.forgetSegment()
	if err != nil {
		return false, err
	}
	e.written = true
	e.endKept(false, t.Flags)
	return false, nil
}

func (e *endpoint) addStagedWrite(t *uct.Transfer, key uint32, c uct.Completion) error {
	if !e.admitsCopy(len(t.Local)) {
		return e.refusal()
	}
	r := e.keep(c)
	local := e.iface.tx.scratch(r, len(t.Local))
	if err := fault.Copy(local.Data, t.Local); err != nil {
		// The request becomes an empty write that nobody waits for.
		r.done = nil
		e.add(verbs.SendRequest{ID: r.id, Op: verbs.OpWrite})
		e.endKept(false, 0)
		return err
	}
	e.work.AddTransfer(r.id, verbs.OpWrite, t.Address, key, local)
	return nil
}

func (e *endpoint) Get(t *uct.Transfer, c uct.Completion) (bool, error) {
	i, size := e.iface, len(t.Local)
	s := &i.tx
	key, err := e.check(t, true)
	if err != nil {
		return false, err
	}
	// A reply that arrives in its completion is staged too, or the poll would copy it into
	// the caller's buffer with no guard against faults.
	scattered := size <= i.scattered
	staged := scattered || t.LocalKey == nil
	if !e.admits() || staged && !e.admitsCopy(size) {
		s.forgetSegment()
		return false, e.refusal()
	}
	e.begin()
	r := e.keep(c)
	if staged {
		s.scratch(r, size)
		r.into = t.Local
	}
	e.work.AddTransfer(r.id, verbs.OpRead, t.Address, key, &s.segment)
	s.forgetSegment()
	e.endKept(scattered, t.Flags)
	return false, nil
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
	e.work.AddWrite(e.countedID(), address, remote.Remote, data)
	e.countInline(len(data))
	e.written = true
	e.endCounted(flags)
	return nil
}

// prepareAtomic fills in the sender's general request, but for its id and local buffer.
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
	w.Op, w.Flags = verbs.OpFetchAdd, 0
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
	i, r := e.iface, e.keep(c)
	r.atomic, w.ID = a, r.id
	i.tx.cells.SetSegment(&w.Local[0], int(r.index()), atomicSize)
	e.work.Add(w)
	e.endKept(true, a.Flags)
	return false, nil
}

// PostAtomic implements [uct.Poster]. It does not matter if the unsignalled reply is lost.
func (e *endpoint) PostAtomic(a *uct.Atomic) error {
	w, err := e.prepareAtomic(a)
	if err != nil {
		return err
	}
	w.ID, w.Local[0] = e.countedID(), e.iface.tx.sink
	e.work.Add(w)
	e.endCounted(a.Flags)
	return nil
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
	if !e.admits() {
		return false, e.refusal()
	}
	if !read {
		e.mark(c)
		return false, nil
	}
	e.begin()
	r := e.keep(c)
	e.work.AddTransfer(r.id, verbs.OpRead, 0, e.peer.flushKey, e.iface.tx.scratch(r, flushSize))
	e.written = false
	e.endKept(true, 0)
	return false, nil
}
