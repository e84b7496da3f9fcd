package ucp

import (
	"context"
	"fmt"

	"github.com/ucxgo/ucxgo/internal/cpu/word"
	"github.com/ucxgo/ucxgo/ucp/internal/proto"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// letter is a message on its way out, or the buffer for one on its way in.
type letter struct {
	wire.Envelope
	data vector
	sync bool
}

func (e *Endpoint) send(ctx context.Context, l *letter) error {
	if err := ctx.Err(); err != nil {
		return e.wrap("send", err)
	}
	w := e.worker
	w.mu.Lock()
	defer w.unlock()
	w.keepUp()
	o, err := e.newSend(l, 0)
	if o != nil {
		_, err = w.consume(ctx, o)
	}
	return err
}

func (e *Endpoint) startSend(l *letter) (Request, error) {
	w := e.worker
	w.mu.Lock()
	defer w.unlock()
	w.keepUp()
	o, err := e.newSend(l, w.gather())
	var req Request
	switch {
	case err != nil:
		return req, err
	case o == nil:
		req = w.finishedLocked()
	default:
		req = o.request()
	}
	w.lastSend = req.id
	return req, nil
}

// gather returns the flags of a non-blocking send.
func (w *Worker) gather() uct.Flags {
	if !w.unwaited(w.lastSend) {
		return 0
	}
	word.Release(&w.gathered, 1)
	return uct.More
}

// newSend returns no op if the message has left.
func (e *Endpoint) newSend(l *letter, flags uct.Flags) (*op, error) {
	w := e.worker
	err := e.usable()
	if err == nil {
		err = e.checkHeader(l.Header)
	}
	if err != nil {
		return nil, e.wrap("send", err)
	}
	l.Length = uint64(l.data.length)
	m, size := e.mailbox(), l.data.length+len(l.Header)
	sent := false
	if !l.sync && e.ready(size) {
		if err := w.guard(func() { sent = e.sendWhole(l, flags) }); err != nil {
			return nil, e.wrap("send", err)
		}
	}
	if sent {
		m.credit.add(-1, -size)
		e.stats.Eager.add(l.data.length)
		return nil, nil
	}
	o := w.newOp(e, kindSend, "send")
	o.letter = *l
	o.leaseData()
	o.mailOut()
	e.pumpNow()
	return o, nil
}

func (e *Endpoint) checkHeader(header []byte) error {
	if len(header) == 0 {
		return nil
	}
	if most := min(e.messages.conn.MaxMessage()-wire.OfferOverhead, maxHeader); len(header) > most {
		return fmt.Errorf("%w: a header of %d bytes, where %s carries %d", ucs.ErrLimit, len(header), e.messages.local, most)
	}
	return nil
}

// mailOut puts a send in line.
func (o *op) mailOut() {
	e := o.endpoint
	if o.data.parts == nil && o.data.length > 0 {
		o.local = e.worker.context.memoryOf(o.data.single)
	}
	o.remaining = o.data.length
	e.mailbox().exchanges.push(&o.order, o)
	e.watch()
	e.enqueue(o)
}

// sendWhole sends an eager message that fits one packet.
func (e *Endpoint) sendWhole(l *letter, flags uct.Flags) bool {
	w := e.worker
	id, header, payload := e.frame(l)
	if payload == nil {
		payload = l.data.view(0, l.data.length, &w.scratch)
	}
	return e.messages.send(id, header, payload, flags)
}

// frame returns the header of a whole eager message, and its payload too if that
// is more than the caller's data.
func (e *Endpoint) frame(l *letter) (id uint8, header, payload []byte) {
	w := e.worker
	switch {
	case !l.Active:
		return wire.IDTag, wire.AppendTag(w.header[:0], l.Tag), nil
	case len(l.Header) == 0 && !e.foreign:
		return l.AppendActive(w.header[:0], nil, 0)
	}
	var replyTo uint64
	if e.foreign {
		replyTo = e.peerID
	}
	id, header, w.scratch = l.AppendActive(w.header[:0], l.data.appendTo(w.scratch[:0], 0, l.data.length), replyTo)
	return id, header, w.scratch
}

// postSend is the turn of a send in the outgoing queue.
func (o *op) postSend(budget *int) error {
	e, m := o.endpoint, o.endpoint.mail
	if o.message != 0 {
		return o.postEagerParts(budget)
	}
	if *budget -= minCharge; *budget < 0 || !m.credit.covers(len(o.Header)) {
		return uct.ErrBusy
	}
	size, room := o.data.length+len(o.Header), e.messages.conn.MaxMessage()
	whole := size <= room-wire.ActiveOverhead
	choice := m.table(o.local, o.sync || !m.credit.covers(size) || o.Active && !whole).Find(o.data.length)
	switch {
	case choice.Protocol != proto.Eager && choice.Protocol != proto.EagerZeroCopy:
		return o.postOffer(choice)
	case !whole:
		o.data.touch() // while the peer has seen nothing of it
		m.credit.add(-1, -size)
		e.stats.Eager.add(o.data.length)
		m.lastMessage = max(m.lastMessage+1, 1)
		o.message = m.lastMessage
		return o.postEagerParts(budget)
	case choice.Protocol == proto.EagerZeroCopy:
		if err := o.postZeroCopy(); err != nil {
			return err
		}
	case !e.sendWhole(&o.letter, o.more()):
		return uct.ErrBusy
	}
	m.credit.add(-1, -size)
	e.stats.Eager.add(o.data.length)
	o.remaining = 0
	return nil
}

// more is [uct.More] if another send waits behind o. A poll always follows.
func (o *op) more() uct.Flags {
	if o.turn.next == nil {
		return 0
	}
	word.Release(&o.worker.gathered, 1)
	return uct.More
}

func (o *op) postZeroCopy() error {
	e, w := o.endpoint, o.worker
	l := e.messages
	id, header, packed := e.frame(&o.letter)
	sender, ok := l.conn.(uct.ZeroCopySender)
	key := o.local.registration(l.local.DomainIndex)
	if !ok || key == nil || packed != nil || o.data.length == 0 {
		if !e.sendWhole(&o.letter, 0) {
			return uct.ErrBusy
		}
		return nil
	}
	o.data.touch()
	f := o.newFragment(l, nil, o.data.single)
	w.calling = l
	w.packet = uct.Message{ID: id, Header: header, Payload: o.data.single, LocalKey: key}
	done, err := sender.SendZeroCopy(&w.packet, f)
	w.packet, w.calling = uct.Message{}, nil
	e.unseen |= 1 << l.index
	return f.posted(done, err)
}

func (o *op) postEagerParts(budget *int) error {
	e, w := o.endpoint, o.worker
	room := e.messages.conn.MaxMessage() - wire.TagFirstHeader
	for o.remaining > 0 {
		if *budget <= 0 {
			return uct.ErrBusy
		}
		offset, n := int(o.Length)-o.remaining, min(o.remaining, room)
		var ok bool
		if offset == 0 {
			header := wire.AppendTagFirst(w.header[:0], o.Tag, o.Length, o.message)
			ok = e.messages.send(wire.IDTagFirst, header, o.data.view(0, n, &w.scratch), 0)
		} else {
			n, ok = e.messages.sendPart(wire.IDTagMore, o.message, &o.data, offset, o.remaining, *budget)
		}
		if !ok {
			return uct.ErrBusy
		}
		o.remaining -= n
		*budget -= n
	}
	return nil
}

// detach gives the caller back the buffer of an eager send that has begun, since
// the peer cannot do with half a message.
func (o *op) detach() {
	if err := o.worker.guard(func() { o.data = whole(o.data.appendTo(nil, 0, o.data.length)) }); err != nil {
		o.err = err
		o.endpoint.fail(fmt.Errorf("%w: half of a message has left: %w", ucs.ErrPeerFailed, err))
		return
	}
	o.finish()
}
