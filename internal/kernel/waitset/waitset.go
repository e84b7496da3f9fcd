// Package waitset waits for the descriptors of one worker's transports.
//
// Go wakes a goroutine that waits for a descriptor on the thread that has found the event.
// To pass that event on to another goroutine takes a second thread's wake-up, which costs as
// much again. So a caller that has nothing else to do waits for the whole set itself. While
// none does, a goroutine of the set's does.
package waitset

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/internal/kernel/mmap"
	"github.com/ucxgo/ucxgo/ucs"
)

// Handler is called while its descriptor is readable, and reports whether to go on watching
// it. It must not wait, or call the set. One runs at a time.
type Handler func() (again bool)

// Set is an epoll set with a handler for each descriptor.
type Set struct {
	worker uint64
	users  int // under the registry's lock

	// inner has the descriptors. outer has only inner, and ignores it while a caller waits.
	// Go's netpoller has both, as it takes one waiter for each.
	inner, outer epoll
	stopped      chan struct{}

	// handling is set while the caller in Wait runs the handlers.
	handling  atomic.Bool
	takeEvent func(uintptr) bool // bound once

	mu       sync.Mutex
	handlers map[int32]Handler
	events   [64]unix.EpollEvent
	sysmon   sysmon
}

type epoll struct {
	fd   int
	file *os.File
	conn syscall.RawConn
}

func newEpoll() (epoll, error) {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return epoll{}, err
	}
	if err := unix.SetNonblock(fd, true); err != nil {
		return epoll{}, errors.Join(err, unix.Close(fd))
	}
	file := os.NewFile(uintptr(fd), "epoll set")
	conn, _ := file.SyscallConn() // fails for a nil file only
	return epoll{fd, file, conn}, nil
}

func (e *epoll) control(op, fd int, events uint32) error {
	return unix.EpollCtl(e.fd, op, fd, &unix.EpollEvent{Events: events, Fd: int32(fd)})
}

func open(worker uint64) (*Set, error) {
	s := &Set{worker: worker, stopped: make(chan struct{}), handlers: map[int32]Handler{}}
	var err error
	if s.inner, err = newEpoll(); err != nil {
		return nil, explain(err)
	}
	if s.outer, err = newEpoll(); err != nil {
		return nil, errors.Join(explain(err), s.inner.file.Close())
	}
	if err := s.outer.control(unix.EPOLL_CTL_ADD, s.inner.fd, unix.EPOLLIN); err != nil {
		return nil, errors.Join(explain(err), s.outer.file.Close(), s.inner.file.Close())
	}
	s.takeEvent = func(uintptr) bool { return s.dispatch(true) }
	go s.serve()
	return s, nil
}

func explain(err error) error {
	if errors.Is(err, unix.ENOSPC) {
		return fmt.Errorf("%w: epoll: %w; raise the sysctl fs.epoll.max_user_watches", ucs.ErrExhausted, err)
	}
	return mmap.Limit("epoll", err)
}

func (s *Set) close() {
	_ = s.outer.file.Close() // neither holds data
	<-s.stopped
	_ = s.inner.file.Close()
	s.sysmon.stop()
}

func (s *Set) serve() {
	defer close(s.stopped)
	var event [1]unix.EpollEvent
	_ = s.outer.conn.Read(func(uintptr) bool { // until the file is closed
		// Asking outer also takes inner off its ready list. While it is on that list, the end
		// of a Wait would signal nothing for the events that it leaves.
		for len(Ready(s.outer.fd, event[:])) > 0 {
			s.dispatch(false)
		}
		return false
	})
}

// dispatch calls the handlers of the descriptors that are readable, and reports whether any was.
func (s *Set) dispatch(byCaller bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	events := Ready(s.inner.fd, s.events[:])
	if len(events) == 0 {
		return false
	}
	s.sysmon.noteWakeUp()
	s.handling.Store(byCaller)
	defer s.handling.Store(false)
	for _, event := range events {
		if again := s.handlers[event.Fd](); !again {
			s.remove(int(event.Fd))
		}
	}
	return true
}

// Poll calls the handlers of the descriptors that are readable now.
func (s *Set) Poll() { s.dispatch(false) }

// Add watches fd until Remove, which must come before its close.
func (s *Set) Add(fd int, h Handler) error { return s.add(fd, unix.EPOLLIN, h) }

// AddOneShot is Add for a descriptor that is watched only from each Rearm to the next call of h.
func (s *Set) AddOneShot(fd int, h Handler) error { return s.add(fd, oneShot, h) }

const oneShot = unix.EPOLLIN | unix.EPOLLONESHOT

func (s *Set) add(fd int, events uint32, h Handler) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.inner.control(unix.EPOLL_CTL_ADD, fd, events); err != nil {
		return explain(err)
	}
	s.handlers[int32(fd)] = h
	return nil
}

// Rearm allocates nothing in the kernel, and so cannot fail.
func (s *Set) Rearm(fd int) { _ = s.inner.control(unix.EPOLL_CTL_MOD, fd, oneShot) }

// Remove returns when fd's handler has been called for the last time. fd need not be in the set.
func (s *Set) Remove(fd int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.remove(fd)
}

func (s *Set) remove(fd int) {
	if s.handlers[int32(fd)] != nil {
		delete(s.handlers, int32(fd))
		_ = s.inner.control(unix.EPOLL_CTL_DEL, fd, 0)
	}
}

// PrepareWait comes before each Wait, and forgets earlier interrupts.
func (s *Set) PrepareWait() { _ = s.inner.file.SetReadDeadline(time.Time{}) }

// Wait sleeps until it has called a handler, and reports true, or until an interrupt. One
// goroutine at a time may call it.
func (s *Set) Wait() bool {
	_ = s.outer.control(unix.EPOLL_CTL_MOD, s.inner.fd, 0) // as in Rearm
	err := s.inner.conn.Read(s.takeEvent)
	_ = s.outer.control(unix.EPOLL_CTL_MOD, s.inner.fd, unix.EPOLLIN)
	return err == nil
}

// Interrupt ends the Wait that follows the last PrepareWait.
func (s *Set) Interrupt() { _ = s.inner.file.SetReadDeadline(time.Unix(1, 0)) }

// WaitEnding reports whether a Wait is calling handlers, and so has yet to return true.
func (s *Set) WaitEnding() bool { return s.handling.Load() }
