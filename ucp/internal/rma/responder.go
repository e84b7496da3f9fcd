package rma

import (
	"fmt"
	"slices"

	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// responder sends the replies that an endpoint owes for its peer's emulated operations.
type responder struct {
	endpoint *Endpoint
	queue    core.Queue
	entry    core.Entry // in queue while there are replies
	replies  []reply
	// delay is for how many more turns the replies wait for the rest of a put.
	delay int
	// onAdapter counts the peer's atomics that the [loopback] is performing.
	onAdapter int
	// keyRequests counts its requests for keys that wait for a registration.
	keyRequests int
}

// delayTurns is how long the completions of a long put wait for its next piece.
const delayTurns = 64

// reply is what a target owes for one query.
type reply struct {
	id                 uint8     // of the message
	refusal            wire.Kind // if id is IDControl
	faulted, attempted bool
	request            uint64

	address, length, sent uint64 // of a get; length is also an atomic's size
	old                   uint64 // of an atomic
}

func refusal(request uint64) reply {
	return reply{id: wire.IDControl, refusal: wire.Refuse, request: request}
}

func faultRefusal(request uint64) reply {
	r := refusal(request)
	r.faulted = true
	return r
}

func atomicReply(m wire.Atomic, old uint64) reply {
	if m.Request == 0 {
		return reply{id: wire.IDCompletion}
	}
	return reply{id: wire.IDAtomicReply, request: m.Request, old: old, length: uint64(m.Size)}
}

var errCannotRefuse = fmt.Errorf("%w: the endpoint was ended, as C cannot be told that a put, get or atomic was refused",
	ucs.ErrPeerFailed)

// queueReply reports whether the peer keeps to its window.
func (s *responder) queueReply(r reply) bool {
	s.replies, s.delay = append(s.replies, r), 0
	if !s.entry.Listed() {
		s.queue.Push(&s.entry, s)
	}
	s.pace()
	return len(s.replies) <= maxUnanswered || !s.endpoint.core.Can(core.Credits)
}

// pace pauses a peer that has no window while it has more unanswered than others may.
func (s *responder) pace() {
	if ce := s.endpoint.core; !ce.Can(core.Credits) {
		ce.SetCongested(slot, len(s.replies)+s.onAdapter > maxUnanswered)
	}
}

// queueCompletion answers a put that came in a message of length bytes. A full message is
// likely to have more behind it, and their answers can share a packet.
func (s *responder) queueCompletion(length int) bool {
	allowed := s.queueReply(reply{id: wire.IDCompletion})
	if lane := s.endpoint.core.Messages(); lane.Splits() && length == lane.MaxMessage() && len(s.replies) < core.MaxSplit {
		s.delay = delayTurns
	}
	return allowed
}

// Post implements [core.Work].
func (s *responder) Post(budget *core.Budget) error {
	ce := s.endpoint.core
	if s.delay > 0 && !ce.Closing() {
		s.delay--
		ce.Worker().KeepPolling()
		return uct.ErrBusy
	}
	sent := 0
	for sent < len(s.replies) && s.send(&s.replies[sent], core.MoreIf(sent+1 < len(s.replies)), budget) {
		sent++
	}
	s.replies = slices.Delete(s.replies, 0, sent)
	s.pace()
	if len(s.replies) > 0 {
		return uct.ErrBusy
	}
	return nil
}

// Posted implements [core.Work].
func (*responder) Posted(error) {}

// send reports whether all of r has left.
func (s *responder) send(r *reply, flags uct.Flags, budget *core.Budget) bool {
	ce := s.endpoint.core
	if r.id == wire.IDGetReply {
		var sent bool
		if err := ce.Worker().Guard(func() { sent = s.sendData(r, flags, budget) }); err != nil {
			*r = faultRefusal(r.request)
		}
		if r.id == wire.IDGetReply || ce.Err() != nil {
			return sent
		}
	}
	header := ce.Worker().Header()
	switch {
	case r.id == wire.IDCompletion:
		header = wire.Completion{Endpoint: ce.Peer().Endpoint}.Append(header)
	case r.id == wire.IDAtomicReply:
		header = wire.AtomicReply{Request: r.request, Old: r.old, Size: int(r.length)}.Append(header)
	case ce.Can(core.Refusals):
		header = (&wire.Control{Kind: r.refusal, Request: r.request, Faulted: r.faulted, Attempted: r.attempted}).Append(header)
	default:
		ce.Fail(errCannotRefuse)
		return false
	}
	return ce.Messages().Send(r.id, header, nil, flags)
}

// sendData reports whether all the bytes of a get have left. It looks the region up on
// each turn, and makes r a refusal if the owner has closed it.
func (s *responder) sendData(r *reply, flags uct.Flags, budget *core.Budget) bool {
	ce := s.endpoint.core
	w := ce.Worker()
	w.Memory.BeginServing()
	defer w.Memory.EndServing()
	region, data := w.Memory.Target(r.address, r.length, uct.RemoteRead)
	if region == nil {
		*r = refusal(r.request)
		return false
	}
	for !budget.Spent() {
		header := wire.Part{Of: r.request, Offset: r.sent}.Append(w.Header())
		n, sent := ce.Messages().SendSplit(wire.IDGetReply, header, wire.PartCounter, data[r.sent:], flags)
		if !sent {
			break
		}
		budget.Charge(n)
		r.sent += uint64(n)
		if r.sent == r.length {
			return true
		}
	}
	return false
}
