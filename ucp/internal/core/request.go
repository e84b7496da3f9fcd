package core

import (
	"context"
	"fmt"

	"github.com/ucxgo/ucxgo/ucp/internal/fsm"
	"github.com/ucxgo/ucxgo/ucp/internal/list"
	"github.com/ucxgo/ucxgo/ucp/internal/mem"
	"github.com/ucxgo/ucxgo/ucs"
)

// Request is the part of an operation that its caller waits for. Each protocol embeds it
// in a type of its own, which it recycles.
type Request struct {
	// Lease holds the caller's buffers until the request finishes.
	Lease mem.Lease

	// worker never changes once it is set, so a [Handle] reads it without the lock.
	worker *Worker
	// generation counts the uses of the request, so that an old handle is stale.
	generation uint64
	operation  Operation
	delegate   Canceler
	then       Continuation

	// name and endpoint, which may be nil, are for the error's text.
	name     string
	endpoint *Endpoint
	err      error

	state     requestState
	holder    holder
	uncounted bool
	takesJobs bool
	parked    bool // its waiter sleeps on wake
	wake      chan struct{}
}

type requestState uint8

const (
	requestFree requestState = iota
	// requestActive: the operation may use the caller's buffers.
	requestActive
	// requestFinished: the caller can have the result and the buffers. If the operation was
	// given up, a part of it may still be on the wire.
	requestFinished
	// requestRetired: nothing of it is left on the wire.
	requestRetired
)

var requestStates = fsm.New(map[requestState][]requestState{
	requestFree:     {requestActive},
	requestActive:   {requestFinished},
	requestFinished: {requestRetired},
	requestRetired:  {requestFree},
})

// holder says how far the caller has got with a request.
type holder uint8

const (
	unclaimed holder = iota
	claimed          // somebody is waiting for it
	released         // nobody will ask for the result again
)

// Canceler gives an operation up.
type Canceler interface {
	// GiveUp is called for an active request whose caller's ctx has ended. It may wait for
	// a grace. Afterwards the request has finished, or its endpoint has failed.
	GiveUp(ctx context.Context)
}

// Operation is what a [Request] is embedded in.
type Operation interface {
	Canceler
	// Recycle is called when the request has both retired and been released.
	Recycle()
}

// Continuation is an operation that has started another as one of its steps.
type Continuation interface {
	// Continue is called when that step's request finishes.
	Continue(err error)
}

// maxRequests bounds the requests that have not been waited for.
const maxRequests = 1 << 26

var errTooManyRequests = fmt.Errorf("%w: %d requests have not been waited for", ucs.ErrLimit, maxRequests)

// requests is a worker's account of its requests.
type requests struct {
	open int
	// ticketed is the request in every handle that is a ticket. It only leads to the worker.
	ticketed Request
	instant  list.Free[instant]
}

// Start makes a free request active. e is the endpoint that its error names, or nil.
func (w *Worker) Start(r *Request, op Operation, name string, e *Endpoint) {
	w.Bind(r, op, name, e)
	r.Activate()
}

// Bind is the part of Start that a pooled request can keep from its last use.
func (w *Worker) Bind(r *Request, op Operation, name string, e *Endpoint) {
	if r.worker == nil {
		r.worker, r.operation = w, op
	}
	r.name, r.endpoint = name, e
}

// IsBoundTo reports whether Bind would change nothing.
func (r *Request) IsBoundTo(name string, e *Endpoint) bool { return r.name == name && r.endpoint == e }

// Activate is the rest of Start, and is inlined.
func (r *Request) Activate() {
	requestStates.Move(&r.state, requestActive)
	r.worker.requests.open++
}

// Active reports whether the request has yet to finish.
func (r *Request) Active() bool { return r.state == requestActive }

// Name returns the name of the operation, for errors.
func (r *Request) Name() string { return r.name }

// Err returns the request's error so far.
func (r *Request) Err() error { return r.err }

// Fail sets the request's error, unless it has one or has finished. err may be nil.
func (r *Request) Fail(err error) {
	if r.err == nil && r.Active() {
		r.err = err
	}
}

// Finish gives the caller the result and the buffers. No transport may still have those.
func (r *Request) Finish() {
	requestStates.Move(&r.state, requestFinished)
	r.Lease.End()
	if r.parked {
		r.worker.poller.unpark(r)
	}
	if r.then != nil {
		r.then.Continue(r.err)
	}
}

// Retire says that nothing of a finished request is left on the wire. It may recycle the
// operation.
func (r *Request) Retire() {
	requestStates.Move(&r.state, requestRetired)
	if r.holder == released {
		r.free()
	}
}

// Complete is Fail, Finish and Retire.
func (r *Request) Complete(err error) {
	if err != nil || r.parked || r.then != nil || r.holder == released || !r.Lease.Contiguous() {
		r.Fail(err)
		r.Finish()
		r.Retire()
		return
	}
	requestStates.Move(&r.state, requestFinished)
	requestStates.Move(&r.state, requestRetired)
	r.Lease.EndContiguous()
}

// Release says that nobody will ask for the result. It may recycle the operation.
func (r *Request) Release() {
	r.holder = released
	if r.state == requestRetired {
		r.free()
	}
}

func (r *Request) free() {
	requestStates.Move(&r.state, requestFree)
	r.delegate, r.then, r.err, r.uncounted = nil, nil, nil, false
	r.reset()
	r.operation.Recycle()
}

// plain reports whether reset is all that freeing the request takes.
func (r *Request) plain() bool {
	return r.err == nil && r.delegate == nil && r.then == nil && !r.uncounted
}

func (r *Request) reset() {
	r.generation++
	r.holder, r.takesJobs = unclaimed, false
	r.worker.requests.open--
}

// SetEndpoint names the endpoint of a request that started without one.
func (r *Request) SetEndpoint(e *Endpoint) { r.endpoint = e }

// Uncounted keeps the request's error out of the counters, for a caller that counts its own.
func (r *Request) Uncounted() { r.uncounted = true }

// Delegate hands an active request over to another protocol, which will complete it.
func (r *Request) Delegate(to Canceler) { r.delegate = to }

// Then makes the request a step of another operation.
func (r *Request) Then(c Continuation) { r.then = c }

// Await waits until the request has finished, and gives it up if ctx ends first. It
// releases the lock meanwhile. The caller reads the result, and then calls Release.
func (r *Request) Await(ctx context.Context) error {
	r.holder = claimed
	r.worker.poller.wait(ctx, r)
	if r.Active() {
		r.Cancel(ctx)
	}
	if r.err == nil {
		return nil
	}
	return r.describeError()
}

// Consume is Await and Release, for a request that has no result.
func (r *Request) Consume(ctx context.Context) error {
	err := r.Await(ctx)
	r.Release()
	return err
}

func (r *Request) describeError() error {
	switch {
	case r.endpoint == nil && r.uncounted:
		return r.err
	case r.endpoint == nil:
		return r.worker.Wrap(r.name, r.err)
	case r.uncounted:
		return r.endpoint.Describe(r.name, r.err)
	}
	return r.endpoint.Wrap(r.name, r.err)
}
