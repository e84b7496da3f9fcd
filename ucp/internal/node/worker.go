package node

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/cpeer"
	"github.com/ucxgo/ucxgo/ucp/internal/listener"
	"github.com/ucxgo/ucxgo/ucp/internal/msg"
	"github.com/ucxgo/ucxgo/ucp/internal/rma"
	"github.com/ucxgo/ucxgo/ucp/internal/rndv"
	"github.com/ucxgo/ucxgo/ucp/internal/spin"
	"github.com/ucxgo/ucxgo/ucp/internal/stream"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucp/internal/wireup"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// Worker is a [core.Worker] with all its protocols and handshakes.
type Worker struct {
	Core      *core.Worker
	RMA       *rma.Worker
	Messages  *msg.Worker
	Wireup    *wireup.Worker
	Listeners *listener.Worker

	context   *Context
	cPeers    *cpeer.Worker
	closeOnce sync.Once
}

// WorkerOptions is ucp.WorkerOptions.
type WorkerOptions struct {
	CErrorMode cpeer.ErrorMode
	Spin       spin.Policy

	CNoReplyFlag, CUnpaired bool
}

func (o WorkerOptions) validate() error {
	switch {
	case o.CErrorMode > cpeer.ErrorModePeer:
		return fmt.Errorf("%w: CErrorMode %d; use CErrorModeNone or CErrorModePeer", ucs.ErrInvalid, o.CErrorMode)
	case o.Spin > spin.Never:
		return fmt.Errorf("%w: Spin %d; use SpinAuto, SpinAlways or SpinNever", ucs.ErrInvalid, o.Spin)
	}
	return nil
}

// NewWorker opens an interface on each of the context's devices, unless none is usable.
func (c *Context) NewWorker(o WorkerOptions) (*Worker, error) {
	c.logs.Start()
	defer c.logs.Flush()
	w, err := c.addWorker(o)
	if err == nil {
		err = c.Resources.Check(len(w.Core.Ifaces), w.Core.Dropped)
		if err != nil {
			err = errors.Join(err, w.Close())
		}
	}
	if err != nil {
		return nil, &ucs.OpError{Op: "new worker", Err: err}
	}
	return w, nil
}

func (c *Context) addWorker(o WorkerOptions) (*Worker, error) {
	if err := o.validate(); err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return nil, ucs.ErrClosed
	}
	w := c.openWorker(o)
	c.workers[w] = struct{}{}
	return w, nil
}

func (c *Context) openWorker(o WorkerOptions) *Worker {
	id := wire.RandomID()
	if c.Settings.AllowCPeers {
		id |= cpeer.HighID
	}
	w := &Worker{context: c, Core: core.NewWorker(&c.Env, id, o.Spin)}

	w.RMA = rma.Register(w.Core, w.connectSelf)
	w.Messages = msg.Register(w.Core)
	w.Messages.NoReplyFlag = o.CNoReplyFlag
	rndv.Register(w.Core, w.Messages)
	stream.Register(w.Core)

	w.Wireup = wireup.New(w.Core, w.Messages, &c.history)
	w.cPeers = cpeer.Register(w.Core, w.Messages, &c.history, o.CErrorMode)
	w.cPeers.Unpaired = o.CUnpaired
	w.Listeners = listener.New(w.Core, w.Wireup, w.cPeers)

	w.Core.Open(w.accept)
	if len(w.Core.Ifaces) < len(c.Resources.Usable) {
		c.Resources.WarnOfUnused(w.resources(), w.Core.Dropped)
	}
	return w
}

// resources returns those on which the worker has an interface.
func (w *Worker) resources() (all []uct.Resource) {
	for _, iface := range w.Core.Ifaces {
		all = append(all, uct.Resource{Name: iface.Name, Device: iface.Device, Caps: iface.Caps, Domain: iface.Domain})
	}
	return all
}

// accept gives a new connection to the handshake for its kind of peer. It runs under the lock.
func (w *Worker) accept(iface *core.Iface, conn uct.Endpoint) uct.Handler {
	if peer, ok := conn.(uct.Identified); ok && !peer.Native() {
		return w.cPeers.Accept(iface, conn)
	}
	return w.Wireup.Accept(iface, conn)
}

func (w *Worker) connectSelf(ctx context.Context) (*core.Endpoint, error) {
	return w.Wireup.ConnectLoopback(ctx)
}

// StartConnect starts the handshake for the kind of worker that has this address. It
// returns the endpoint too, which is of use once the request has succeeded.
func (w *Worker) StartConnect(address []byte) (core.Handle, *core.Endpoint, error) {
	peer, err := wire.ParseCopy(address, wire.ParseWorkerAddress)
	if err == nil && !peer.Native && !w.Core.Settings.AllowCPeers {
		err = fmt.Errorf("%w: not the address of a ucxgo worker; one of C UCX needs Options.AllowCPeers", ucs.ErrInvalid)
	}
	w.Core.Lock()
	defer w.Core.Unlock()
	switch {
	case w.Core.Closing():
		return core.Handle{}, nil, w.Core.Wrap("connect", ucs.ErrClosed)
	case err != nil:
		return core.Handle{}, nil, w.Core.Wrap("connect", err)
	case peer.Native:
		request := w.Wireup.Connect(peer)
		return request.Handle(), request.Made(), nil
	}
	e, err := w.cPeers.Connect(peer)
	if err != nil {
		w.Core.CountError()
		return core.Handle{}, nil, err
	}
	return w.Core.SucceededLocked(), e, nil
}

// Close closes the endpoints, then the listeners, and then the interfaces.
func (w *Worker) Close() (err error) {
	w.closeOnce.Do(func() {
		err = errors.Join(w.Core.CloseEndpoints(), w.Listeners.Close(), w.Core.Close(func() {
			w.Wireup.Close()
			w.Messages.Close()
			w.cPeers.Close()
		}))
		w.RMA.Wait()

		c := w.context
		c.logs.Flush()
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.workers, w)
	})
	return err
}
