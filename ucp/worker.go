package ucp

import (
	"context"

	"github.com/ucxgo/ucxgo/ucp/internal/cpeer"
	"github.com/ucxgo/ucxgo/ucp/internal/msg"
	"github.com/ucxgo/ucxgo/ucp/internal/node"
	"github.com/ucxgo/ucxgo/ucp/internal/spin"
)

// WorkerOptions configure a [Worker]. The zero value suits all but some C peers.
type WorkerOptions struct {
	// CErrorMode is the mode of the endpoints that we make to C UCX. It must be the
	// one that the C program gives its own. When C connects, we answer in its mode.
	CErrorMode CErrorMode
	// CNoReplyFlag sends active messages to C UCX without UCP_AM_SEND_FLAG_REPLY. Its handlers
	// then get no reply_ep, and it takes those of one packet even after closing its endpoint.
	CNoReplyFlag bool
	// CUnpaired keeps the endpoints of [Worker.Connect] from being paired with those that a C
	// program makes. They then work whatever it does with its own, and in any error mode. Tags
	// and active messages reach it as before, but their streams reach none of its endpoints.
	CUnpaired bool
	// Spin says whether the worker polls or sleeps while it waits.
	Spin SpinPolicy
}

// SpinPolicy trades a worker's CPU time for its latency.
type SpinPolicy uint8

const (
	// SpinAuto spins for up to 100 µs at a time, and only while that takes less CPU than
	// sleeping would or keeps a busy exchange going.
	SpinAuto = SpinPolicy(spin.Auto)
	// SpinAlways keeps one goroutine polling, even while the worker is idle. Give it a core.
	SpinAlways = SpinPolicy(spin.Always)
	// SpinNever sleeps as soon as a poll finds nothing.
	SpinNever = SpinPolicy(spin.Never)
)

// Worker is one set of connections, with an address of its own. Operations that
// need a transport take turns on their worker; those on mapped memory do not.
type Worker struct {
	node     *node.Worker
	messages *msg.Worker
}

// NewWorker opens an interface on each of the context's devices. With tcp, that is a
// listening port on each, where only a peer that has the worker's address is admitted.
func (c *Context) NewWorker(o WorkerOptions) (*Worker, error) {
	w, err := c.node.NewWorker(node.WorkerOptions{
		CErrorMode: cpeer.ErrorMode(o.CErrorMode), CNoReplyFlag: o.CNoReplyFlag, CUnpaired: o.CUnpaired, Spin: spin.Policy(o.Spin),
	})
	if err != nil {
		return nil, err
	}
	return &Worker{w, w.Messages}, nil
}

// Address returns what a peer passes to [Worker.Connect]. It holds the token
// that admits a peer, so hand it only to those who may connect. It changes when
// a device's own address does.
func (w *Worker) Address() []byte { return w.node.Wireup.Address() }

// Connect makes a new endpoint to the worker with the given [Worker.Address].
// The peer's program need not do anything, but must be running.
//
// With [Options.AllowCPeers] it may be the address of a C UCX worker. Connect then
// returns at once, and operations wait for the wireup.
func (w *Worker) Connect(ctx context.Context, address []byte) (*Endpoint, error) {
	future, err := w.StartConnect(address)
	if err != nil {
		return nil, err
	}
	return future.Wait(ctx)
}

// StartConnect starts a [Worker.Connect].
func (w *Worker) StartConnect(address []byte) (Future[*Endpoint], error) {
	h, e, err := w.node.StartConnect(address)
	return Future[*Endpoint]{h, (*Endpoint)(e)}, err
}

// Accept returns the next endpoint that a peer has made with [Worker.Connect]. Such an endpoint
// works whether or not it is accepted. It may have been closed by the peer meanwhile; before
// the first call, such a one is kept only if it has left something unread. A C peer counts
// from its wireup, which it puts off while it sends only small messages in CErrorModeNone.
func (w *Worker) Accept(ctx context.Context) (*Endpoint, error) {
	e, err := w.node.Core.Accept(ctx)
	return (*Endpoint)(e), err
}

// StartAccept starts a [Worker.Accept].
func (w *Worker) StartAccept() (Future[*Endpoint], error) {
	return future[*Endpoint](w.node.Core.StartCall("accept", w.node.Core.Accept))
}

// Endpoints returns, in no order, all that are connected and have not ended, whichever
// side has made them.
func (w *Worker) Endpoints() (all []*Endpoint) {
	w.node.Core.Lock()
	defer w.node.Core.UnlockUnchanged()
	for e := range w.node.Core.Endpoints() {
		if e.WiredUp() {
			all = append(all, (*Endpoint)(e))
		}
	}
	return all
}

// Close closes all listeners and endpoints, as [Endpoint.Close] does, and then the interfaces.
func (w *Worker) Close() (err error) { return w.node.Close() }
