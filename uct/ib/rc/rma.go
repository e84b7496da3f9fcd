package rc

import (
	"fmt"

	"github.com/ucxgo/ucxgo/internal/cpu/fault"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/ib/internal/adapter"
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
		return adapter.Unpinnable(t.Local, true)
	case !e.admits():
		return e.refusal()
	}
	return nil
}

func (e *endpoint) Put(t *uct.Transfer, c uct.Completion) (bool, error) {
	i, size := e.iface, len(t.Local)
	remote, imported := t.Key.(*remoteKey)
	local := i.view.Device.Covering(t.LocalKey, t.Local)
	if !imported || local == nil || size <= e.inline || size > i.maxTransfer || !e.admits() || !e.begun() {
		return e.putOther(t, c)
	}
	e.kept.push(e.added+1, c)
	e.work.AddTransfer(e.nextID(1), adapter.Write, t.Address, remote.Remote, local.Region(), t.Local)
	e.written, i.tx.urgent = true, true
	e.count(1)
	e.postUnless(t.Flags)
	return false, nil
}

// putOther is Put for all but a zero-copy put of an endpoint that has begun.
func (e *endpoint) putOther(t *uct.Transfer, c uct.Completion) (bool, error) {
	if err := e.check(t, false); err != nil {
		return false, err
	}
	e.begin()
	if t.LocalKey != nil && len(t.Local) > e.inline {
		return e.Put(t, c)
	}
	return false, e.putCopy(t, c)
}

// putCopy starts a put that is inline or staged.
func (e *endpoint) putCopy(t *uct.Transfer, c uct.Completion) error {
	key, size, weight := t.Key.(*remoteKey).Remote, len(t.Local), serial(1)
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
	if !imported || local == nil || !local.Writable || size == 0 || size > i.maxTransfer || !e.admits() || !e.begun() {
		return e.getOther(t, c)
	}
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

// getOther is Get for all but a zero-copy get of an endpoint that has begun.
func (e *endpoint) getOther(t *uct.Transfer, c uct.Completion) (bool, error) {
	if err := e.check(t, true); err != nil {
		return false, err
	}
	e.begin()
	if t.LocalKey != nil {
		return e.Get(t, c)
	}
	return false, e.getStaged(t, c)
}

func (e *endpoint) getStaged(t *uct.Transfer, c uct.Completion) error {
	key, size := t.Key.(*remoteKey).Remote, len(t.Local)
	if !e.hasScratch(size) {
		return e.refusal()
	}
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
	if !ok || len(data) == 0 || len(data) > e.inline || e.iface.tx.holder != e || !e.admits() {
		return e.postPutOther(key, address, data, flags)
	}
	weight := e.weightOf(len(data))
	e.work.AddWrite(e.nextID(weight), address, remote.Remote, data)
	e.written = true
	e.count(weight)
	e.postUnless(flags)
	return nil
}

// postPutOther is PostPut for all but a valid put of the batch's holder.
func (e *endpoint) postPutOther(key uct.RemoteKey, address uint64, data []byte, flags uct.Flags) error {
	switch _, ok := key.(*remoteKey); {
	case !ok:
		return errForeignKey
	case len(data) == 0 || len(data) > e.inline:
		return fmt.Errorf("%w: posting %d bytes; the most is %d", ucs.ErrInvalid, len(data), e.inline)
	case !e.admits():
		return e.refusal()
	}
	e.begin()
	return e.PostPut(key, address, data, flags)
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
	region, data := e.scratch(e.keep(1, c), adapter.FlushSize)
	e.work.AddTransfer(e.nextID(1), adapter.SignaledRead, 0, e.peer.flushKey, region, data)
	e.written = false
	e.countSignaled()
	e.post()
	return false, nil
}
