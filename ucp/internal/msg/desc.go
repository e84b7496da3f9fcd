package msg

import (
	"github.com/ucxgo/ucxgo/internal/cpu/fault"
	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/fsm"
	"github.com/ucxgo/ucxgo/ucp/internal/list"
	"github.com/ucxgo/ucxgo/ucp/internal/match"
	"github.com/ucxgo/ucxgo/ucp/internal/stats"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
)

// recvDesc describes a message that has come, in whole or in part, and is not yet all in
// a receive's buffer.
type recvDesc struct {
	wire.Envelope
	id     uint64
	from   *endpoint
	state  descState
	charge int   // bytes of the sender's credit
	lost   error // why it can no longer be read

	// While it is unmatched: its places in the inbox and in its endpoint's list.
	place match.Message[recvDesc]
	link  list.Link[*recvDesc]

	// data is what has come of an eager message, or the key of an RTS.
	data []byte

	// Of an eager message.
	syncRequest uint64 // the sender's request, to acknowledge at the match
	message     uint64 // its id, while parts are to come
	received    int
	receiver    *Receive // that takes those parts, unless it has ended

	// Of an RTS.
	isRTS            bool
	request, address uint64
}

type descState uint8

const (
	descFree      descState = iota
	descArrived             // it is being matched
	descUnmatched           // it waits in the inbox
	descClaimed             // it has matched, and waits for a Read
	// descDelivering: its first parts are in a buffer, and the rest goes there as it comes.
	descDelivering
)

var descStates = fsm.New(map[descState][]descState{
	descFree:       {descArrived},
	descArrived:    {descUnmatched, descClaimed, descDelivering, descFree},
	descUnmatched:  {descArrived},
	descClaimed:    {descDelivering, descFree},
	descDelivering: {descFree},
})

func (e *endpoint) newDesc(v *wire.Envelope, charge int) *recvDesc {
	w := e.worker
	d, id := w.descs.Get(&w.descOwner)
	descStates.Move(&d.state, descArrived)
	d.id, d.from, d.charge = id, e, charge
	d.Active, d.Tag, d.Length = v.Active, v.Tag, v.Length
	e.core.Traffic(stats.Received).Count(int(v.Length))
	e.core.Worker().Moving(int(v.Length))
	d.store(&d.Header, v.Header)
	return d
}

func (d *recvDesc) info() Info { return Info{Tag: d.Tag, Length: int(d.Length)} }

func (d *recvDesc) rts() RTS {
	return RTS{Request: d.request, Address: d.address, Length: d.Length, Key: d.data}
}

// complete reports whether all of the payload has come.
func (d *recvDesc) complete() bool { return !d.isRTS && d.received == int(d.Length) }

// store appends to d's header or data.
func (d *recvDesc) store(to *[]byte, data []byte) {
	if len(data) == 0 {
		return
	}
	e := d.from
	*to = e.worker.buffers.append(*to, data)
	e.window.stored += len(data)
	e.worker.stored += len(data)
	e.window.checkOverrun()
}

func (d *recvDesc) free(stored *[]byte) {
	d.from.window.stored -= len(*stored)
	d.from.worker.stored -= len(*stored)
	d.from.worker.buffers.put(*stored)
	*stored = nil
}

// matchOrQueue hands a new message to the receive that has matched it, or queues it if r is nil.
func (d *recvDesc) matchOrQueue(r *Receive) {
	e := d.from
	if r != nil {
		d.match(r)
	} else {
		descStates.Move(&d.state, descUnmatched)
		e.worker.inboxOf(d.Active).messages.Add(&d.place, d, d.Tag, e.core.ID())
		e.unmatched.Push(&d.link, d)
	}
	e.window.pace()
}

// dequeue takes an unmatched message out of the inbox.
func (d *recvDesc) dequeue() {
	descStates.Move(&d.state, descArrived)
	d.place.Remove()
	d.link.Leave()
	if d.from.orphans != nil {
		d.from.worker.backlog.remove(d)
	}
}

// match gives d to r, which takes the payload or only claims it.
func (d *recvDesc) match(r *Receive) {
	ce := d.from.core
	if d.syncRequest != 0 && ce.Err() == nil {
		ce.Messages().Queue(wire.IDTagSyncAck, wire.AppendSyncAck(ce.Worker().Header(), d.syncRequest))
	}
	if r.claim {
		r.result.Info, r.result.From = d.info(), ce
		r.result.Header = r.Lease.Header()[:0]
		err := fault.Catch(func() { r.result.Header = append(r.result.Header, d.Header...) })
		if err != nil { // nobody could read the payload later, so it is used up now
			r.Fail(err)
			r.Lease.End()
			r.result, r.claim = Message{}, false
		}
	}
	if r.takes(d.Length) {
		d.deliver(r)
		return
	}
	descStates.Move(&d.state, descClaimed)
	r.result.Payload = d.id
	r.Complete(nil)
}

// deliver moves the payload into r's buffer, as far as it has come.
func (d *recvDesc) deliver(r *Receive) {
	e := d.from
	rendezvous := e.worker.rendezvous
	r.SetEndpoint(e.core)
	r.result.Info = d.info()
	fits := d.Length <= uint64(r.Lease.Len())
	switch {
	case d.lost != nil:
		r.Fail(d.lost)
	case !fits:
		r.Fail(truncated(d.Length, r.Lease.Len()))
	case !d.isRTS:
		r.write(0, d.data)
	case d.Length > 0:
		rendezvous.Receive(e.core, &r.Request, d.rts())
		d.release()
		return
	}

	if d.lost == nil && !d.isRTS && !d.complete() {
		d.beginDelivery()
		if fits {
			r.awaitRest(d)
			return
		}
	} else {
		if d.isRTS && d.lost == nil && e.core.Err() == nil {
			rendezvous.Decline(e.core, d.rts())
		}
		d.release()
	}
	r.Complete(nil)
}

// beginDelivery stops storing an eager message's parts.
func (d *recvDesc) beginDelivery() {
	descStates.Move(&d.state, descDelivering)
	d.free(&d.data)
	// A peer that is paused for a message above the limit could never send its rest.
	if e := d.from; !e.core.Can(core.Credits) {
		e.window.held.add(0, -d.charge)
		d.charge = 0
		e.window.pace()
	}
}

// endDelivery ends the receive that takes d's parts, if there still is one, and frees d.
func (d *recvDesc) endDelivery(err error) {
	if d.receiver != nil {
		d.receiver.abandon(err)
	}
	d.release()
}

// lose handles a message whose rest will never come.
func (d *recvDesc) lose(why error) {
	d.forget()
	d.lost = why
	switch d.state {
	case descUnmatched:
		d.dequeue()
		d.release()
	case descDelivering:
		d.endDelivery(why)
	default: // one that was claimed stays, for its Read to say why
	}
}

// forget stops the peer's later messages from finding d.
func (d *recvDesc) forget() {
	if e := d.from; d.isRTS && e.announced[d.request] == d {
		delete(e.announced, d.request)
	} else if e.partial[d.message] == d {
		delete(e.partial, d.message)
	}
}

func (d *recvDesc) release() {
	e := d.from
	descStates.Move(&d.state, descFree)
	d.forget()
	e.window.refund(d.charge)
	d.free(&d.Header)
	d.free(&d.data)
	e.worker.descs.Put(d.id)
	*d = recvDesc{}
}
