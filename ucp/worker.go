package ucp

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ucxgo/ucxgo/ucp/internal/orphans"
	"github.com/ucxgo/ucxgo/ucp/internal/spin"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucp/internal/wireup"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// WorkerOptions configure a [Worker]. The zero value suits all but some C peers.
type WorkerOptions struct {
	// CErrorMode is the mode of the endpoints that we make to C UCX. It must be the
	// one that the C program gives its own. When C connects, we answer in its mode.
	CErrorMode CErrorMode
}

// Worker is one set of connections, with an address of its own. Operations that
// need a transport take turns on their worker; those on mapped memory do not.
type Worker struct {
	context *Context
	id      uint64
	token   wire.Token
	locals  []*wireup.Local
	dropped []uct.Dropped

	tickets   tickets
	wake      chan struct{} // rouses the background goroutine
	stopped   chan struct{} // closed when that has ended
	closeOnce sync.Once
	life      context.Context //nolint:containedctx // ends with Close, and so do handshakes
	end       context.CancelFunc
	self      loopback
	errors    atomic.Uint64
	leasing   atomic.Uint64 // 1 while there are leases

	// mu guards what follows, the interfaces, and all that hangs off the worker.
	mu             spin.Mutex
	closing        bool   // no new endpoints
	closed         bool   // the interfaces are gone
	lastAddress    []byte // once closed
	endpoints      map[uint64]*Endpoint
	strangers      int // accepted connections that are not yet admitted
	listeners      map[*Listener]struct{}
	invitations    map[wire.Nonce]*invitation
	ops            pool[op]
	leases         list[lease]
	fragments      pool[fragment]
	arrivals       pool[arrival]
	buffers        buffers
	tagged, active inbox
	backlog        backlog
	// calling is the lane whose transport has a caller's buffer right now; see [Worker.guard].
	calling *lane
	// temporaries counts the buffers that are registered for one fragment.
	temporaries int
	engine
	direct
	watchdog
	foreigners
	ended Stats // the traffic of endpoints that are gone

	// Scratch space for arguments that would otherwise escape.
	header   [64]byte
	scratch  []byte
	transfer uct.Transfer
	packet   uct.Message
}

// NewWorker opens an interface on each of the context's devices. With tcp, that is a
// listening port on each, where only a peer that has the worker's address is admitted.
func (c *Context) NewWorker(o WorkerOptions) (*Worker, error) {
	c.logs.Start()
	defer c.logs.Flush()
	w, err := c.addWorker(o)
	if err == nil {
		if err = c.checkOpened(len(w.locals), w.dropped); err != nil {
			err = errors.Join(err, w.Close())
		}
	}
	if err != nil {
		return nil, &ucs.OpError{Op: "new worker", Err: err}
	}
	return w, nil
}

func (c *Context) addWorker(o WorkerOptions) (*Worker, error) {
	if o.CErrorMode > CErrorModePeer {
		return nil, fmt.Errorf("%w: CErrorMode %d; use CErrorModeNone or CErrorModePeer", ucs.ErrInvalid, o.CErrorMode)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return nil, ucs.ErrClosed
	}
	w := newWorker(c, o)
	c.workers[w] = struct{}{}
	return w, nil
}

func newWorker(c *Context, o WorkerOptions) *Worker {
	w := &Worker{
		context: c, id: randomID(), dropped: slices.Clone(c.dropped), endpoints: map[uint64]*Endpoint{},
		wake: make(chan struct{}, 1), stopped: make(chan struct{}),
		listeners: map[*Listener]struct{}{}, invitations: map[wire.Nonce]*invitation{},
	}
	w.life, w.end = context.WithCancel(context.Background())
	w.backlog.orphans = orphans.NewLedger(c.clock, orphanWindows*c.window.bytes, c.peerTimeout)
	rand.Read(w.token[:])
	if c.allowC {
		w.admitC(o.CErrorMode)
	}
	for i := range c.resources {
		r := &c.resources[i]
		l, err := w.openInterface(r)
		if err != nil {
			w.dropped = append(w.dropped, uct.Dropped{Name: r.Name, Device: r.Device, Reason: err})
			continue
		}
		w.locals = append(w.locals, l)
	}
	go w.serve()
	return w
}

func (w *Worker) openInterface(r *uct.Resource) (*wireup.Local, error) {
	c := w.context
	l := &wireup.Local{
		Resource: r, DomainIndex: c.domainIndex(r.Domain),
		WireupOnly: !transportsKey.Get(c.config).Allows(r.Name),
	}
	var err error
	l.Interface, err = r.Open(uct.Params{
		Accept: func(ep uct.Endpoint) uct.Handler { return w.accept(l, ep) },
		Wake:   w.rouse,
		Worker: w.id,
	})
	if err != nil {
		return nil, err
	}
	_, dials := l.Interface.(uct.Dialer)
	_, pairs := l.Interface.(uct.Pairer)
	switch a := l.Address(); {
	case r.Caps.Paired && !pairs, !r.Caps.Paired && !dials:
		err = fmt.Errorf("%w: the interface does not connect in the way that its Caps say", ucs.ErrInvalid)
	case len(a.Device) > uct.MaxDeviceAddress || len(a.Interface) > uct.MaxInterfaceAddress:
		err = fmt.Errorf("%w: the interface's address is too long", ucs.ErrInvalid)
	default:
		return l, nil
	}
	return nil, errors.Join(err, l.Close())
}

// Address returns what a peer passes to [Worker.Connect]. It holds the token
// that admits a peer, so hand it only to those who may connect. It changes when
// a device's own address does.
func (w *Worker) Address() []byte {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.encodeAddress()
}

func (w *Worker) encodeAddress() []byte {
	if w.closed {
		return slices.Clone(w.lastAddress)
	}
	return w.addressWith(w.token)
}

func (w *Worker) addressWith(token wire.Token) []byte {
	address := wire.WorkerAddress{Context: w.context.id, Token: token, AtomicDomain: w.context.atomicDomain}
	address.Worker = w.id
	for i, l := range w.locals {
		if l.WireupOnly {
			address.WireupOnly.Add(i)
		}
		address.Entries = append(address.Entries, l.Entry())
	}
	return address.Encode()
}

// usable says why no operation can start.
func (w *Worker) usable() error {
	switch {
	case w.closed:
		return ucs.ErrClosed
	case w.ops.full():
		return fmt.Errorf("%w: %d requests have not been waited for", ucs.ErrLimit, len(w.ops.slots))
	}
	return nil
}

// Close closes all listeners and endpoints, as [Endpoint.Close] does, and then the interfaces.
func (w *Worker) Close() (err error) {
	w.closeOnce.Do(func() {
		w.mu.Lock()
		w.closing = true
		endpoints := slices.Collect(maps.Values(w.endpoints))
		listeners := slices.Collect(maps.Keys(w.listeners))
		w.mu.Unlock()
		w.end()
		err = w.closeEndpoints(endpoints...)
		for _, l := range listeners {
			err = errors.Join(err, l.Close())
		}

		w.mu.Lock()
		w.lastAddress = w.encodeAddress()
		w.closed = true
		w.stopWatching()
		if w.backlog.retry != nil {
			w.backlog.retry.Stop()
		}
		w.closeInboxes()
		for _, k := range w.channels {
			k.close()
		}
		for _, l := range w.locals {
			err = errors.Join(err, l.Close())
		}
		w.mu.Unlock()
		w.rouse()
		<-w.stopped
		w.self.running.Wait()
		w.context.logs.Flush()

		w.context.mu.Lock()
		defer w.context.mu.Unlock()
		delete(w.context.workers, w)
	})
	return err
}
