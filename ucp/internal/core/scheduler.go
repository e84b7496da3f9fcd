package core

import (
	"slices"

	"github.com/ucxgo/ucxgo/internal/uctext/backpressure"
)

// turns shares an endpoint's message lane among its queues.
type turns struct {
	queues    []*Queue
	first     int  // the queue that runs first
	scheduled bool // the endpoint is in the scheduler's list
	blocked   bool // in the last turn, the message lane was too full for a queue
	served    bool // it has posted something since the scheduler's last sweep
}

// run gives each queue a turn. The first that finds the lane too full for anything gets
// all the room that comes free, until it has posted something. Otherwise a queue of large
// messages would never get in between the small ones of another.
func (t *turns) run(e *Endpoint) {
	s, first, blocked := &e.worker.scheduler, t.first, false
	for i, count := 0, len(t.queues); i < count && e.err == nil; i++ {
		index := first + i
		if index >= count {
			index -= count
		}
		q := t.queues[index]
		if !q.ready() || blocked && q.kind == TwoSided {
			continue
		}
		before := s.posts
		e.messages.full = false
		q.run()
		if !blocked && e.messages.full && s.posts == before {
			t.first, blocked = index, true
		}
	}
	t.blocked = blocked
}

// scheduler shares a worker among the endpoints that have something to post.
type scheduler struct {
	endpoints []*Endpoint
	// posts counts what transports have taken, and the work that has left its queue.
	posts int
	// budget is that of the queue which is running. It is here so that it need not be allocated.
	budget Budget
	// inVain counts the turns since the last sweep that have posted nothing.
	inVain int
}

// sweepTurns in vain take about a millisecond. To stall an endpoint sooner would cost a
// reader that is only a little behind a wake-up each time.
const sweepTurns = 8192

// schedule asks for a turn after the next poll.
func (e *Endpoint) schedule() {
	e.worker.KeepPolling()
	if !e.turns.scheduled {
		e.turns.scheduled = true
		e.worker.scheduler.endpoints = append(e.worker.scheduler.endpoints, e)
	}
}

// Scheduled reports whether the endpoint may have something to post.
func (e *Endpoint) Scheduled() bool { return e.turns.scheduled }

// PostPending gives the endpoint a turn now, if it wants one. It must not be called from
// a handler or from Post.
func (e *Endpoint) PostPending() {
	if e.turns.scheduled {
		e.takeTurn()
	}
}

// takeTurn posts what is waiting, and reports whether another turn is needed.
func (e *Endpoint) takeTurn() (again bool) {
	if e.err != nil {
		return false
	}
	for _, l := range e.lanes {
		if l != nil && !l.SendQueued() {
			again = true
		}
	}
	if e.state != established {
		return again
	}
	e.turns.run(e)
	if e.err != nil {
		return false
	}
	return !e.messages.SendQueued() || again || slices.ContainsFunc(e.turns.queues, (*Queue).ready)
}

// Posted counts work that the CPU has done in a transport's place, such as a copy.
func (w *Worker) Posted() { w.scheduler.posts++ }

// run gives each scheduled endpoint a turn.
func (s *scheduler) run() {
	kept, served := 0, 0
	for i := 0; i < len(s.endpoints); i++ { // which may grow meanwhile
		e, before := s.endpoints[i], s.posts
		e.turns.scheduled = e.takeTurn()
		if s.posts == before {
			s.inVain++
		} else {
			e.turns.served = true
		}
		if e.turns.scheduled {
			s.endpoints[kept] = e
			kept++
			if served == 0 && s.posts != before {
				served = kept
			}
		}
	}
	// Endpoints share their interfaces' buffers, so the first that got some goes to the back.
	if served > 0 {
		e := s.endpoints[served-1]
		copy(s.endpoints[served-1:], s.endpoints[served:kept])
		s.endpoints[kept-1] = e
	}
	clear(s.endpoints[kept:])
	s.endpoints = s.endpoints[:kept]
	if s.inVain >= sweepTurns {
		s.sweep(false)
	}
}

// sweep follows run. It takes the endpoints off the list that only their peers can help: all
// of them, or those that have posted nothing since the last sweep.
func (s *scheduler) sweep(all bool) {
	s.inVain = 0
	s.endpoints = slices.DeleteFunc(s.endpoints, func(e *Endpoint) bool {
		idle := all || !e.turns.served
		e.turns.served = false
		if idle && e.waitsOnlyForRoom() {
			conn, tells := e.messages.conn.(backpressure.Endpoint)
			e.turns.scheduled = !tells || !conn.AwaitRoom(e.messages)
		}
		return !e.turns.scheduled
	})
}

func (e *Endpoint) waitsOnlyForRoom() bool {
	otherwise := func(q *Queue) bool { return q.ready() && (q.kind == OneSided || !e.turns.blocked) }
	otherLane := func(l *Lane) bool { return l != nil && l != e.messages && !l.outbox.empty() }
	return e.state == established && !slices.ContainsFunc(e.turns.queues, otherwise) && !slices.ContainsFunc(e.lanes, otherLane)
}

// Resume implements [backpressure.Resumer].
func (l *Lane) Resume() { l.endpoint.schedule() }
