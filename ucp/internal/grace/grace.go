// Package grace bounds how far calls overrun a context that has ended.
//
// Giving an operation up may take a short wait, such as for a device to let go of a
// buffer. All calls under one context draw these waits from one budget, so a hundred
// requests under one deadline overrun it no further than one does.
package grace

import (
	"context"
	"errors"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ucxgo/ucxgo/ucs"
)

// Kind is what a call waits for. Each kind has a budget of its own, so that waits for
// a silent peer do not use up the time that a healthy device needs.
type Kind uint8

// The kinds.
const (
	Message Kind = iota // a message that has matched arrives
	Recall              // a receiver stops reading a send's buffer
	Device              // a device lets go of a buffer
	Goodbye             // the last message of an endpoint arrives
	HangUp              // C UCX closes its half of a listener's socket
	kinds
)

const brief = 100 * time.Millisecond

// limits holds the longest single wait of each kind, and the sum for one context.
// Device has a second wait for transfers that began after the first had.
var limits = [kinds]struct{ wait, sum time.Duration }{
	Message: {brief, brief},
	Recall:  {brief, brief},
	Device:  {brief, 2 * brief},
	Goodbye: {brief, brief},
	HangUp:  {time.Second, time.Second},
}

// Budgets holds the budgets of the contexts that have ended lately. It is safe for
// concurrent use.
type Budgets struct {
	clock ucs.Clock
	epoch atomic.Uint64

	mu      sync.Mutex
	byKey   map[key]*budget
	pruneAt int
}

// New returns budgets that run on clock.
func New(clock ucs.Clock) *Budgets { return &Budgets{clock: clock, byKey: map[key]*budget{}} }

// key is equal for contexts that have ended together: those with one deadline, or
// those that share a Done channel.
type key struct {
	deadline time.Time
	done     <-chan struct{}
}

func keyOf(ctx context.Context) key {
	if relayed, ok := errors.AsType[*relayedError](context.Cause(ctx)); ok {
		return relayed.key
	}
	if deadline, ok := ctx.Deadline(); ok && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return key{deadline: deadline}
	}
	return key{done: ctx.Done()}
}

type relayedError struct{ key key }

func (*relayedError) Error() string { return context.Canceled.Error() }

// Cause returns the cause with which to cancel another context because ctx has ended.
// The two then share a budget.
func Cause(ctx context.Context) error { return &relayedError{keyOf(ctx)} }

// budget is spent while any call waits, however many do. It comes back at the same
// rate while none waits, since a program may keep one cancelled context for good.
type budget struct {
	spent   [kinds]time.Duration
	waiters [kinds]int
	updated time.Time
	// Transfers from before this epoch have been held through a whole Device wait.
	stuckBefore uint64
}

func (b *budget) update(now time.Time) {
	elapsed, idle := now.Sub(b.updated), b.waiters == [kinds]int{}
	b.updated = now
	for kind, spent := range b.spent {
		if idle {
			b.spent[kind] = max(spent-elapsed, 0)
		} else if b.waiters[kind] > 0 {
			b.spent[kind] = min(spent+elapsed, limits[kind].sum)
		}
	}
}

func (b *budget) unused() bool {
	return b.waiters == [kinds]int{} && b.spent == [kinds]time.Duration{}
}

// Epoch is the time stamp of a transfer that begins now, for [Budgets.WaitForDevice].
func (t *Budgets) Epoch() uint64 { return t.epoch.Load() }

// Wait calls wait with a context that ends when the grace does, which may be at once.
// If ctx has not ended, the grace is whole and nothing is charged.
func (t *Budgets) Wait(ctx context.Context, kind Kind, wait func(grace context.Context)) {
	b, length := t.begin(ctx, kind)
	defer t.end(b, kind)
	t.run(length, wait)
}

// WaitForDevice is Wait for a transfer that began at the given epoch. It gets no grace
// if it has been in flight throughout an earlier wait under ctx that was in vain.
func (t *Budgets) WaitForDevice(ctx context.Context, began uint64, wait func(grace context.Context)) {
	b, length := t.begin(ctx, Device)
	defer t.end(b, Device)
	t.mu.Lock()
	if began < b.stuckBefore && b.spent[Device] > 0 {
		length = 0
	}
	t.mu.Unlock()
	epoch := t.epoch.Add(1)
	if expired := t.run(length, wait); expired && length == limits[Device].wait {
		t.mu.Lock()
		b.stuckBefore = max(b.stuckBefore, epoch)
		t.mu.Unlock()
	}
}

func (t *Budgets) run(length time.Duration, wait func(context.Context)) (expired bool) {
	grace, cancel := context.WithCancel(context.Background())
	defer cancel()
	if length > 0 {
		defer t.clock.AfterFunc(length, cancel).Stop()
	} else {
		cancel()
	}
	wait(grace)
	return grace.Err() != nil
}

func (t *Budgets) begin(ctx context.Context, kind Kind) (*budget, time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	b, now := new(budget), t.clock.Now()
	if ctx.Err() != nil {
		k := keyOf(ctx)
		if known := t.byKey[k]; known != nil {
			b = known
		} else {
			t.prune(now)
			t.byKey[k] = b
		}
	}
	b.update(now)
	b.waiters[kind]++
	return b, min(limits[kind].wait, limits[kind].sum-b.spent[kind])
}

func (t *Budgets) end(b *budget, kind Kind) {
	t.mu.Lock()
	defer t.mu.Unlock()
	b.update(t.clock.Now())
	b.waiters[kind]--
}

// prune forgets the budgets that are whole again, each time the table has doubled.
func (t *Budgets) prune(now time.Time) {
	if len(t.byKey) < t.pruneAt {
		return
	}
	maps.DeleteFunc(t.byKey, func(_ key, b *budget) bool {
		b.update(now)
		return b.unused()
	})
	t.pruneAt = 2*len(t.byKey) + 16
}
