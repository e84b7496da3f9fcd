package ucp

import (
	"cmp"

	"github.com/ucxgo/ucxgo/internal/cpu/fault"
	"github.com/ucxgo/ucxgo/ucp/internal/match"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
)

// arrival is a message that has come, in whole or in part, and is not yet in a
// receive's buffer.
type arrival struct {
	id uint64
	wire.Envelope
	from      *Endpoint
	place     match.Message[arrival]
	unmatched link[arrival] // in its endpoint's, while it has that place
	charge    int           // bytes of the sender's credit
	sync      uint64        // the sender's request to acknowledge
	err       error         // why it can no longer be read

	data     []byte // of an eager message so far, or the key of an offer
	message  uint64 // its id, while there are parts to come
	received int
	receiver uint64 // the op that takes those parts

	offer            bool
	request, address uint64 // of an offer, at the sender
}

func (a *arrival) complete() bool { return !a.offer && a.received == int(a.Length) }

// receiveTag is receiveEager for the most common message.
func (e *Endpoint) receiveTag(message []byte) bool {
	tag, data, ok := wire.ParseTag(message)
	if !ok || !e.charge(len(data)) {
		return false
	}
	o := e.worker.tagged.receives.Take(tag)
	if o == nil || o.claim || len(data) > len(o.data.single) {
		e.arrive(&wire.Eager{Envelope: wire.Envelope{Tag: tag, Length: uint64(len(data))}, Data: data}, o)
		return true
	}
	o.err = fault.Copy(o.data.single[:len(data)], data)
	o.result.message.Tag, o.result.message.Length = tag, len(data)
	e.stats.Received.add(len(data))
	e.refund(len(data))
	o.finish()
	return true
}

func (e *Endpoint) receiveEager(id uint8, message []byte) bool {
	m, ok := wire.ParseEager(id, message)
	if !ok || m.Length > maxWindow && !e.foreign || !e.charge(int(min(m.Length, maxWindow))+len(m.Header)) {
		return false
	}
	if m.Length > uint64(len(m.Data)) && e.mail.partial[m.Message] != nil {
		return false
	}
	e.arrive(&m, e.worker.inboxOf(&m.Envelope).receives.Take(m.Tag))
	return true
}

// arrive takes the start of an eager message, which o has matched unless it is nil.
func (e *Endpoint) arrive(m *wire.Eager, o *op) {
	a := e.newArrival(&m.Envelope)
	a.charge += int(min(m.Length, maxWindow))
	a.sync, a.received = m.Sync, len(m.Data)
	if !a.complete() {
		a.message = m.Message
		setEntry(&e.mail.partial, a.message, a)
	}
	if o.takes(m.Length) {
		o.write(0, m.Data)
	} else {
		a.store(&a.data, m.Data)
	}
	a.offerTo(o)
}

func (e *Endpoint) newArrival(v *wire.Envelope) *arrival {
	w := e.worker
	a, id := w.arrivals.get()
	a.id, a.Envelope, a.from, a.charge = id, *v, e, len(v.Header)
	a.Header = nil
	e.stats.Received.add(int(v.Length))
	a.store(&a.Header, v.Header)
	return a
}

// store appends to a's header or data.
func (a *arrival) store(to *[]byte, data []byte) {
	a.from.mail.stored += len(data)
	*to = a.from.worker.buffers.append(*to, data)
}

func (a *arrival) free(stored *[]byte) {
	a.from.mail.stored -= len(*stored)
	a.from.worker.buffers.put(*stored)
	*stored = nil
}

// offerTo hands a new arrival to the receive that matched it, or queues it.
func (a *arrival) offerTo(o *op) {
	e := a.from
	if o != nil {
		a.match(o)
	} else {
		e.worker.inboxOf(&a.Envelope).messages.Add(&a.place, a, a.Tag)
		e.mail.unmatched.push(&a.unmatched, a)
	}
	e.throttle()
}

func setEntry(m *map[uint64]*arrival, key uint64, a *arrival) {
	if *m == nil {
		*m = map[uint64]*arrival{}
	}
	(*m)[key] = a
}

func (e *Endpoint) receivePart(id uint8, message []byte) bool {
	m, data, ok := wire.ParsePart(id, message)
	a := e.mailbox().partial[m.Of]
	if !ok || a == nil || m.Offset != uint64(a.received) || uint64(len(data)) > a.Length-m.Offset {
		return false
	}
	if a.received += len(data); a.complete() {
		delete(e.mail.partial, m.Of)
		defer e.throttle()
	}
	if a.receiver == 0 {
		a.store(&a.data, data)
		return true
	}
	if o := e.exchange(a.receiver, kindReceive); o != nil {
		o.write(int(m.Offset), data)
		o.moved(len(data))
	}
	if a.complete() {
		a.release()
	}
	return true
}

// match gives a to the receive o, which takes the payload or only claims it.
func (a *arrival) match(o *op) {
	e := a.from
	if a.sync != 0 && e.err == nil {
		e.messages.queue(wire.IDTagSyncAck, wire.AppendSyncAck(e.worker.header[:0], a.sync))
	}
	if o.claim {
		o.result.message = Message{Tag: a.Tag, Length: int(a.Length), From: e}
		if err := fault.Catch(func() { o.result.message.Header = append(o.Header[:0], a.Header...) }); err != nil {
			o.err, o.claim, o.data = err, false, vector{} // so that the message is used up
		}
	}
	if o.takes(a.Length) {
		a.deliver(o)
		return
	}
	o.result.message.id = a.id
	o.finish()
}

// takes reports whether the receive o, which may be nil, uses a payload up.
func (o *op) takes(length uint64) bool {
	return o != nil && (!o.claim || length <= uint64(o.data.length))
}

// deliver moves the payload to o's buffer, as far as it has come.
func (a *arrival) deliver(o *op) {
	e := a.from
	o.endpoint, o.Length = e, a.Length
	o.result.message.Tag, o.result.message.Length = a.Tag, int(a.Length)
	switch {
	case a.err != nil:
		o.err = a.err
	case a.Length > uint64(o.data.length):
		o.err = cmp.Or(o.err, truncated(a.Length, o.data.length))
	case a.offer:
		o.remaining = int(a.Length)
	default:
		o.write(0, a.data)
		o.remaining = int(a.Length) - a.received
	}
	if o.remaining > 0 {
		e.mail.exchanges.push(&o.order, o)
		e.watch()
	}
	switch {
	case a.offer && o.remaining > 0:
		o.pull(a)
		a.release()
	case a.offer || a.err != nil || a.complete():
		a.decline()
	default: // the parts to come go to o, or nowhere once that has ended
		id := a.id
		a.receiver = o.id
		a.free(&a.data)
		a.id = e.worker.arrivals.rename(id)
		if e.foreign { // or a message above the limit could never be read
			e.mail.held.add(0, -a.charge)
			a.charge = 0
			e.throttle()
		}
	}
	if o.remaining == 0 {
		o.step()
	}
}

// decline ends an arrival, and tells a sender that still waits.
func (a *arrival) decline() {
	if e := a.from; a.offer && a.err == nil && e.err == nil {
		e.sendReceipt(wire.IDTaken, wire.Receipt{Request: a.request, Length: a.Length})
	}
	a.release()
}

// lose handles a message whose rest will never come.
func (a *arrival) lose(why error) {
	a.forget()
	// One that was claimed stays, for its Read to say why.
	if a.err = why; a.dequeue() || a.receiver != 0 {
		a.release()
	}
}

// forget stops the peer's later messages from finding a.
func (a *arrival) forget() {
	if m := a.from.mail; a.offer && m.offers[a.request] == a {
		delete(m.offers, a.request)
	} else if m.partial[a.message] == a {
		delete(m.partial, a.message)
	}
}

func (a *arrival) release() {
	e, w := a.from, a.from.worker
	a.forget()
	e.refund(a.charge)
	a.free(&a.Header)
	a.free(&a.data)
	w.arrivals.put(a.id)
	*a = arrival{}
}
