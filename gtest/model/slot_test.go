package model_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/ucxgo/ucxgo/ucs"
)

// slot is a part of a peer's memory that one remote works on. Accesses that overlap
// are ordered by a fence or by their return, so they can be replayed in the order
// that they began.
type slot struct {
	*buffer
	remote *remote
	offset uint64
	atomic bool // it is open to atomics too, which leave any bytes in it
	// reserved is set if a notice hands it to the owner, so that no other call may use it.
	reserved bool

	model []byte // what it holds after the accesses that were replayed
	// uncertain is set after a failed write, which may land in part and at any time.
	uncertain  bool
	accesses   []*access // not yet replayed
	lastAccess moment
}

func (s *slot) String() string { return fmt.Sprintf("%v at %d", s.remote, s.offset) }

// access is a call's use of a range of a slot.
type access struct {
	call       *call
	slot       *slot
	at, length int
	writes     bool
	atomic     bool
	written    []byte // by a put
	// replay checks a successful call against the model's range, and updates that.
	replay func(model []byte)
}

func (a *access) address() uint64 { return a.slot.offset + uint64(a.at) }

func (p *program) newSlot(r *remote, n int, atomic bool) *slot {
	m := r.memory
	s := &slot{buffer: p.cutBuffer(m, n, 8), remote: r, atomic: atomic, model: slices.Clone(p.payload(n))}
	s.offset = uint64(m.used - n - guardSize)
	copy(s.data, s.model)
	m.slots, r.slots = append(m.slots, s), append(r.slots, s)
	return s
}

// newAccess finds n bytes for c, and a fence for them if they are in use. It returns
// nil if the memory has no room.
func (p *program) newAccess(c *call, r *remote, n int, writes, atomic bool) *access {
	s := pick(p, r.slots, func(s *slot) bool {
		return (s.atomic || !atomic) && len(s.data) >= n && len(s.data) <= 4*n+64 && !s.reserved && !s.uncertain &&
			!slices.ContainsFunc(s.accesses, func(a *access) bool { return a.call == c || a.call.started == never })
	})
	if size := n + 8*p.random.IntN(3); s == nil || p.oneIn(8) {
		if !r.memory.hasRoom(size + 8) {
			return nil
		}
		s = p.newSlot(r, (size+7)&^7, atomic)
	}
	a := &access{call: c, slot: s, at: p.random.IntN(len(s.data) - n + 1), length: n, writes: writes, atomic: atomic}
	if atomic {
		a.at -= a.at % n
	}
	if slices.ContainsFunc(s.accesses, func(b *access) bool { return a.conflicts(b) && a.atomic != b.atomic }) {
		p.count("fence between an atomic and a transfer")
	}
	if slices.ContainsFunc(s.accesses, a.conflicts) {
		p.trace.logf("Fence %v", r.endpoint)
		p.count("Fence")
		r.endpoint.Fence()
	}
	s.accesses, s.lastAccess = append(s.accesses, a), p.now()
	return a
}

// conflicts reports whether a needs a fence after the earlier b.
func (a *access) conflicts(b *access) bool {
	start, end := a.at, a.at+a.length
	if a.atomic != b.atomic { // an adapter emulates a narrow atomic on the whole word
		start, end = start&^7, (end+7)&^7
	}
	return !b.call.done() && (a.writes || b.writes) && start < b.at+b.length && b.at < end
}

// replay goes through the accesses whose outcome is known, up to the first whose is not.
func (p *program) replay(s *slot) {
	for len(s.accesses) > 0 && s.accesses[0].call.done() {
		a := s.accesses[0]
		s.accesses = s.accesses[1:]
		switch c := a.call; {
		case c.refusal != nil || errors.Is(c.err, ucs.ErrNoZeroCopy) && !p.pathsBroken: // no byte moves
		case a.writes && (c.err != nil || s.remote.memory.closing < c.returned):
			s.uncertain = true
		case c.err == nil && !s.uncertain:
			a.replay(s.model[a.at:][:a.length])
		}
	}
}

// observe checks the owner's view of s after a flush that covers all its accesses.
func (p *program) observe(s *slot, flush *call) {
	if s.lastAccess > flush.began || s.reserved || !s.remote.memory.open() ||
		slices.ContainsFunc(s.accesses, func(a *access) bool { return !a.call.before(flush) }) {
		return
	}
	seen := readShared(s.data)
	s.accesses = append(s.accesses, &access{call: flush, slot: s, length: len(seen), replay: func(model []byte) {
		p.checkBytes(fmt.Sprintf("%v, as the owner sees %v,", flush, s), model, seen)
	}})
	p.replay(s)
}

// checkPlausible holds for an uncertain slot too: whatever has landed was read from
// its source while the library had the right to.
func (p *program) checkPlausible(s *slot, seen []byte) {
	if !s.atomic && (bytes.IndexByte(seen, scribble) >= 0 || bytes.IndexByte(seen, 0) >= 0) {
		p.failf("%v holds bytes of a source that had been returned or closed", s)
	}
}
