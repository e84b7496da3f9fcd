package core

import (
	"context"
	"sync/atomic"

	"github.com/ucxgo/ucxgo/internal/kernel/waitset"
)

// sleeper is the one parked caller that waits for the transports' descriptors itself, so that
// its message wakes it and no other goroutine.
type sleeper struct {
	// waits is nil if no transport has descriptors.
	waits     atomic.Pointer[waitset.Set]
	interrupt func()   // nil if nobody may sleep
	request   *Request // nil while there is no sleeper

	// done is the channel of the last sleeper's context, which interrupts the wait until unwatch.
	done    <-chan struct{}
	unwatch func() bool
}

func (s *sleeper) open(worker uint64) {
	if set := waitset.JoinExisting(worker); set != nil {
		s.waits.Store(set)
		s.interrupt = set.Interrupt
	}
}

// close follows the end of the transports. A sleeper keeps the set open until it has woken.
func (s *sleeper) close() {
	s.interrupt = nil
	if s.request == nil {
		s.leaveSet()
	} else {
		s.waits.Load().Interrupt()
	}
}

func (s *sleeper) leaveSet() {
	s.stopWatching()
	if set := s.waits.Swap(nil); set != nil {
		set.Leave()
	}
}

func (s *sleeper) vacant() bool { return s.request == nil && s.interrupt != nil }

// aboutToPoll reports whether the sleeper has woken, and so has a poll ahead. It needs no lock.
func (s *sleeper) aboutToPoll() bool {
	set := s.waits.Load()
	return set != nil && set.WaitEnding()
}

// sleep releases the worker's lock until r has finished or ctx has ended, or until a transport
// has work, for which it reports true. The caller then sees to a poll.
func (s *sleeper) sleep(ctx context.Context, r *Request) (called bool) {
	set, done := s.waits.Load(), ctx.Done()
	// Watching a context allocates, so one that comes twice stays watched. Not so the others,
	// which mostly end right after their call, and would start a goroutine to no purpose.
	repeated := done == s.done
	if !repeated {
		s.stopWatching()
	}
	s.done, s.request = done, r
	if done != nil && s.unwatch == nil {
		s.unwatch = context.AfterFunc(ctx, s.interrupt)
	}
	set.PrepareWait()
	r.worker.mu.Unlock()
	called = ctx.Err() == nil && set.Wait()
	r.worker.mu.Lock()
	s.request = nil
	if !repeated {
		s.stopWatching()
	}
	if s.interrupt == nil {
		s.leaveSet()
	}
	return called
}

func (s *sleeper) stopWatching() {
	if s.unwatch != nil {
		s.unwatch()
		s.unwatch = nil
	}
}
