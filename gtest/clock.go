package gtest

import (
	"slices"
	"sync"
	"time"

	"github.com/ucxgo/ucxgo/ucs"
)

// Clock is a [ucs.Clock] that moves only in Advance. It is safe for concurrent use.
type Clock struct {
	mu      sync.Mutex
	now     time.Time
	pending []*timer // by deadline, then by age
}

// NewClock returns a clock that shows the start of the year 2000.
func NewClock() *Clock { return &Clock{now: time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)} }

// Now returns the clock's time.
func (c *Clock) Now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.now
}

// AfterFunc has f called by the Advance that reaches d from now, even if d is 0.
func (c *Clock) AfterFunc(d time.Duration, f func()) ucs.Timer {
	t := &timer{clock: c, f: f}
	t.Reset(d)
	return t
}

// Advance moves the time on by d. It runs each timer that falls due, those set
// meanwhile included, in order and on the caller's goroutine, with the clock at
// the timer's deadline.
func (c *Clock) Advance(d time.Duration) {
	end := c.Now().Add(d)
	for f := c.step(end); f != nil; f = c.step(end) {
		f()
	}
}

// step moves to the next timer and returns its function, or moves to end.
func (c *Clock) step(end time.Time) (f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.pending) > 0 && !c.pending[0].due.After(end) {
		end, f = c.pending[0].due, c.pending[0].f
		c.pending = slices.Delete(c.pending, 0, 1)
	}
	if end.After(c.now) {
		c.now = end
	}
	return f
}

type timer struct {
	clock *Clock
	due   time.Time
	f     func()
}

func (t *timer) Reset(d time.Duration) bool {
	c := t.clock
	c.mu.Lock()
	defer c.mu.Unlock()
	active := t.remove()
	t.due = c.now.Add(d)
	c.pending = append(c.pending, t)
	slices.SortStableFunc(c.pending, func(a, b *timer) int { return a.due.Compare(b.due) })
	return active
}

func (t *timer) Stop() bool {
	t.clock.mu.Lock()
	defer t.clock.mu.Unlock()
	return t.remove()
}

func (t *timer) remove() bool {
	i := slices.Index(t.clock.pending, t)
	if i >= 0 {
		t.clock.pending = slices.Delete(t.clock.pending, i, i+1)
	}
	return i >= 0
}
