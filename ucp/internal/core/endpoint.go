package core

import (
	"sync/atomic"

	"github.com/ucxgo/ucxgo/ucp/internal/fsm"
	"github.com/ucxgo/ucxgo/ucp/internal/list"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
)

// Endpoint is a connection to another worker, over one or more lanes. It is ucp.Endpoint.
type Endpoint struct {
	// Fixed.
	worker *Worker
	id     uint64
	done   chan struct{}

	// These need no lock.
	errors atomic.Uint64
	value  atomic.Pointer[any]

	state endpointState
	// wiredUp is set from Establish on, so that it outlasts a failure.
	wiredUp  bool
	shutdown shutdownState
	// opened is set once the log has been told so, and openedUnnamed if that was without the peer's id.
	opened, openedUnnamed bool
	// hidden is set while the endpoint is none of the program's; see [Endpoint.Hide].
	hidden  bool
	err     error // why it has failed
	linger  *linger
	refusal error // see [Endpoint.Refuse]

	peer      Peer
	handshake Handshake
	connect   *Connect // that waits for the handshake
	socket    *Socket  // nil unless a listener has made the endpoint
	// incoming is set while the endpoint is for [Worker.Accept].
	incoming *list.Link[*Endpoint]
	absent   absent

	lanes    []*Lane // nil where one was dropped
	messages *Lane
	// unflushed has the lanes that the next flush must cover.
	unflushed LaneSet

	congested uint8 // has bit n if the protocol in slot n holds too much
	protocols [maxSlots]Protocol
	turns     turns
	flushes   *Queue
	drains    list.List[*drain]
	liveness  liveness
	repair    *repair // nil unless lanes can be replaced
	writes    writeGate

	counters endpointCounters
}

type endpointState uint8

const (
	// connecting: a handshake is under way. Operations wait in their queues.
	connecting endpointState = iota
	established
	// repairing: its lanes are being replaced. Operations wait in their queues.
	repairing
	// lingering: it has failed, and still takes the messages that were ahead of the news.
	lingering
	// failed: it takes no more messages, and is torn down once no transport is calling us.
	failed
	// ended: its lanes are closed and its operations have ended.
	ended
)

var endpointStates = fsm.New(map[endpointState][]endpointState{
	connecting:  {established, lingering, failed},
	established: {connecting, repairing, lingering, failed}, // C may start its handshake after its first messages
	repairing:   {established, lingering, failed},
	lingering:   {failed},
	failed:      {ended},
})

// NewEndpoint returns an endpoint with no lanes. The caller gives it a handshake, which
// fails if the peer stays silent for the peer timeout.
func (w *Worker) NewEndpoint(caps Caps) *Endpoint {
	e := &Endpoint{worker: w, id: wire.RandomID(), done: make(chan struct{}), peer: Peer{Caps: caps}}
	w.endpoints[e.id] = e
	e.Watch()
	return e
}

// Worker returns the endpoint's worker. Like ID and Done, it needs no lock.
func (e *Endpoint) Worker() *Worker { return e.worker }

// ID is how the peer's messages name the endpoint.
func (e *Endpoint) ID() uint64 { return e.id }

// Done returns a channel that is closed when the endpoint has ended.
func (e *Endpoint) Done() <-chan struct{} { return e.done }

// Err says why the endpoint has failed, or is nil. After Done it needs no lock.
func (e *Endpoint) Err() error { return e.err }

// Established reports whether the handshake has succeeded, and nothing has failed since.
func (e *Endpoint) Established() bool { return e.state == established }

// Ended reports whether Done is closed.
func (e *Endpoint) Ended() bool { return e.state == ended }

// Value returns what SetValue has set, or nil. Neither needs the lock.
func (e *Endpoint) Value() any {
	if v := e.value.Load(); v != nil {
		return *v
	}
	return nil
}

// SetValue keeps a value of the program's.
func (e *Endpoint) SetValue(v any) { e.value.Store(&v) }

// WiredUp reports whether the handshake has succeeded, whatever has happened since.
func (e *Endpoint) WiredUp() bool { return e.wiredUp }

// Receiving reports whether messages may still arrive.
func (e *Endpoint) Receiving() bool { return e.state <= lingering }

// Closing reports whether our side has begun to close the endpoint.
func (e *Endpoint) Closing() bool { return e.shutdown != open }

// Usable says why no operation can start.
func (e *Endpoint) Usable() error {
	switch {
	case e.shutdown != open:
		return ucs.ErrClosed
	case e.err != nil:
		return e.err
	case e.refusal != nil:
		return e.refusal
	}
	return e.worker.Usable()
}

// Refuse makes new operations fail with err while the endpoint goes on receiving. nil
// undoes that.
func (e *Endpoint) Refuse(err error) { e.refusal = err }
