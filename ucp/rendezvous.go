package ucp

import (
	"errors"
	"fmt"

	"github.com/ucxgo/ucxgo/internal/cpu/fault"
	"github.com/ucxgo/ucxgo/ucp/internal/proto"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// A rendezvous starts with the sender's Offer. Once a receive has matched it, each
// part of the payload moves in one of three ways:
//
//	the receiver gets it, and says Taken       if the Offer had a key
//	it asks with Fetch, and the sender
//	    puts it, and says Given                if the Fetch had a key
//	    or sends it as Data
//
// A part is a child of the send or receive. One that finds no native path falls
// back to the next way.
//
// A get says nothing about when it read, and the sender may have had its buffer back
// by then. So after a get the receiver fetches the part's last byte as Data, which the
// sender answers only while the send lasts.

// minSplit is the size from which it pays that each side's CPU copies half.
const minSplit = 32 << 10

var errNoPath = errors.New("no native path")

func (o *op) postOffer(choice *proto.Choice) error {
	e, w := o.endpoint, o.worker
	m := wire.Offer{Envelope: o.Envelope, Endpoint: e.peerID, Request: e.maskID(o.id)}
	if choice.Protocol == proto.Offered && o.data.parts == nil {
		m.Address, m.Key = o.expose()
	}
	if wire.OfferOverhead+len(m.Key)+len(m.Header) > e.messages.conn.MaxMessage() || len(m.Key) > wire.MaxPackedKey {
		m.Address, m.Key = 0, nil
	}
	var flags uct.Flags
	if w.gathered.Load() != 0 { // a poll is due anyway
		flags = uct.More
	}
	if w.scratch = m.Append(w.scratch[:0]); !e.messages.send(wire.IDOffer, nil, w.scratch, flags) {
		return uct.ErrBusy
	}
	e.mail.credit.add(-1, -len(o.Header))
	e.stats.Rendezvous.add(o.data.length)
	o.offered, o.keyed, o.remaining = true, m.Key != nil, max(o.remaining, 1) // an empty one waits for its match too
	return nil
}

func (e *Endpoint) receiveOffer(message []byte) bool {
	m, ok := wire.ParseOffer(message)
	if !ok || m.Endpoint != e.id || !e.charge(len(m.Header)) || e.mail.offers[m.Request] != nil {
		return false
	}
	a := e.newArrival(&m.Envelope)
	a.offer, a.request, a.address = true, m.Request, m.Address
	a.store(&a.data, m.Key)
	o := e.worker.inboxOf(&m.Envelope).receives.Take(m.Tag)
	if !o.takes(m.Length) {
		setEntry(&e.mail.offers, m.Request, a)
	}
	a.offerTo(o)
	return true
}

// pull starts to move an offer into the receive o.
func (o *op) pull(a *arrival) {
	o.peerRequest = a.request
	if o.data.parts == nil {
		o.local = o.worker.context.memoryOf(o.data.single[:a.Length])
	}
	if a.address == 0 || len(a.data) == 0 {
		o.fetch(0, o.remaining)
	} else if r := o.mappedRegion(a.data, RemoteRead, a.address, o.remaining); r != nil {
		o.copyLater(r, a.address, part{kind: kindGet, length: o.share(o.remaining), peerRequest: a.request})
	} else {
		o.spawn(kindPull, 0, o.remaining).aim(a.request, a.address, a.data)
	}
}

// share asks the sender to copy the second half of a receive if that pays, and
// returns how much is left to us.
func (o *op) share(length int) int {
	if length < minSplit || !o.local.mappable() {
		return length
	}
	half := length / 2 &^ 63
	o.fetch(half, length-half)
	return half
}

// spawn makes the child for a part of o's payload.
func (o *op) spawn(kind opKind, offset, length int) *op {
	child := o.worker.newOp(o.endpoint, kind, o.name)
	child.parent, child.consumed, child.offset, child.Length = o, true, offset, uint64(length)
	o.children.push(&child.order, child)
	o.endpoint.enqueue(child)
	return child
}

// aim tells a child the peer's request, and where its part lies there.
func (o *op) aim(request, address uint64, key []byte) {
	o.peerRequest, o.address, o.key = request, address, append(o.key[:0], key...)
}

// fetch asks the sender for a part of the receive o.
func (o *op) fetch(offset, length int) {
	e, w := o.endpoint, o.worker
	m := wire.Fetch{Sender: o.peerRequest, Receiver: e.maskID(o.id), Offset: uint64(offset), Length: uint64(length)}
	if mem := o.local; mem != nil && mem.region.Access&RemoteWrite != 0 && length >= minSplit/2 && e.hasRMA() &&
		wire.FetchOverhead+len(mem.key) <= min(e.messages.conn.MaxMessage(), wire.MaxPackedKey) {
		m.Address, m.Key, o.keyed = mem.addressOf(o.data.single[offset:]), mem.key, true
	}
	w.scratch = m.Append(w.scratch[:0])
	e.messages.queue(wire.IDFetch, w.scratch)
}

func (e *Endpoint) hasRMA() bool {
	for _, l := range e.lanes {
		if l != nil && l.local.Caps.HasRMA() {
			return true
		}
	}
	return false
}

// maxChildren bounds the parts that a peer may ask of one message at a time.
const maxChildren = 1024

func (e *Endpoint) receiveFetch(message []byte) bool {
	m, ok := wire.ParseFetch(message)
	o := e.exchange(e.maskID(m.Sender), kindSend)
	switch {
	case !ok:
		return false
	case o == nil:
		e.abort(m.Receiver)
		return true
	case !o.offered || m.Offset > o.Length || m.Length > o.Length-m.Offset || o.fetches >= maxChildren:
		return false
	}
	o.fetches++
	kind := kindData
	if m.Address != 0 && len(m.Key) > 0 && m.Length > 0 {
		kind = kindPush
		if r := o.mappedRegion(m.Key, RemoteWrite, m.Address, int(m.Length)); r != nil {
			o.copyLater(r, m.Address, part{kind: kindPut, offset: int(m.Offset), length: int(m.Length), peerRequest: m.Receiver})
			return true
		}
	}
	o.spawn(kind, int(m.Offset), int(m.Length)).aim(m.Receiver, m.Address, m.Key)
	return true
}

// abort tells a receiver that the rest of its message will not come.
func (e *Endpoint) abort(request uint64) {
	if e.foreign {
		e.fail(fmt.Errorf("%w: the endpoint was ended, as C cannot be told that a send was given up", ucs.ErrPeerFailed))
	} else if e.err == nil {
		e.sendReceipt(wire.IDGiven, wire.Receipt{Request: request, Status: wire.StatusCanceled})
	}
}

func (e *Endpoint) sendReceipt(id uint8, m wire.Receipt) {
	e.unseen |= 1 << e.messages.index // while it waits in the outbox too
	e.messages.queue(id, m.Append(e.worker.header[:0]))
}

// resolve turns a pull into a get, or a push into a put, if a native path is at hand.
func (o *op) resolve() error {
	p, length, need, kind := o.parent, int(o.Length), RemoteRead, kindGet
	if o.kind == kindPush {
		need, kind = RemoteWrite, kindPut
	}
	var r *Remote
	if o.endpoint.foreign {
		r = o.foreignRegion(need)
	} else {
		r = o.endpoint.peerRegion(o.key)
	}
	if r == nil || !r.permits(need, o.address-r.base, length) {
		return errNoPath
	}
	choice, _, err := r.choose(p.data.run(o.offset, length))
	if err != nil || !r.route.Beats(choice, length) {
		return errNoPath
	}
	if kind == kindGet && choice.Protocol == proto.Mapped {
		length = p.share(length)
		o.Length = uint64(length)
		o.endpoint.messages.drain()
	}
	o.kind, o.ownBlocks = kind, o.ownBlocks[:0]
	for done := 0; done < length; {
		part := p.data.run(o.offset+done, length-done)
		o.ownBlocks = append(o.ownBlocks, Block{r, o.address - r.base + uint64(done), part})
		done += len(part)
	}
	o.blocks = o.ownBlocks
	return nil
}

// part is a piece of a payload, as it was moved by a child or a [mappedPart].
type part struct {
	kind           opKind
	failed         bool
	offset, length int
	peerRequest    uint64
}

// childEnded moves on after a part. The child is recycled afterwards.
func (o *op) childEnded(child *op) {
	if r := child.result.remote; r != nil {
		r.shut()
	}
	if child.kind == kindData && errors.Is(child.err, fault.Err) { // no other way can read it either
		o.abandonSoon(child.err)
	}
	o.partEnded(part{child.kind, child.err != nil, child.offset, int(child.Length), child.peerRequest})
}

func (o *op) partEnded(p part) {
	e, length, failed, wanted := o.endpoint, p.length, p.failed, o.err == nil
	switch {
	case e.err != nil && failed:
		o.stop(e.err)
		return
	case o.kind == kindReceive && failed && wanted:
		o.fetch(p.offset, length)
		return
	case o.kind == kindReceive && o.withdrawn != nil:
		e.sendReceipt(wire.IDTaken, wire.Receipt{Request: o.peerRequest, Status: wire.StatusCanceled})
	case o.kind == kindReceive && wanted && !e.foreign: // C gives up no send on a live endpoint
		length--
		e.sendReceipt(wire.IDTaken, wire.Receipt{Request: o.peerRequest, Length: uint64(length)})
		o.fetch(p.offset+length, 1)
	case o.kind == kindReceive:
		e.sendReceipt(wire.IDTaken, wire.Receipt{Request: o.peerRequest, Length: uint64(length)})
	case failed && wanted:
		o.spawn(kindData, p.offset, length).aim(p.peerRequest, 0, nil)
		return
	case failed:
		e.abort(p.peerRequest)
	case p.kind == kindPut:
		e.sendReceipt(wire.IDGiven, wire.Receipt{Request: p.peerRequest, Length: uint64(length)})
	}
	if o.kind == kindSend {
		o.fetches--
	}
	if o.remaining = max(o.remaining-length, 0); o.Length == 0 {
		o.remaining = 0
	}
}

func (e *Endpoint) receiveReceipt(id uint8, message []byte) bool {
	m, ok := wire.ParseReceipt(message)
	kind := kindSend
	if id == wire.IDGiven {
		kind = kindReceive
	}
	o := e.exchange(e.maskID(m.Request), kind)
	switch {
	case !ok || o == nil:
		return ok
	case kind == kindSend && !o.offered:
		return false
	case m.Status == 0 && o.Length > 0:
		o.moved(int(min(m.Length, o.Length)))
	case m.Status == 0:
		o.moved(1)
	case o.withdrawn != nil && kind == kindSend:
		o.abandonSoon(o.withdrawn)
	case m.Status == wire.StatusCanceled && kind == kindReceive:
		o.abandonSoon(errWithdrawn)
	case kind == kindSend: // declined by C, whose receive has reported why
		o.moved(o.remaining)
	default:
		o.abandonSoon(fmt.Errorf("%w: the sender failed with UCX status %d", ucs.ErrPeerFailed, m.Status))
	}
	return true
}
