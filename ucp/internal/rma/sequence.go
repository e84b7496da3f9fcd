package rma

import (
	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/list"
)

// sequence orders an endpoint's operations where a fence or a flush asks for it.
type sequence struct {
	endpoint *Endpoint
	// started has the puts, gets, atomics and flushes that have not retired, oldest first.
	started list.List[*operation]
	// held has those that wait behind a fence, and fenceNext is set if the next one must.
	held      list.List[core.Work]
	fenceNext bool
}

// posting is a put, get or atomic.
type posting interface {
	core.Work
	common() *operation
}

func (o *operation) common() *operation { return o }

// Fence makes the operations that start later wait for those that have started.
func Fence(ce *core.Endpoint) {
	w := ce.Worker()
	w.Lock()
	defer w.Unlock()
	e, opened := ce.OpenedProtocol(slot).(*Endpoint)
	if !opened || ce.Usable() != nil {
		return
	}
	// Nothing but a flush shows the end of a post that has no request.
	if p := &e.posts; p.count > max(p.fenced, p.flushed) && ce.Unflushed() != 0 {
		p.fenced = p.count
		e.startFlush(false).Release()
	}
	if !e.sequence.started.Empty() {
		e.sequence.fenceNext = true
		e.mustLock.Store(true)
	}
}

// submit puts the operation o, whose work is p, in line, and posts what it can.
func (s *sequence) submit(o *operation, p core.Work) {
	ce := s.endpoint.core
	s.started.Push(&o.order, o)
	if o.emulated {
		ce.Watch()
	}
	o.fenced, s.fenceNext = s.fenceNext, false
	if !o.fenced && s.held.Empty() {
		o.queue().Submit(&o.entry, p)
		return
	}
	s.held.Push(&o.entry, p)
	ce.Watch() // what it waits for may be emulated, and given up
	s.advance()
	ce.PostPending()
}

// mayAdvance is a quick test for advance. A fence and a shutdown both set mustLock.
func (s *sequence) mayAdvance() bool {
	if first := s.started.Front(); first != nil {
		if _, isFlush := first.self.(*flush); isFlush {
			return true
		}
	}
	return s.endpoint.mustLock.Load()
}

// advance releases what has waited for earlier operations to retire.
func (s *sequence) advance() {
	e := s.endpoint
	if e.core.Err() != nil {
		return
	}
	first := s.started.Front()
	if first == nil {
		s.fenceNext = false
		if e.mustLock.Load() && !e.core.Closing() {
			e.mustLock.Store(false)
		}
		e.core.BecameIdle()
		return
	}
	for !s.held.Empty() {
		p := s.held.Front().(posting)
		o := p.common()
		if o.fenced && o != first {
			break
		}
		s.held.Pop()
		o.queue().Push(&o.entry, p)
	}
	if f, ok := first.self.(*flush); ok {
		f.begin()
	}
}

// leaveQueue takes o out of the queue that it waits in. Its fence stays for those behind it.
func (s *sequence) leaveQueue(o *operation) {
	if o.fenced && o.entry.In(&s.held) {
		if next, ok := o.entry.Next(); ok {
			next.(posting).common().fenced = true
		} else {
			s.fenceNext = true
		}
	}
	o.entry.Leave()
}

// awaitingPeer lists the operations that cannot finish unless the peer's software runs:
// those that are emulated, and those that a fence or flush orders behind such a one.
func (s *sequence) awaitingPeer() (waiting []*operation) {
	behindEmulated := false
	for o := range s.started.All() {
		_, isFlush := o.self.(*flush)
		if o.Active() && (o.emulated || behindEmulated && (isFlush || o.entry.In(&s.held))) {
			waiting = append(waiting, o)
		}
		behindEmulated = behindEmulated || o.emulated
	}
	return waiting
}
