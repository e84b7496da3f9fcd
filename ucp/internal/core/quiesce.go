package core

import (
	"errors"
	"slices"
	"time"

	"github.com/ucxgo/ucxgo/ucp/internal/spin"
	"github.com/ucxgo/ucxgo/uct"
)

// quiesceTime is how long lanes that have not failed get to finish what they have.
const quiesceTime = 200 * time.Millisecond

// Quiesce holds new operations back, and lets the replaceable lanes finish their puts, gets
// and atomics, so that closing a sound lane leaves no atomic's outcome unknown. It then calls
// then, unless the endpoint has failed. cause counts if no repair has begun.
func (e *Endpoint) Quiesce(cause error, then func()) {
	e.suspend(cause)
	q := &quiescence{endpoint: e, then: then, deadline: spin.Now() + quiesceTime}
	for l := range e.OpenLanes() {
		if l.replaceable && l.Iface.Caps.HasRMA() {
			q.flushes = append(q.flushes, &lastFlush{lane: l})
		}
	}
	e.worker.AfterEachPoll(q)
	e.worker.WakeBackground()
}

type quiescence struct {
	endpoint *Endpoint
	then     func()
	deadline time.Duration
	flushes  []*lastFlush
}

// Polled implements [PollHook].
func (q *quiescence) Polled(bool) (again bool) {
	e := q.endpoint
	if e.Repairing() {
		q.flushes = slices.DeleteFunc(q.flushes, (*lastFlush).advance)
		if len(q.flushes) > 0 && spin.Now() < q.deadline {
			return true
		}
	}
	e.worker.Later(func() {
		if e.Repairing() {
			q.then()
		}
	})
	return false
}

// lastFlush is the flush of one lane, and its [uct.Completion].
type lastFlush struct {
	lane         *Lane
	posted, done bool
}

// advance reports whether there is no more to wait for.
func (f *lastFlush) advance() (over bool) {
	if f.lane.broken != nil || f.lane.conn == nil {
		return true
	}
	if !f.posted {
		done, err := f.lane.conn.Flush(f)
		f.posted = !errors.Is(err, uct.ErrBusy)
		f.done = f.posted && (done || err != nil)
	}
	return f.done
}

// Complete implements [uct.Completion].
func (f *lastFlush) Complete(error) { f.done = true }
