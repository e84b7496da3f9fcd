package mem

import (
	"sync"
	"sync/atomic"

	"github.com/ucxgo/ucxgo/internal/cpu/word"
)

// Lease is an operation's hold on its caller's buffers, and its only way to them.
// Before it is taken and after it has ended, the buffers are empty.
//
// It names no region: a buffer may overlap several, or one that is registered later.
// It is [Region.Close] that compares addresses.
type Lease struct {
	Buffer
	header   []byte
	exposure *Exposure // see [Lease.Expose]
	taken    bool

	// A lease stays in its worker's list after it has ended, as its request is pooled and will
	// take it again. set is nil while it is in none.
	set  *Leases
	next *Lease
}

// Leases are those of one worker. The worker's lock guards them and each [Lease].
type Leases struct {
	registry *Registry
	lock     sync.Locker
	first    *Lease
	// taken counts those that have not ended. It lets a region close without the lock of a
	// worker that has no operations.
	taken atomic.Uint64
	// recent is the region that [Leases.RegionForTransfer] has found last. It is set under
	// the registry's lock too, so a region that leaves the index afterwards finds it here.
	recent atomic.Pointer[Region]
}

// Open makes the registry's regions wait for the leases of s, which lock guards.
func (s *Leases) Open(g *Registry, lock sync.Locker) {
	s.registry, s.lock = g, lock
	g.mu.Lock()
	defer g.mu.Unlock()
	g.leases[s] = struct{}{}
}

// Close undoes Open. The worker has no operations left.
func (s *Leases) Close() {
	s.registry.mu.Lock()
	defer s.registry.mu.Unlock()
	delete(s.registry.leases, s)
}

// Take starts a lease on the payload data and on the header of an active message.
func (s *Leases) Take(l *Lease, data *Buffer, header []byte) {
	l.parts, l.header = data.parts, header
	s.TakeContiguous(l, data.single)
	l.length = data.length
}

// TakeContiguous is Take for one slice and no header.
func (s *Leases) TakeContiguous(l *Lease, data []byte) {
	l.single, l.length, l.taken = data, len(data), true
	if l.set == nil {
		l.set, l.next, s.first = s, s.first, l
	}
	word.Release(&s.taken, s.taken.Load()+1)
}

// RegionForTransfer returns a live region that buf lies in, or nil. If regions are nested,
// it may be any of them. The region stays open until the worker's lock is released, and
// from then on under a lease on buf.
func (s *Leases) RegionForTransfer(buf []byte) *Region {
	if r := s.RecentRegion(buf); r != nil {
		return r
	}
	return s.lookUp(buf)
}

// RecentRegion is the part of RegionForTransfer that is inlined. It knows only the region
// that was found last.
func (s *Leases) RecentRegion(buf []byte) *Region {
	if r := s.recent.Load(); r != nil && word.Within(buf, r.spec.Data) {
		return r
	}
	return nil
}

func (s *Leases) lookUp(buf []byte) *Region {
	g := s.registry
	g.mu.RLock()
	r := g.containing(buf)
	if r != nil {
		s.recent.Store(r)
	}
	g.mu.RUnlock()
	return r
}

// forget keeps RegionForTransfer from returning a region that has left the index. A call
// that has returned it before has taken its lease once forget has the lock.
func (s *Leases) forget(r *Region) {
	if s.recent.Load() == r {
		s.lock.Lock()
		defer s.lock.Unlock()
		s.recent.CompareAndSwap(r, nil)
	}
}

// overlap also takes the leases that have ended out of the list.
func (s *Leases) overlap(data []byte) bool {
	if s.taken.Load() == 0 {
		return false
	}
	s.lock.Lock()
	defer s.lock.Unlock()
	for link := &s.first; *link != nil; {
		switch l := *link; {
		case !l.taken:
			*link, l.set, l.next = l.next, nil, nil
		case l.overlaps(data) || overlap(l.header, data):
			return true
		default:
			link = &l.next
		}
	}
	return false
}

// End gives the buffers back. No transport may still have them.
func (l *Lease) End() {
	if !l.taken {
		return
	}
	if l.exposure != nil {
		l.exposure.endWithLease()
		l.exposure = nil
	}
	l.Buffer, l.header = Buffer{}, nil
	l.EndContiguous()
}

// Contiguous reports whether the lease is on one slice, with no header, and no key was made for it.
func (l *Lease) Contiguous() bool {
	return l.taken && l.exposure == nil && l.parts == nil && l.header == nil
}

// EndContiguous is End for such a lease, and is inlined.
func (l *Lease) EndContiguous() {
	l.single, l.length, l.taken = nil, 0, false
	word.Release(&l.set.taken, l.set.taken.Load()-1)
}

// Header returns the header of an active message, or the room for one.
func (l *Lease) Header() []byte { return l.header }

// Region returns the live region that holds buf, which is a part of the leased buffer,
// or nil. Its registrations stay open until the lease ends.
func (l *Lease) Region(buf []byte) *Region { return l.set.registry.RegionOf(buf) }
