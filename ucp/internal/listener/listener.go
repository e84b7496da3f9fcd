package listener

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/internal/kernel/mmap"
	"github.com/ucxgo/ucxgo/internal/uctext/handover"
	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/stream"
	"github.com/ucxgo/ucxgo/ucp/internal/wireup"
	"github.com/ucxgo/ucxgo/ucs"
)

// Listener is an open port. It is ucp.Listener.
type Listener struct {
	worker *Worker
	socket net.Listener
	life   context.Context //nolint:containedctx // ends with Close
	end    context.CancelFunc

	admit   Admit // may be nil
	pending pending
	// backlog has an element for each connection that has greeted us, and that Accept has yet to return.
	backlog chan struct{}
	waiting atomic.Int32 // for a place in it
	ready   chan *core.Endpoint
	running sync.WaitGroup
	once    sync.Once
}

// acceptPause follows an error such as a lack of descriptors.
const acceptPause = 50 * time.Millisecond

// Listen opens a port or a Unix socket.
func (w *Worker) Listen(address string, admit Admit) (*Listener, error) {
	socket, err := w.open(address)
	if err != nil {
		return nil, &ucs.OpError{Op: "listen", Err: w.socketError(ucs.ErrInvalid, err)}
	}
	l := &Listener{
		worker: w, socket: socket, admit: admit,
		pending: pending{places: make(chan struct{}, mmap.ShareOfDescriptors(maxPending, 4))},
		ready:   make(chan *core.Endpoint), backlog: make(chan struct{}, w.core.Settings.Backlog),
	}
	w.core.Lock()
	defer w.core.UnlockUnchanged()
	if w.core.Closing() {
		return nil, &ucs.OpError{Op: "listen", Err: errors.Join(ucs.ErrClosed, socket.Close())}
	}
	l.life, l.end = context.WithCancel(w.core.Life())
	w.listeners[l] = struct{}{}
	l.running.Go(l.serve)
	return l, nil
}

func (w *Worker) open(address string) (net.Listener, error) {
	at, err := parseUnix(address)
	switch {
	case err != nil:
		return nil, err
	case at != nil:
		return listenUnix(at)
	}
	return new(net.ListenConfig).Listen(w.core.Life(), "tcp", address)
}

// Addr returns the address of the port.
func (l *Listener) Addr() net.Addr { return l.socket.Addr() }

// Accept returns the next endpoint that was admitted.
func (l *Listener) Accept(ctx context.Context) (*core.Endpoint, error) {
	err := ctx.Err()
	if err == nil {
		select {
		case e := <-l.ready:
			return e, nil
		case <-l.life.Done():
			err = stream.ErrNetClosed
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	return nil, &ucs.OpError{Op: "accept", Err: err}
}

// StartAccept starts an Accept.
func (l *Listener) StartAccept() (core.Handle, error) {
	return l.worker.core.StartCall("accept", l.Accept)
}

// Close closes the port, and the connections that Accept has not returned.
func (l *Listener) Close() (err error) {
	l.once.Do(func() {
		l.end()
		err = l.socket.Close()
		l.running.Wait()
		l.worker.core.Lock()
		defer l.worker.core.UnlockUnchanged()
		delete(l.worker.listeners, l)
	})
	return err
}

// Streams returns the listener as one whose Accept gives each endpoint's stream.
func (l *Listener) Streams() net.Listener { return streamListener{l} }

type streamListener struct{ *Listener }

func (l streamListener) Accept() (net.Conn, error) {
	e, err := l.Listener.Accept(context.Background())
	if err != nil {
		return nil, &net.OpError{Op: "accept", Net: core.Network, Addr: l.Addr(), Err: core.Undescribed(err)}
	}
	return stream.Of(e), nil
}

// serve leaves connections with the kernel while too many are pending.
func (l *Listener) serve() {
	for warned := false; l.life.Err() == nil; {
		conn, err := l.socket.Accept()
		if err == nil {
			warned = false
			l.start(conn.(handover.Conn))
			continue
		}
		if l.life.Err() != nil || l.pending.evictOldest() { // which frees a descriptor
			continue
		}
		if !warned {
			warned = true
			l.worker.core.Log.Warn("clients have to wait", zap.Stringer("listener", l.Addr()), zap.Error(mmap.Limit("accept", err)))
		}
		time.Sleep(acceptPause)
	}
}

func (l *Listener) start(conn handover.Conn) {
	place, added := l.pending.add(l.life, conn)
	if !added {
		_ = conn.Close()
		return
	}
	a := &arrival{listener: l, place: place, client: wireup.NameClient(conn)}
	l.running.Go(func() { a.see(conn) })
}
