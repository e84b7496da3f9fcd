package msg

import (
	"github.com/ucxgo/ucxgo/internal/cpu/fault"
	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/settings"
	"github.com/ucxgo/ucxgo/ucp/internal/stats"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
)

// receiveTag is receiveEager for the commonest message. If a receive is waiting for it, it
// needs no descriptor.
func receiveTag(ce *core.Endpoint, _ uint8, message []byte) bool {
	e, opened := ce.OpenedProtocol(slot).(*endpoint)
	if !opened {
		e = stateOf(ce)
	}
	e.worker.direct.noteMessage(e)
	tag, data, valid := wire.ParseTag(message)
	if !valid {
		return false
	}
	if !e.window.admits(len(data)) {
		return false
	}
	r := e.worker.tagged.receives.Take(tag, ce.ID())
	if r == nil || r.claim || len(data) > len(r.Lease.Single()) || !ce.Can(core.Credits) {
		e.window.charge(len(data))
		e.arrive(&wire.Eager{Envelope: wire.Envelope{Tag: tag, Length: uint64(len(data))}, Data: data}, r)
		return true
	}
	err := fault.Copy(r.Lease.Single()[:len(data)], data)
	r.result.Info = Info{Tag: tag, Length: len(data)}
	ce.Traffic(stats.Received).Count(len(data))
	if grantDue := e.window.passThrough(len(data)); grantDue {
		e.window.grant()
	}
	r.Complete(err)
	return true
}

// receiveEager takes a whole eager message, or the first part of one.
func receiveEager(ce *core.Endpoint, id uint8, message []byte) bool {
	e := stateOf(ce)
	e.worker.direct.noteMessage(e)
	m, valid := wire.ParseEager(id, message)
	if !valid || m.Length > settings.MaxWindow && ce.Can(core.Credits) {
		return false
	}
	if m.Length > uint64(len(m.Data)) && e.partial[m.Message] != nil {
		return false
	}
	if !e.window.admits(eagerCharge(&m.Envelope)) {
		return false
	}
	e.window.charge(eagerCharge(&m.Envelope))
	e.arrive(&m, e.worker.inboxOf(m.Active).receives.Take(m.Tag, ce.ID()))
	return true
}

func eagerCharge(v *wire.Envelope) int { return int(min(v.Length, settings.MaxWindow)) + len(v.Header) }

// arrive takes the start of an eager message, which r has matched unless it is nil.
func (e *endpoint) arrive(m *wire.Eager, r *Receive) {
	d := e.newDesc(&m.Envelope, eagerCharge(&m.Envelope))
	d.syncRequest, d.received = m.Sync, len(m.Data)
	if !d.complete() {
		d.message = m.Message
		setEntry(&e.partial, d.message, d)
	}
	if r.takes(m.Length) {
		r.write(0, m.Data)
	} else {
		d.store(&d.data, m.Data)
	}
	d.matchOrQueue(r)
}

// receivePart takes a later part of an eager message.
func receivePart(ce *core.Endpoint, id uint8, message []byte) bool {
	e := stateOf(ce)
	m, data, valid := wire.ParsePart(id, message)
	d := e.partial[m.Of]
	if !valid || d == nil || m.Offset != uint64(d.received) || uint64(len(data)) > d.Length-m.Offset {
		return false
	}
	d.received += len(data)
	if d.state != descDelivering {
		d.store(&d.data, data)
	} else if d.receiver != nil {
		d.receiver.write(int(m.Offset), data)
	}
	if !d.complete() {
		return true
	}
	delete(e.partial, m.Of)
	if d.state == descDelivering {
		d.endDelivery(nil)
	}
	e.window.pace()
	return true
}

// Announce takes a message whose payload has stayed with the sender, and reports whether
// the peer had the right to send it. It is for the [Rendezvous], under the lock.
func Announce(ce *core.Endpoint, m *wire.RTS) bool {
	e := stateOf(ce)
	if !e.window.admits(len(m.Header)) || e.announced[m.Request] != nil {
		return false
	}
	e.window.charge(len(m.Header))
	d := e.newDesc(&m.Envelope, len(m.Header))
	ce.CountAnnounced(m.Length)
	d.isRTS, d.request, d.address = true, m.Request, m.Address
	d.store(&d.data, m.Key)
	r := e.worker.inboxOf(m.Active).receives.Take(m.Tag, ce.ID())
	if !r.takes(m.Length) {
		setEntry(&e.announced, m.Request, d)
	}
	d.matchOrQueue(r)
	return true
}

// Withdraw undoes Announce, and reports whether it could: no receive has taken the payload
// yet. Reading a message that was claimed then fails with why.
func Withdraw(ce *core.Endpoint, request uint64, why error) bool {
	d := stateOf(ce).announced[request]
	if d != nil {
		d.lose(why)
	}
	return d != nil
}

// AwaitsPartsOf reports whether an endpoint has the start of an eager message and not its
// end. The caller holds the lock.
func (*Worker) AwaitsPartsOf(ce *core.Endpoint, message uint64) bool {
	e, opened := ce.OpenedProtocol(slot).(*endpoint)
	return opened && e.partial[message] != nil
}

// AwaitsParts is AwaitsPartsOf for any message.
func (*Worker) AwaitsParts(ce *core.Endpoint) bool {
	e, opened := ce.OpenedProtocol(slot).(*endpoint)
	return opened && len(e.partial) > 0
}

func setEntry(m *map[uint64]*recvDesc, key uint64, d *recvDesc) {
	if *m == nil {
		*m = map[uint64]*recvDesc{}
	}
	(*m)[key] = d
}
