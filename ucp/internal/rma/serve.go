package rma

import (
	"github.com/ucxgo/ucxgo/internal/cpu/fault"
	"github.com/ucxgo/ucxgo/internal/cpu/race"
	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/uct"
)

// These handlers perform a peer's emulated operations on our memory.

func servePut(ce *core.Endpoint, _ uint8, message []byte) bool {
	m, data, valid := wire.ParsePut(message)
	if !valid || m.Endpoint != ce.ID() {
		return false
	}
	s, memory := &Of(ce).responder, ce.Worker().Memory
	memory.BeginServing()
	defer memory.EndServing()
	region, target := memory.Target(m.Address, uint64(len(data)), uct.RemoteWrite)
	if region == nil {
		return s.queueReply(refusal(0))
	}
	if err := fault.Copy(target, data); err != nil {
		return s.queueReply(faultRefusal(0))
	}
	return s.queueCompletion(len(message))
}

// putPlacer is the [core.Placer] of puts. The target stays open from Place to Release.
type putPlacer struct{}

func (putPlacer) Place(ce *core.Endpoint, head []byte, length int) (skip int, buf []byte) {
	m, _, _ := wire.ParsePut(head)
	// A placed put may be cut off in the middle, which the peer must then be told.
	if m.Endpoint != ce.ID() || !ce.Can(core.Refusals) {
		return 0, nil
	}
	memory := ce.Worker().Memory
	memory.BeginServing()
	_, buf = memory.Target(m.Address, uint64(length-wire.PutHeader), uct.RemoteWrite)
	if buf == nil {
		memory.EndServing()
	}
	return wire.PutHeader, buf
}

func (putPlacer) Release(ce *core.Endpoint) { ce.Worker().Memory.EndServing() }

func (p putPlacer) Placed(ce *core.Endpoint, head []byte, length int, whole bool) bool {
	s := &Of(ce).responder
	if whole {
		return s.queueCompletion(length)
	}
	// The target was closed meanwhile, or else it has faulted.
	_, target := p.Place(ce, head, length)
	if target == nil {
		return s.queueReply(refusal(0))
	}
	p.Release(ce)
	return s.queueReply(faultRefusal(0))
}

func serveGet(ce *core.Endpoint, _ uint8, message []byte) bool {
	m, valid := wire.ParseGet(message)
	if !valid || m.Endpoint != ce.ID() || m.Request == 0 {
		return false
	}
	return Of(ce).responder.queueReply(reply{id: wire.IDGetReply, request: m.Request, address: m.Address, length: m.Length})
}

func serveAtomic(ce *core.Endpoint, _ uint8, message []byte) bool {
	m, valid := wire.ParseAtomic(message)
	if !valid || m.Endpoint != ce.ID() {
		return false
	}
	s, memory := &Of(ce).responder, ce.Worker().Memory
	memory.BeginServing()
	defer memory.EndServing()
	region, target := memory.Target(m.Address, uint64(m.Size), atomicRights)
	if region == nil || m.Address%uint64(m.Size) != 0 {
		return s.queueReply(refusal(m.Request))
	}
	if through := memory.OnAdapter(region, target); through != nil {
		m.Address = through.AddressOf(target)
		return s.serveOnAdapter(through, m)
	}
	race.Sync()
	old, err := fault.Apply(target, m.Op, m.Operand, m.Compare)
	race.Sync()
	if err != nil {
		return s.queueReply(faultRefusal(m.Request))
	}
	return s.queueReply(atomicReply(m, old))
}
