package ucp

// An endpoint's operations wait in queues until a transport takes them.

// start puts a put, get or atomic in line, and posts what it can.
func (e *Endpoint) start(o *op) {
	e.started.push(&o.order, o)
	if o.emulated {
		e.watch()
	}
	o.fenced, e.fence = e.fence, false
	switch {
	case o.fenced || !e.held.empty():
		e.held.push(&o.turn, o)
		e.watch()
		e.advance()
		e.pumpNow()
	case e.queueOf(o).empty() && e.wiring == nil:
		e.queueOf(o).push(&o.turn, o)
		if !e.run(e.queueOf(o)) {
			e.schedule()
		}
	default:
		e.enqueue(o)
	}
}

func (e *Endpoint) queueOf(o *op) *list[op] {
	switch {
	case o.kind == kindSend:
		return &e.mail.outgoing
	case o.kind == kindWrite:
		return &e.mail.stream.writes
	case o.kind == kindData, o.emulated && o.flush == 0:
		return &e.software
	}
	return &e.native
}

func (e *Endpoint) enqueue(o *op) {
	e.queueOf(o).push(&o.turn, o)
	e.schedule()
}

// advance releases what waited for earlier operations to retire.
func (e *Endpoint) advance() {
	if e.err != nil {
		return
	}
	first := e.started.front()
	for o := e.held.front(); o != nil && (!o.fenced || o == first); o = e.held.front() {
		o.turn.leave()
		e.enqueue(o)
	}
	switch {
	case first == nil:
		if e.fence = false; e.slow.Load() && !e.closing {
			e.slow.Store(false)
		}
	case first.kind == kindFlush && first.fenced && (!first.drains || !e.exchanging()):
		first.fenced, first.flush = false, e.unseen
		e.enqueue(first)
	}
}

// schedule asks for a call of pump.
func (e *Endpoint) schedule() {
	e.worker.posted++
	if !e.scheduled {
		e.scheduled = true
		e.worker.busy = append(e.worker.busy, e)
	}
}

func (e *Endpoint) pumpNow() {
	if e.scheduled {
		e.pump()
	}
}

// pump posts what is waiting, and reports whether any is left.
func (e *Endpoint) pump() bool {
	if e.err != nil {
		return false
	}
	drained := true
	for _, l := range e.lanes {
		drained = (l == nil || l.drain()) && drained
	}
	if e.wiring != nil {
		return !e.wiring.drain() || !drained
	}
	e.takeTurns()
	if m := e.mail; m != nil {
		drained = drained && m.outgoing.empty() && m.stream.writes.empty()
	}
	drained = e.err == nil && e.messages.drain() && drained
	return !drained || len(e.replies) > 0 || !e.native.empty() || !e.software.empty()
}

// The queues that share the message lane.
const (
	repliesQueue = iota
	nativeQueue
	softwareQueue
	sendsQueue
	writesQueue
	queues
)

// takeTurns runs each queue. The first that finds the lane too full for anything gets
// all the room that comes free, until it has posted something.
func (e *Endpoint) takeTurns() {
	first, blocked := e.turn, false
	for i := range queues {
		queue, before := (first+i)%queues, e.worker.posted
		if e.err != nil || blocked && queue != nativeQueue { // which needs no credit of the peer's software
			continue
		}
		e.messages.full = false
		e.runQueue(queue)
		if !blocked && e.messages.full && e.worker.posted == before {
			e.turn, blocked = queue, true
		}
	}
}

func (e *Endpoint) runQueue(queue int) {
	switch {
	case queue == repliesQueue:
		e.sendReplies()
	case queue == nativeQueue:
		e.run(&e.native)
	case queue == softwareQueue:
		e.run(&e.software)
	case e.mail == nil:
	case queue == sendsQueue:
		e.run(&e.mail.outgoing)
	default:
		e.run(&e.mail.stream.writes)
	}
}
