package rma

import (
	"errors"

	"github.com/ucxgo/ucxgo/internal/cpu/fault"
	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/mem"
	"github.com/ucxgo/ucxgo/ucp/internal/proto"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
)

// This file is what package rndv needs in order to move a part of a message by a get or
// a put. All of it expects the lock to be held.

// ErrNoPath says that no native get or put can move a part, or that messages would be faster.
var ErrNoPath = errors.New("no native path")

// Part is a range of a message's payload, and the memory at the peer that it moves to or from.
type Part struct {
	Op Op
	// Local is the lease of the send or receive. It must outlast the transfer.
	Local          *mem.Lease
	Offset, Length int
	// Key and Address are from the peer's RTS or RTR.
	Key     []byte
	Address uint64
}

// Native returns the queue of native operations. [Endpoint.Resolve] may be called from its work.
func (e *Endpoint) Native() *core.Queue { return &e.native }

// HasRMA reports whether any lane of an endpoint could move a part.
func HasRMA(ce *core.Endpoint) bool {
	for l := range ce.OpenLanes() {
		if l.Iface.Caps.HasRMA() {
			return true
		}
	}
	return false
}

// Resolve returns the peer's region if a native path to the part is at hand, and whether
// that path is a mapping. Call [Remote.DoneWithPart] afterwards.
func (e *Endpoint) Resolve(p *Part) (r *Remote, mapped bool) {
	if e.core.Can(core.BoundedKeys) {
		r = e.cache.lookUp(e, p.Key)
	} else if HasRMA(e.core) {
		// C's keys are good for one message only. One that is not valid leads nowhere.
		r, _ = e.importC(mem.CRegion{Address: p.Address, Length: uint64(p.Length), Access: p.Op.needs(), Key: p.Key})
	}
	if r == nil {
		return nil, false
	}
	r.internal = true
	first := p.Local.Run(p.Offset, p.Length)
	choice := r.route.transfer(p.Local.Region(first), len(first))
	if !r.permits(p.Op.needs(), p.Address-r.base, p.Length) || choice == nil || !r.route.Beats(choice, p.Length) {
		r.DoneWithPart()
		return nil, false
	}
	return r, choice.Protocol == proto.Mapped
}

// DoneWithPart releases a region from [Endpoint.Resolve]. It may be called from a handler.
func (r *Remote) DoneWithPart() {
	if ce := r.endpoint.core; !ce.Can(core.BoundedKeys) {
		ce.Worker().Later(r.close)
	}
}

// StartPart queues the transfer of a part that was resolved to r. The transfer calls then
// when it finishes, and must not be used afterwards.
func (r *Remote) StartPart(p *Part, then core.Continuation) (*Transfer, error) {
	e := r.endpoint
	t := e.newTransfer(p.Op)
	t.local, t.position = p.Local, p.Offset
	for done := 0; done < p.Length; {
		data := p.Local.Run(p.Offset+done, p.Length-done)
		b := block{remote: r, offset: p.Address - r.base + uint64(done), length: len(data)}
		if err := t.choose(&b, data); err != nil {
			t.discard()
			return nil, ErrNoPath
		}
		t.addBlock(b)
		done += len(data)
	}
	t.Then(then)
	t.Release()
	e.parts.Push(&t.order, &t.operation)
	e.native.Push(&t.entry, t)
	return t, nil
}

func (t *Transfer) addBlock(b block) {
	if t.current.remote == nil {
		t.current = b
		return
	}
	if t.batch == nil {
		t.batch = t.endpoint.worker.batches.Get()
	}
	t.batch.blocks = append(t.batch.blocks, b)
}

// MappedRegion returns the region of a key if it has been imported, and the CPU can reach
// length bytes at address there. It may be called from a handler.
func (e *Endpoint) MappedRegion(op Op, key []byte, address uint64, length int) *Remote {
	if r := e.cache.byBase[wire.KeyBase(key)]; r != nil && r.mapped(op.needs(), address-r.base, length) != nil {
		return r
	}
	return nil
}

// CopyPart copies between local and a region from [Endpoint.MappedRegion], and reports
// whether it has succeeded.
func (r *Remote) CopyPart(op Op, address uint64, local []byte) bool {
	m := r.mapped(0, address-r.base, len(local))
	if m == nil {
		return false
	}
	dst, src := m.Data[address-r.base:][:len(local)], local
	if op == OpGet {
		dst, src = src, dst
	}
	r.partTraffic.Count(len(local))
	return fault.Copy(dst, src) == nil && r.stillMapped(m)
}
