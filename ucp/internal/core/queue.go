package core

import (
	"errors"

	"github.com/ucxgo/ucxgo/ucp/internal/list"
	"github.com/ucxgo/ucxgo/uct"
)

// Work is something that waits in a [Queue] until the transports have taken all of it.
type Work interface {
	// Post hands the transports as much as they and the budget take. It returns nil when
	// nothing is left, [uct.ErrBusy] to be called again after the next poll, [ErrWait] to
	// be called again after [Queue.Resume], or the error that ends it. After ErrWait it may be
	// called before what it waits for has happened. It runs under [Worker.Guard].
	Post(*Budget) error
	// Posted follows the last Post, when the work has left the queue.
	Posted(error)
}

// ErrWait stops a [Queue] until its Resume. It is returned bare.
var ErrWait = errors.New("waiting for credit")

// Entry is the place of a [Work] in a queue.
type Entry = list.Link[Work]

// Budget is how many more bytes a queue may post in this turn. It keeps the lock from
// being held for long.
type Budget int

const (
	turnBytes = 1 << 20
	// minCharge is what a small piece counts for, as each costs a call.
	minCharge = 4 << 10
)

// Spent reports whether the turn is over.
func (b *Budget) Spent() bool { return *b <= 0 }

// Charge counts a piece that was posted.
func (b *Budget) Charge(bytes int) { *b -= Budget(max(bytes, minCharge)) }

// MaxLockedCopy is the longest piece of a transfer that is copied under the lock. That takes some
// microseconds, of which leaving the lock would cost a noticeable share. While the worker is
// [Worker.Contended], it is MaxContendedCopy.
const (
	MaxLockedCopy    = 64 << 10
	MaxContendedCopy = 16 << 10
)

// Contended reports whether another goroutine waits for the lock or for a poll.
func (w *Worker) Contended() bool { return w.poller.parked > 0 || w.mu.Wanted() }

// CopiesLocked reports whether a piece of that size should be copied under the lock.
func (w *Worker) CopiesLocked(size int) bool {
	return size <= MaxContendedCopy || size <= MaxLockedCopy && !w.Contended()
}

// ChargeCopy is Charge for a piece that the CPU has copied under the lock. That takes far
// longer than posting one, so a turn ends after about MaxLockedCopy bytes.
func (b *Budget) ChargeCopy(bytes int) { b.Charge(bytes * (turnBytes / MaxLockedCopy)) }

// QueueKind says what the work in a queue needs.
type QueueKind uint8

// The kinds.
const (
	// TwoSided work goes on the message lane, which a stopped peer can block.
	TwoSided QueueKind = iota
	// OneSided work needs nothing of the peer's software, so it never waits for the other kind.
	OneSided
)

// Queue posts the work of one protocol on one endpoint, in order.
type Queue struct {
	endpoint *Endpoint
	entries  list.List[Work]
	kind     QueueKind
	waiting  bool // for Resume
}

// AddQueue makes q, which is empty, take turns with the endpoint's other queues.
func (e *Endpoint) AddQueue(q *Queue, kind QueueKind) {
	q.endpoint, q.kind = e, kind
	e.turns.queues = append(e.turns.queues, q)
}

// Empty reports whether no work waits.
func (q *Queue) Empty() bool { return q.entries.Empty() }

// Push appends work for the next turn. It may be called from a handler.
func (q *Queue) Push(n *Entry, work Work) {
	q.entries.Push(n, work)
	if !q.waiting {
		q.endpoint.schedule()
	}
}

// PushFront puts work ahead of all that waits.
func (q *Queue) PushFront(n *Entry, work Work) {
	q.entries.PushFront(n, work)
	q.waiting = false
	q.endpoint.schedule()
}

// Submit is Push, and posts the work at once if nothing is ahead of it. It must not be
// called from a handler or from Post.
func (q *Queue) Submit(n *Entry, work Work) {
	if !q.entries.Empty() || q.endpoint.state != established {
		q.Push(n, work)
		return
	}
	q.entries.Push(n, work)
	q.run()
	if q.ready() {
		q.endpoint.schedule()
	}
}

// Remove takes work out if it is in q, with no call of Posted.
func (q *Queue) Remove(n *Entry) {
	if n.In(&q.entries) {
		n.Leave()
		q.Resume()
	}
}

// Resume undoes [ErrWait].
func (q *Queue) Resume() {
	if q.waiting {
		q.waiting = false
		q.endpoint.schedule()
	}
}

// ready reports whether the queue wants a turn.
func (q *Queue) ready() bool { return !q.entries.Empty() && !q.waiting }

func (q *Queue) run() {
	e := q.endpoint
	w := e.worker
	budget := &w.scheduler.budget
	*budget = turnBytes
	if q.kind == TwoSided && e.messages.rings != nil && w.Contended() {
		*budget = MaxLockedCopy // as each message is a copy into the ring
	}
	for !q.entries.Empty() && e.state == established {
		work := q.entries.Front()
		var err error
		if faulted := w.Guard(func() { err = work.Post(budget) }); faulted != nil {
			err = faulted
		}
		if err != nil && (err == uct.ErrBusy || err == ErrWait) { //nolint:errorlint // returned bare, and routine
			q.waiting = err == ErrWait //nolint:errorlint // likewise
			return
		}
		w.scheduler.posts++
		q.entries.Pop()
		work.Posted(err)
	}
}
