package rc

import (
	"fmt"

	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/ib/internal/adapter"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

const atomicSize = 8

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
