package ucp

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
)

// Endpoint is a connection to another worker, over one or more lanes.
type Endpoint struct {
	worker *Worker
	id     uint64 // ours, on the wire
	done   chan struct{}
	// slow is set while operations on mapped memory must take the lock too:
	// behind a fence, and once the endpoint is closing.
	slow atomic.Bool

	// Fixed once the wireup has ended.
	peerWorker, peerContext, peerID uint64

	// Under the worker's lock.
	wiring   *wiring // nil once the wireup has ended
	lanes    []*lane // nil where one was dropped
	messages *lane
	several  bool     // more than one lane is open
	absent   []string // why there are no other lanes
	closing  bool
	err      error

	started  list[op] // puts, gets, atomics and flushes, oldest first
	setups   list[op] // the connect, and imports
	fence    bool     // the next operation is fenced
	held     list[op] // behind a fence
	native   list[op] // waiting for a transport
	software list[op] // waiting for the message lane, apart so that a stopped peer delays no native operation
	unseen   laneSet  // what the next flush must cover

	scheduled bool // in the worker's busy list
	remotes   map[*Remote]struct{}
	routes    map[routeID]*route
	emulation
	replies []reply
	liveness
}

func (w *Worker) newEndpoint() *Endpoint {
	e := &Endpoint{worker: w, id: randomID(), done: make(chan struct{}), wiring: &wiring{}}
	w.endpoints[e.id] = e
	e.watch()
	return e
}

// Done returns a channel that is closed when the endpoint has failed or was closed.
func (e *Endpoint) Done() <-chan struct{} { return e.done }

// Err says why Done was closed, and is nil before.
func (e *Endpoint) Err() error {
	select {
	case <-e.done:
		return e.wrap("endpoint", e.err)
	default:
		return nil
	}
}

// Fence makes operations that start later wait for those that started earlier.
// Without one, outstanding operations are unordered.
func (e *Endpoint) Fence() {
	e.worker.mu.Lock()
	defer e.worker.mu.Unlock()
	if !e.started.empty() {
		e.fence = true
		e.slow.Store(true)
	}
}

// Flush returns when all operations that started earlier have ended and the
// target's CPU can see their effect. Call it before telling the target by other
// means. It does not report their errors, and they must still be waited for.
func (e *Endpoint) Flush(ctx context.Context) error {
	req, err := e.StartFlush()
	if err != nil {
		return err
	}
	return req.Wait(ctx)
}

// StartFlush starts an [Endpoint.Flush].
func (e *Endpoint) StartFlush() (Request, error) {
	e.worker.mu.Lock()
	defer e.worker.unlock()
	if err := e.usable(); err != nil {
		return Request{}, e.wrap("flush", err)
	}
	return e.startFlush("flush").request(), nil
}

func (e *Endpoint) startFlush(name string) *op {
	o := e.worker.newOp(e, kindFlush, name)
	e.started.push(&o.order, o)
	// It waits in no queue, as later operations need not wait for it.
	if o.fenced = true; e.started.front() != o {
		e.watch() // what it waits for may be emulated, and given up
	}
	e.advance()
	e.pumpNow()
	return o
}

func (e *Endpoint) wrap(name string, err error) error {
	return &ucs.OpError{Op: name, Peer: e.peerName(), Err: err}
}

func (e *Endpoint) peerName() string { return fmt.Sprintf("%016x", e.peerWorker) }

// usable says why no operation can start.
func (e *Endpoint) usable() error {
	switch w := e.worker; {
	case e.closing:
		return ucs.ErrClosed
	case e.err == nil && w.ops.full():
		return fmt.Errorf("%w: %d requests have not been waited for", ucs.ErrLimit, len(w.ops.slots))
	}
	return e.err
}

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
	case e.queueOf(o).empty():
		e.queueOf(o).push(&o.turn, o)
		if !e.run(e.queueOf(o)) {
			e.schedule()
		}
	default:
		e.enqueue(o)
	}
}

func (e *Endpoint) queueOf(o *op) *list[op] {
	if o.emulated && o.flush == 0 {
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
	case first.kind == kindFlush && first.fenced:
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
	e.sendReplies()
	e.run(&e.native)
	e.run(&e.software)
	return !drained || len(e.replies) > 0 || !e.native.empty() || !e.software.empty()
}

// fail ends the endpoint, as soon as no transport is calling us. The first
// reason stands.
func (e *Endpoint) fail(err error) {
	if e.err == nil {
		e.err = err
		e.slow.Store(true)
		e.worker.later(e.teardown)
	}
}

// violation fails the endpoint of a peer that broke the protocol.
func (e *Endpoint) violation(what string) {
	e.fail(fmt.Errorf("%w: the peer sent %s", ucs.ErrPeerFailed, what))
}

var errGoodbye = fmt.Errorf("%w: the peer closed the endpoint", ucs.ErrPeerFailed)

func (e *Endpoint) teardown() {
	w := e.worker
	if !errors.Is(e.err, ucs.ErrClosed) && !errors.Is(e.err, errGoodbye) {
		w.context.log.Info("endpoint failed", zap.String("peer", e.peerName()), zap.Error(e.err))
	}
	for r := range e.remotes {
		r.closeKeys()
	}
	// The buffers are free only when the lanes are closed.
	for _, l := range e.lanes {
		l.close()
	}
	if e.wiring != nil {
		e.wiring.end(w)
	}
	delete(w.endpoints, e.id)
	close(e.done)
	for _, o := range append(e.setups.items(), e.started.items()...) {
		o.stop(e.err)
		for !o.fragments.empty() {
			o.fragments.front().release()
		}
		o.step()
	}
	e.replies, e.routes = nil, nil
}

// receive handles a message of an endpoint whose wireup has ended.
func (e *Endpoint) receive(id uint8, data []byte) {
	var ok bool
	switch id {
	case wire.IDPut:
		ok = e.servePut(data)
	case wire.IDGet:
		ok = e.serveGet(data)
	case wire.IDAtomic:
		ok = e.serveAtomic(data)
	case wire.IDCompletion:
		m, valid := wire.ParseCompletion(data)
		ok = valid && m.Endpoint == e.id && e.answerPut(nil)
	case wire.IDGetReply:
		ok = e.answerGet(data)
	case wire.IDAtomicReply:
		ok = e.answerAtomic(data)
	case wire.IDControl:
		ok = e.receiveControl(data)
	}
	if !ok {
		e.violation(fmt.Sprintf("a bad message of type %d", id))
	}
}

func (e *Endpoint) receiveControl(data []byte) bool {
	m, ok := wire.ParseControl(data)
	switch m.Kind {
	case wire.Probe:
		e.messages.signal(wire.Alive)
	case wire.Refuse, wire.Unsupported:
		return ok && e.answerRefusal(&m)
	case wire.Goodbye:
		e.fail(errGoodbye)
	default:
	}
	return ok
}
