package core

import (
	"context"
	"errors"
	"iter"
	"maps"
	"slices"
	"sync/atomic"

	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/ucp/internal/grace"
	"github.com/ucxgo/ucxgo/ucp/internal/mem"
	"github.com/ucxgo/ucxgo/ucp/internal/resources"
	"github.com/ucxgo/ucxgo/ucp/internal/settings"
	"github.com/ucxgo/ucxgo/ucp/internal/spin"
	"github.com/ucxgo/ucxgo/ucp/internal/stats"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// Env is what the workers of one context share. It never changes.
type Env struct {
	ContextID uint64
	Settings  *settings.Values
	Resources *resources.Set
	Placement *resources.Placement
	Memory    *mem.Registry
	Graces    *grace.Budgets
	Clock     ucs.Clock
	Log       *zap.Logger
}

type workerState uint8

const (
	workerOpen    workerState = iota
	workerClosing             // it makes new endpoints only to repair those that it is closing
	workerParting             // it makes none
	workerClosed              // its interfaces are gone
)

// Worker is one set of interfaces and endpoints, under one lock.
type Worker struct {
	// Fixed once [Worker.Open] has returned.
	Env
	ID      uint64
	Ifaces  []*Iface
	Dropped resources.Dropped

	// These need no lock.
	errors   atomic.Uint64
	rejected atomic.Uint64
	tickets  tickets
	life     context.Context //nolint:containedctx // ends when the worker begins to close
	endLife  context.CancelFunc

	mu        spin.Mutex
	slowPath  func() // unlockSlow, bound once
	plainPath func() // mu.Unlock, likewise
	state     workerState
	poller    poller
	deferred  deferred
	jobs      jobs
	scheduler scheduler
	burst     burst
	requests  requests
	watchdog  watchdog
	protocols protocols
	endpoints map[uint64]*Endpoint
	incoming  incoming
	// Leases holds the buffers of the worker's requests.
	Leases mem.Leases
	// Counters has the traffic that belongs to no open endpoint.
	Counters stats.Counters
	// byTransport has the traffic of the endpoints that have ended, and of former message lanes.
	byTransport stats.ByTransport

	// calling is the lane whose transport has a caller's buffer right now; see [Worker.Guard].
	calling *Lane
	// Scratch is for building a message that is sent or queued at once.
	Scratch []byte
	header  [64]byte
}

// NewWorker returns a worker with no interfaces. Register its protocols, then call Open.
func NewWorker(env *Env, id uint64, spinning spin.Policy) *Worker {
	if spinning == spin.Auto && env.Placement.Crowded {
		spinning = spin.Never
	}
	w := &Worker{Env: *env, ID: id, Dropped: slices.Clone(env.Resources.Dropped), endpoints: map[uint64]*Endpoint{}}
	w.life, w.endLife = context.WithCancel(context.Background())
	w.poller = poller{worker: w, wake: make(chan struct{}, 1), stopped: make(chan struct{}), budget: spin.NewBudget(spinning)}
	w.mu.Init()
	w.byTransport = stats.ByTransport{}
	w.incoming.arrived = make(chan struct{}, 1)
	w.watchdog.worker, w.slowPath, w.plainPath = w, w.unlockSlow, w.mu.Unlock
	w.jobs.runner = w.runOthersJobs
	w.requests.ticketed.worker = w
	w.burst.lastStarted = Handle{&w.requests.ticketed, ticketBit}
	w.Leases.Open(env.Memory, &w.mu)
	return w
}

// Open opens an interface on each resource, and starts the background goroutine. accept
// gets each connection that a peer makes, as [uct.Params.Accept] does. Open takes the lock.
func (w *Worker) Open(accept func(*Iface, uct.Endpoint) uct.Handler) {
	for i := range w.Resources.Usable {
		r := &w.Resources.Usable[i]
		iface, err := w.openIface(r, accept)
		if err != nil {
			w.Dropped = append(w.Dropped, uct.Dropped{Name: r.Name, Device: r.Device, Reason: err})
			continue
		}
		w.Ifaces = append(w.Ifaces, iface)
	}
	w.poller.sleeper.open(w.ID)
	go w.poller.pollInBackground()
}

// Lock takes the worker's lock.
func (w *Worker) Lock() { w.mu.Lock() }

// Unlock runs the deferred work and the jobs of a request just started, and releases the lock.
func (w *Worker) Unlock() { w.mu.UnlockUnlessFlagged(w.slowPath) }

// UnlockUnchanged releases the lock after a call that has only read. Unlike Unlock, it
// does not wake the background goroutine.
func (w *Worker) UnlockUnchanged() { w.mu.UnlockUnlessFlagged(w.plainPath) }

// LockWanted reports whether another goroutine waits for the lock.
func (w *Worker) LockWanted() bool { return w.mu.Wanted() }

// Header returns empty room for the header of a message that is sent or queued at once.
func (w *Worker) Header() []byte { return w.header[:0] }

// Life returns a context that ends when the worker begins to close. It needs no lock.
func (w *Worker) Life() context.Context { return w.life }

// Closing reports whether the worker has stopped making endpoints.
func (w *Worker) Closing() bool { return w.state != workerOpen }

// Accepting reports whether the worker takes new connections, if only for repairs.
func (w *Worker) Accepting() bool { return w.state <= workerClosing }

// Closed reports whether the worker's interfaces are gone.
func (w *Worker) Closed() bool { return w.state == workerClosed }

// Usable says why no operation can start.
func (w *Worker) Usable() error {
	switch {
	case w.state == workerClosed:
		return ucs.ErrClosed
	case w.requests.open >= maxRequests:
		return errTooManyRequests
	}
	return nil
}

// Endpoint returns the endpoint that has an id, or nil once it has ended.
func (w *Worker) Endpoint(id uint64) *Endpoint { return w.endpoints[id] }

// Endpoints yields the program's endpoints that have not ended.
func (w *Worker) Endpoints() iter.Seq[*Endpoint] {
	return func(yield func(*Endpoint) bool) {
		for _, e := range w.endpoints {
			if !e.hidden && !yield(e) {
				return
			}
		}
	}
}

// CloseEndpoints is the first step in closing a worker: it stops making endpoints, and
// closes all that it has. It takes the lock.
func (w *Worker) CloseEndpoints() error {
	// A hidden endpoint that is not wired up may be bringing new lanes for another.
	first := w.enter(workerClosing, func(e *Endpoint) bool { return e.hidden && !e.wiredUp })
	w.endLife()
	err := w.closeEndpoints(first...)
	return errors.Join(err, w.closeEndpoints(w.enter(workerParting, func(*Endpoint) bool { return false })...))
}

// enter takes the lock, changes the state, and returns the endpoints that are not left out.
func (w *Worker) enter(state workerState, leftOut func(*Endpoint) bool) []*Endpoint {
	w.Lock()
	defer w.UnlockUnchanged()
	w.state = state
	return slices.DeleteFunc(slices.Collect(maps.Values(w.endpoints)), leftOut)
}

// Close is the last step. It takes the lock, calls closeProtocols, closes the interfaces,
// and waits for the background goroutine.
func (w *Worker) Close(closeProtocols func()) (err error) {
	w.Lock()
	w.state = workerClosed
	w.watchdog.stop()
	closeProtocols()
	for _, iface := range w.Ifaces {
		err = errors.Join(err, iface.Close())
	}
	w.poller.sleeper.close()
	w.startRunner()
	w.mu.Unlock()
	w.poller.wakeBackground()
	<-w.poller.stopped
	w.jobs.running.Wait()
	w.Leases.Close()
	return err
}
