package adapter

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// maxResolving bounds the paths that a Resolver works on, each of which may hold two threads.
const maxResolving = 32

// Resolver makes an interface's calls that wait for a peer's MAC address, away
// from the worker. Those for one path run one after another. It takes one call
// at a time.
type Resolver struct {
	view    *View
	wake    func()
	pending int // calls whose then has not run
	due     atomic.Bool
	workers sync.WaitGroup

	mu       sync.Mutex
	calls    map[verbs.AHAttr][]*call // by path; the first may be running
	waiting  []verbs.AHAttr           // paths without a goroutine
	running  int
	finished []*call
	closed   bool
}

type call struct {
	do     func() error
	then   func(error)
	err    error
	waiter chan struct{} // not nil while Start waits
}

// NewResolver returns a Resolver that calls wake when Finish has work.
func (v *View) NewResolver(wake func()) *Resolver {
	return &Resolver{view: v, wake: wake, calls: map[verbs.AHAttr][]*call{}}
}

// Start runs do, which may block on the path. If the result is known within
// grace, Start returns it. Otherwise Finish or Close hands it to then.
func (r *Resolver) Start(path *Path, grace time.Duration, do func() error, then func(error)) (done bool, err error) {
	if path.Local.Type == verbs.IB {
		return true, do() // a LID needs no resolving
	}
	key := path.Attr
	if err := r.failure(key); err != nil {
		return true, err
	}
	c := &call{do: do, then: then}
	r.mu.Lock()
	defer r.mu.Unlock()
	switch r.calls[key] = append(r.calls[key], c); {
	case len(r.calls[key]) > 1:
	case r.running == maxResolving:
		r.waiting = append(r.waiting, key)
	default:
		r.running++
		r.workers.Go(func() { r.work(key) })
		if grace > 0 && r.await(c, grace) {
			return true, c.err
		}
	}
	r.pending++
	return false, nil
}

// await lets go of the lock until a call has ended or grace is over.
func (r *Resolver) await(c *call, grace time.Duration) (ended bool) {
	waiter := make(chan struct{})
	c.waiter = waiter
	r.mu.Unlock()
	select {
	case <-waiter:
	case <-time.After(grace):
	}
	r.mu.Lock()
	ended, c.waiter = c.waiter == nil, nil
	return ended
}

func (r *Resolver) failure(key verbs.AHAttr) error {
	err, _ := r.view.Device.unresolved.get(key, r.view.Env.Clock.Now())
	return err
}

// work serves a path, and then those that wait.
func (r *Resolver) work(key verbs.AHAttr) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for {
		c := r.calls[key][0]
		if c.err = ucs.ErrClosed; !r.closed {
			r.mu.Unlock()
			c.err = r.run(key, c)
			r.mu.Lock()
		}
		if c.waiter != nil {
			close(c.waiter)
			c.waiter = nil
		} else {
			r.finished = append(r.finished, c)
			r.due.Store(true)
			r.wake()
		}
		if r.calls[key] = r.calls[key][1:]; len(r.calls[key]) > 0 {
			continue
		}
		if delete(r.calls, key); len(r.waiting) == 0 {
			r.running--
			return
		}
		key, r.waiting = r.waiting[0], r.waiting[1:]
	}
}

func (r *Resolver) run(key verbs.AHAttr, c *call) error {
	if err := r.failure(key); err != nil {
		return err
	}
	err := c.do()
	// Other errors may be the call's own, and say nothing of the path.
	silent := []error{syscall.ETIMEDOUT, syscall.EHOSTUNREACH, syscall.ENETUNREACH}
	if slices.ContainsFunc(silent, func(errno error) bool { return errors.Is(err, errno) }) {
		r.view.Device.unresolved.put(key, err, r.view.Env.Clock.Now())
	}
	return err
}

// Pending returns how many results are still to be handed over.
func (r *Resolver) Pending() int { return r.pending }

// Due reports whether Finish has work. It costs one atomic load.
func (r *Resolver) Due() bool { return r.due.Load() }

// Finish hands over the results that have come, and returns their number.
func (r *Resolver) Finish() int {
	r.mu.Lock()
	finished := r.finished
	r.finished = nil
	r.due.Store(false)
	r.mu.Unlock()
	for _, c := range finished {
		r.pending--
		c.then(c.err)
	}
	return len(finished)
}

// Close waits for the calls that run, and ends the rest with [ucs.ErrClosed].
func (r *Resolver) Close() {
	r.mu.Lock()
	r.closed = true
	r.mu.Unlock()
	r.workers.Wait()
	r.Finish()
}
