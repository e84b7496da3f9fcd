package rndv

import (
	"context"
	"fmt"

	"github.com/ucxgo/ucxgo/internal/cpu/fault"
	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/grace"
	"github.com/ucxgo/ucxgo/ucp/internal/list"
	"github.com/ucxgo/ucxgo/ucp/internal/msg"
	"github.com/ucxgo/ucxgo/ucp/internal/rma"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// sender is the sending side of a rendezvous.
type sender struct {
	exchange
	link list.Link[*sender]
	// asked counts the RTRs that are being served.
	asked int
}

// maxAsked bounds the parts that a peer may ask of one message at a time.
const maxAsked = 1024

// Send implements [msg.Rendezvous].
func (w *worker) Send(ce *core.Endpoint, sending msg.Sending) (err error) {
	e, lane, r := stateOf(ce), ce.Messages(), sending.Request
	m := wire.RTS{Envelope: sending.Envelope, Endpoint: ce.Peer().Endpoint, NoReply: sending.NoReply}
	if sending.Readable && r.Lease.Single() != nil {
		m.Address, m.Key, err = e.expose(&sending)
		if err != nil {
			return err
		}
	}
	if wire.RTSOverhead+len(m.Key)+len(m.Header) > lane.MaxMessage() || len(m.Key) > wire.MaxPackedKey {
		m.Address, m.Key = 0, nil
	}

	s, id := w.senders.Get(&e.owner)
	s.id, m.Request = id, id
	err = fault.Catch(func() { w.core.Scratch = m.Append(w.core.Scratch[:0]) }) // the header is the caller's
	if err == nil {
		flags := core.MoreIf(w.core.HeldBack()) // a poll is due anyway
		if sent := lane.Send(wire.IDRTS, nil, w.core.Scratch, flags); !sent {
			err = uct.ErrBusy
		}
	}
	if err != nil {
		w.senders.Put(id)
		return err
	}
	s.begin(e, s, r, r.Lease.Len())
	s.keyed = m.Key != nil
	e.senders.Push(&s.link, s)
	r.Delegate(s)
	return nil
}

func receiveRTR(ce *core.Endpoint, _ uint8, message []byte) bool {
	e := stateOf(ce)
	m, valid := wire.ParseRTR(message)
	s := e.sender(m.Sender)
	switch {
	case !valid:
		return false
	case s == nil || s.refusing:
		e.refuse(m.Sender, m.Receiver)
		return true
	case m.Offset > uint64(s.length) || m.Length > uint64(s.length)-m.Offset || s.asked >= maxAsked:
		return false
	}
	if m.Address == 0 && m.Offset == 0 && m.Length == 0 {
		// C's old protocols ask for all of it in this way, if the buffer is not contiguous.
		m.Length = uint64(s.length)
	}
	s.asked++
	asked := span{way: byData, offset: int(m.Offset), length: int(m.Length), peerRequest: m.Receiver}
	if m.Address == 0 || len(m.Key) == 0 || m.Length == 0 {
		s.startPart(asked, 0, nil)
		return true
	}
	asked.way, asked.epoch = byPut, ce.WriteEpoch()
	if r := s.mappedRegion(rma.OpPut, m.Key, m.Address, asked.length); r != nil {
		e.worker.copier.add(&s.exchange, asked, r, m.Address)
	} else {
		s.startPart(asked, m.Address, m.Key)
	}
	return true
}

var errCannotRecall = fmt.Errorf("%w: the endpoint was ended, as C cannot be told that a send was given up", ucs.ErrPeerFailed)

// refuse tells a receiver that the rest of its message will not come. That ends the receive,
// so it is left to the last of the sender's puts, and no other begins.
func (e *endpoint) refuse(sender, receiver uint64) {
	if !e.core.Can(core.Recall) {
		e.core.Fail(errCannotRecall)
		return
	}
	if s := e.worker.senders.Find(&e.owner, sender); s != nil {
		s.refusing = true
		for p := range s.parts.All() {
			if p.way == byPut {
				return
			}
		}
	}
	if e.core.Err() == nil {
		e.sendAck(wire.IDATP, wire.RndvAck{Request: receiver, Status: wire.StatusCanceled})
	}
}

func (s *sender) partEnded(p span, err error) {
	if stopped := s.stopIfEndpointFailed(err); stopped {
		return
	}
	e := s.endpoint
	switch {
	case err != nil && p.way == byPut && s.wanted():
		p.way = byData
		s.startPart(p, 0, nil)
		return
	case err != nil:
		e.refuse(s.id, p.peerRequest)
		if s.wanted() { // the payload has faulted, so no other way can read it either
			s.abandon(err)
			return
		}
	case p.way == byPut && s.refusing:
		e.refuse(s.id, p.peerRequest)
	case p.way == byPut:
		e.sendAck(wire.IDATP, wire.RndvAck{Request: p.peerRequest, Length: uint64(p.length)})
	}
	s.asked--
	s.moved(p.length)
}

func receiveATS(ce *core.Endpoint, _ uint8, message []byte) bool {
	m, valid := wire.ParseRndvAck(message)
	s := stateOf(ce).sender(m.Request)
	switch {
	case !valid || s == nil:
	case m.Status == 0:
		s.moved(int(min(m.Length, uint64(s.length))))
	case s.withdrawal != nil:
		s.stop(s.withdrawal)
	default: // C has declined it, and its receive has reported why
		s.moved(s.remaining)
	}
	return valid
}

// GiveUp implements [core.Canceler]. It takes two steps. A Withdraw drops the message
// unless it has matched, so that a transfer that is under way can end. A Recall stops that
// too, so that the receiver has stopped reading before the buffer's registration ends.
func (s *sender) GiveUp(ctx context.Context) {
	request := s.request // s is recycled when that finishes
	s.withdraw(withdrawn, ctx.Err())
	request.WaitForGrace(ctx, grace.Message)
	if request.Active() && s.keyed && s.endpoint.core.Can(core.Recall) {
		s.withdraw(recalled, ctx.Err())
		request.WaitForGrace(ctx, grace.Recall)
	}
	if request.Active() {
		s.abandon(ctx.Err())
		request.Reclaim(ctx, s)
	}
}

// withdraw takes the step that leads to the state withdrawn or recalled.
func (s *sender) withdraw(step state, cause error) {
	if !states.Allows(s.state, step) {
		return
	}
	states.Move(&s.state, step)
	s.withdrawal = cause
	kind := wire.Withdraw
	if step == recalled {
		kind = wire.Recall
		s.request.Fail(cause) // the receive may fail now, even if all of the payload moves
	}
	if ce := s.endpoint.core; ce.Can(core.Recall) && ce.Err() == nil {
		ce.Messages().QueueControl(wire.Control{Kind: kind, Request: s.id})
	}
}

// abandon ends the send without waiting for the peer.
func (s *sender) abandon(err error) {
	if s.state == revoking { // all of it has moved, or it has been abandoned before
		return
	}
	s.request.Fail(err)
	if ce := s.endpoint.core; s.keyed && !ce.Can(core.Recall) {
		ce.Fail(errCannotRecall) // or the peer could read bytes from after the send
	} else {
		s.withdraw(recalled, err)
	}
	s.stop(err)
}

func (s *sender) free() {
	s.link.Leave()
	s.endpoint.worker.senders.Put(s.id)
	*s = sender{}
}
