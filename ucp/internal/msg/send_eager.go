package msg

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ucxgo/ucxgo/internal/cpu/fault"
	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/mem"
	"github.com/ucxgo/ucxgo/ucp/internal/stats"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// countEager accounts for an eager message that has begun to leave.
func (e *endpoint) countEager(payload, header int) {
	e.credit.add(-1, -payload-header)
	e.core.Traffic(stats.Eager).Count(payload)
}

// asksForReply reports whether an active message has the reply flag. A peer that does not know
// our endpoint by the lane needs that, to reply on it.
func (e *endpoint) asksForReply() bool { return !e.core.Can(core.SingleLane) && !e.worker.NoReplyFlag }

// frame returns the header of an eager message in one packet. If the packet needs a footer,
// it also returns the payload and the footer, packed together in the worker's scratch space.
func (e *endpoint) frame(v *wire.Envelope, data *mem.Buffer) (id uint8, header, packed []byte) {
	w := e.worker.core
	if !v.Active {
		return wire.IDTag, wire.AppendTag(w.Header(), v.Tag), nil
	}
	var replyTo uint64
	if e.asksForReply() {
		replyTo = e.core.Peer().Endpoint
	} else if len(v.Header) == 0 {
		return v.AppendActive(w.Header(), nil, 0)
	}
	id, header, w.Scratch = v.AppendActive(w.Header(), data.AppendTo(w.Scratch[:0], 0, data.Len()), replyTo)
	return id, header, w.Scratch
}

// sendWhole sends an eager message that fits one packet. It needs [core.Worker.Guard].
func (e *endpoint) sendWhole(v *wire.Envelope, data *mem.Buffer, flags uct.Flags) (sent bool) {
	id, header, payload := e.frame(v, data)
	if payload == nil {
		payload = data.View(0, data.Len(), &e.worker.core.Scratch)
	}
	return e.core.Messages().Send(id, header, payload, flags)
}

func (s *send) postWhole(v *wire.Envelope, zeroCopy bool) error {
	e := s.endpoint
	lane := e.core.Messages()
	key := s.region.Registration(lane.Iface.DomainNumber)
	needsFooter := s.active && (len(v.Header) > 0 || e.asksForReply())
	if zeroCopy && key != nil && !needsFooter && lane.SendsZeroCopy() {
		if err := s.lend(v, key); err != nil {
			return err
		}
	} else {
		var flags uct.Flags
		if _, more := s.entry.Next(); more {
			flags = e.worker.core.HoldBack()
		}
		if sent := e.sendWhole(v, &s.Lease.Buffer, flags); !sent {
			return uct.ErrBusy
		}
	}
	e.countEager(s.Lease.Len(), len(v.Header))
	return nil
}

// lend has the transport send the payload from the caller's buffer.
func (s *send) lend(v *wire.Envelope, key uct.Registration) error {
	e := s.endpoint
	w := e.worker
	id, header, _ := e.frame(v, &s.Lease.Buffer)
	w.packet = uct.Message{ID: id, Header: header, Payload: s.Lease.Single(), LocalKey: key}
	done, err := e.core.Messages().SendZeroCopy(&w.packet, (*sendCompletion)(s))
	w.packet = uct.Message{}
	s.lent, s.epoch = err == nil && !done, w.core.Graces.Epoch()
	return err
}

// sendCompletion is a send as the transport that has its payload sees it.
type sendCompletion send

// Complete implements [uct.Completion].
func (c *sendCompletion) Complete(err error) {
	c.completion = err
	c.endpoint.worker.core.Defer(c)
}

// Run implements [core.Task].
func (c *sendCompletion) Run() {
	c.lent = false
	if c.endpoint.core.Messages().Lost(c.completion) { // the lane's log has a copy
		c.completion = nil
	}
	(*send)(c).Posted(c.completion)
}

// beginParts commits a send to leaving as an eager message in several packets.
func (s *send) beginParts() {
	e := s.endpoint
	s.Lease.Touch() // a bad buffer costs only this send while the peer has seen nothing of it
	fault.Touch(s.Lease.Header())
	e.countEager(s.Lease.Len(), len(s.Lease.Header()))
	e.lastMessage = max(e.lastMessage+1, 1)
	s.message = e.lastMessage
}

// shortFirstPart is the payload of the first part on a lane that sends the others in one call.
const shortFirstPart = 64

func (s *send) postParts(budget *core.Budget) error {
	w, lane := s.endpoint.worker.core, s.endpoint.core.Messages()
	data := cmp.Or(s.copied, &s.Lease.Buffer)
	if s.sent == 0 { // the lane may have changed since the send began
		if err := CheckHeader(s.endpoint.core, s.header()); err != nil {
			return err
		}
	}
	for s.sent < data.Len() {
		if budget.Spent() {
			return uct.ErrBusy
		}
		var n int
		var sent bool
		switch {
		case s.active:
			n, sent = s.sendActivePart(data, budget)
		case s.sent == 0:
			var flags uct.Flags
			n = min(data.Len(), lane.MaxMessage()-wire.TagFirstHeader)
			if lane.Splits() { // a short first part is copied, and leaves in one write with the rest
				n, flags = min(n/2, shortFirstPart), uct.More
			}
			header := wire.AppendTagFirst(w.Header(), s.tag, uint64(data.Len()), s.message)
			sent = lane.Send(wire.IDTagFirst, header, data.View(0, n, &w.Scratch), flags)
		default:
			n, sent = lane.SendPart(wire.IDTagMore, s.message, data, s.sent, data.Len()-s.sent, budget)
		}
		if !sent {
			return uct.ErrBusy
		}
		s.sent += n
	}
	return nil
}

func (s *send) header() []byte {
	if s.copied != nil {
		return s.copiedHeader
	}
	return s.Lease.Header()
}

// sendActivePart sends the next packet of an active message, and returns the length of its
// data. That is copied, as a footer must follow it.
func (s *send) sendActivePart(data *mem.Buffer, budget *core.Budget) (n int, sent bool) {
	ce := s.endpoint.core
	w, lane := ce.Worker(), ce.Messages()
	v := wire.Envelope{Active: true, Tag: s.tag, Header: s.header(), Length: uint64(data.Len())}
	m := wire.ActiveParts{Envelope: v, Message: s.message, Endpoint: ce.Peer().Endpoint, Reply: s.endpoint.asksForReply()}
	n = min(data.Len()-s.sent, m.Room(s.sent, lane.MaxMessage()))
	id, header, packed := m.Append(w.Header(), data.AppendTo(w.Scratch[:0], s.sent, n), s.sent)
	w.Scratch = packed
	sent = lane.Send(id, header, packed, 0)
	if sent {
		budget.Charge(n)
	}
	return n, sent
}

// goOnFromCopy gives the caller back the buffer of a message in several parts that has
// begun, since the peer cannot do with half of it.
func (s *send) goOnFromCopy() {
	var data mem.Buffer
	err := fault.Catch(func() {
		data, s.copiedHeader = mem.Contiguous(s.Lease.AppendTo(nil, 0, s.Lease.Len())), slices.Clone(s.Lease.Header())
	})
	if err != nil {
		s.breakOff(err)
		s.stop(err)
		return
	}
	s.copied = &data
	s.Finish()
}

func (s *send) breakOff(err error) {
	s.endpoint.core.Fail(fmt.Errorf("%w: half of a message has left: %w", ucs.ErrPeerFailed, err))
}
