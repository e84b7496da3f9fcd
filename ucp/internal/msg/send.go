package msg

import (
	"cmp"
	"context"

	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/list"
	"github.com/ucxgo/ucxgo/ucp/internal/mem"
	"github.com/ucxgo/ucxgo/ucp/internal/proto"
	"github.com/ucxgo/ucxgo/ucp/internal/stats"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/uct"
)

// send is the request of a message that could not leave at once.
type send struct {
	core.Request
	sendState
}

// sendState is the part of a [send] that is cleared after each use.
type sendState struct {
	endpoint *endpoint
	link     list.Link[*send]
	entry    core.Entry

	active, sync bool
	tag          uint64
	// region holds the payload, if any does.
	region *mem.Region

	// after is the request that must succeed first; see [SendAfter].
	after    *core.Request
	givingUp bool // GiveUp is waiting for after, and will release it

	// message is the id of an eager message in several parts, once that has begun, and
	// sent is how much has left. The copies take the lease's place after the send was given up.
	message      uint64
	sent         int
	copied       *mem.Buffer
	copiedHeader []byte

	// lent is set while a transport has the payload, which it has had since epoch.
	lent       bool
	epoch      uint64
	completion error
	// delegated is set once a rendezvous has taken the request over.
	delegated bool
}

func (e *endpoint) newSend(m *Outgoing, name string) *send {
	w := e.worker
	s := w.sends.Get()
	w.core.Start(&s.Request, s, name, e.core)
	w.core.Leases.Take(&s.Lease, &m.Data, m.Header)
	s.endpoint, s.active, s.sync, s.tag = e, m.Active, m.Sync, m.Tag
	if payload := s.Lease.Single(); len(payload) > 0 {
		s.region = s.Lease.Region(payload)
	}
	return s
}

func (s *send) enqueue() {
	e := s.endpoint
	e.sends.Push(&s.link, s)
	e.core.Watch()
	e.outgoing.Push(&s.entry, s)
}

// Continue implements [core.Continuation], for the request that the send comes after.
func (s *send) Continue(err error) {
	if !s.givingUp {
		s.after.Release()
	}
	s.after = nil
	if err := cmp.Or(err, s.endpoint.core.Err()); err != nil {
		s.Complete(err)
		return
	}
	s.enqueue()
}

func (s *send) envelope() wire.Envelope {
	return wire.Envelope{Active: s.active, Tag: s.tag, Header: s.Lease.Header(), Length: uint64(s.Lease.Len())}
}

// Post implements [core.Work].
func (s *send) Post(budget *core.Budget) error {
	if s.message != 0 {
		return s.postParts(budget)
	}
	e, v := s.endpoint, s.envelope()
	if !e.credit.covers(len(v.Header)) {
		return core.ErrWait
	}
	if budget.Spent() {
		return uct.ErrBusy
	}
	budget.Charge(0)

	size := s.Lease.Len() + len(v.Header)
	onePacket := size <= e.core.Messages().MaxMessage()-wire.ActiveOverhead
	protocol := s.choose(size, onePacket)
	switch {
	case !isEager(protocol):
		return s.postRendezvous(v, protocol == proto.Rendezvous)
	case !onePacket:
		s.beginParts()
		return s.postParts(budget)
	}
	return s.postWhole(&v, protocol == proto.EagerZeroCopy)
}

func isEager(p proto.Protocol) bool { return p == proto.Eager || p == proto.EagerZeroCopy }

// choose returns the protocol of a message whose payload and header have size bytes.
func (s *send) choose(size int, onePacket bool) proto.Protocol {
	e := s.endpoint
	tables := e.sendTables()
	rendezvous := s.sync || !e.credit.covers(size)
	if s.active && tables.route.RendezvousFrom == proto.Auto {
		if !e.core.Can(core.ActiveRendezvous) {
			return proto.Eager
		}
		rendezvous = rendezvous || !onePacket
	}
	return tables.choose(s.region, s.Lease.Len(), rendezvous).Protocol
}

func (s *send) postRendezvous(v wire.Envelope, readable bool) error {
	e := s.endpoint
	sending := Sending{
		Envelope: v, Request: &s.Request, Queue: &e.outgoing, Region: s.region, Readable: readable, NoReply: e.worker.NoReplyFlag,
	}
	if err := e.worker.rendezvous.Send(e.core, sending); err != nil {
		return err
	}
	s.delegated = true
	e.credit.add(-1, -len(v.Header))
	e.core.Traffic(stats.Rendezvous).Count(s.Lease.Len())
	e.core.Worker().Moving(s.Lease.Len())
	return nil
}

// Posted implements [core.Work].
func (s *send) Posted(err error) {
	if s.delegated {
		s.link.Leave()
		return
	}
	if err != nil && s.sent > 0 {
		s.breakOff(err)
	}
	s.Fail(err)
	s.step()
}

// step finishes and retires the send, once no transport needs it. It may recycle s.
func (s *send) step() {
	if s.entry.Listed() || s.lent {
		return
	}
	if s.Active() {
		s.Finish()
	}
	e := s.endpoint
	s.link.Leave()
	s.Retire()
	e.noteIfIdle()
}

// abandon gives the send up. It finishes once no transport has the payload.
func (s *send) abandon(err error) {
	switch {
	case !s.Active():
	case s.message != 0 && s.endpoint.core.Err() == nil:
		s.goOnFromCopy()
	default:
		s.stop(err)
	}
}

func (s *send) stop(err error) {
	s.Fail(err)
	s.endpoint.outgoing.Remove(&s.entry)
	s.step()
}

// drop ends the send when the lanes are closed.
func (s *send) drop(err error) {
	s.lent = false
	s.stop(err)
}

// GiveUp implements [core.Operation].
func (s *send) GiveUp(ctx context.Context) {
	if step := s.after; step != nil {
		s.givingUp = true
		step.Cancel(ctx)
		step.Release()
		return
	}
	s.abandon(ctx.Err())
	s.Reclaim(ctx, s)
}

// Lent implements [core.Lender].
func (s *send) Lent() (since uint64, lent bool) { return s.epoch, s.lent }

// Recycle implements [core.Operation].
func (s *send) Recycle() {
	w := s.endpoint.worker
	s.sendState = sendState{}
	w.sends.Put(s)
}
