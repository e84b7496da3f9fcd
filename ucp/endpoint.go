package ucp

import (
	"net"
	"sync/atomic"

	"github.com/ucxgo/ucxgo/ucs"
)

// Endpoint is a connection to another worker, over one or more lanes.
type Endpoint struct {
	worker *Worker
	id     uint64 // ours, on the wire
	idMask uint64
	done   chan struct{}
	// slow is set while operations on mapped memory must take the lock too:
	// behind a fence, and once the endpoint is closing.
	slow atomic.Bool

	// Fixed once the wireup has ended.
	peerWorker, peerContext, peerID uint64
	peerWindow                      int
	peerConfirms                    bool          // see [wire.Wireup]
	foreign                         bool          // the peer is C UCX, which gets none of our additions
	errorMode                       CErrorMode    // of such a peer
	paired                          *pairing      // unless it came by a listener
	introduced                      *introduction // if it did

	// Under the worker's lock.
	wiring     *wiring // nil once the wireup has ended
	lanes      []*lane // nil where one was dropped
	messages   *lane
	several    bool     // more than one lane is open
	absent     []string // why there are no other lanes
	limit      error    // one of those reasons, if it is a limit of ours
	windowless bool     // see [backlog]
	turn       int      // the queue that posts first
	closing    bool
	parting    bool // closing, with nothing left to deliver
	err        error
	linger     int // polls left in which a failed endpoint still receives
	mail       *mail
	conn       *conn
	// The ends of the control socket, if a listener made the endpoint.
	localAddr, remoteAddr net.Addr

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
	replies  []reply
	applying int // the peer's atomics that an adapter of ours is performing
	liveness
	tally
}

func (w *Worker) newEndpoint() *Endpoint {
	e := &Endpoint{worker: w, id: randomID(), idMask: newIDMask(), done: make(chan struct{}), wiring: &wiring{}}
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
		return e.describe("endpoint", e.err)
	default:
		return nil
	}
}

// usable says why no operation can start.
func (e *Endpoint) usable() error {
	switch {
	case e.closing:
		return ucs.ErrClosed
	case e.err != nil:
		return e.err
	case e.paired != nil && e.paired.nameless:
		return errNameless
	}
	return e.worker.usable()
}
