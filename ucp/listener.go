package ucp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/internal/kernel/mmap"
	"github.com/ucxgo/ucxgo/ucs"
)

// Listener takes connections from [Worker.Dial], and from C UCX's clients if
// [Options.AllowCPeers] is set.
type Listener struct {
	worker *Worker
	socket *net.TCPListener
	life   context.Context //nolint:containedctx // ends with Close
	end    context.CancelFunc
	// backlog has an element for each connection that Accept has yet to return.
	backlog chan struct{}
	ready   chan *Endpoint
	running sync.WaitGroup
	once    sync.Once
}

const (
	defaultBacklog = 1024
	// acceptPause follows an error such as a lack of descriptors.
	acceptPause = 50 * time.Millisecond
)

// Listen opens a TCP port, at an address as for [net.Listen]. The port only
// introduces the workers: their data takes the best lanes between them. Unless
// [Options.Secret] is set, whoever reaches the port may connect.
//
// The address binds only this port. To keep the worker itself off a network, leave
// that out with UCX_TLS or UCX_NET_DEVICES.
func (w *Worker) Listen(address string) (*Listener, error) {
	socket, err := new(net.ListenConfig).Listen(w.life, "tcp", address)
	if err != nil {
		return nil, &ucs.OpError{Op: "listen", Err: w.socketError(ucs.ErrInvalid, err)}
	}
	l := &Listener{
		worker: w, socket: socket.(*net.TCPListener), ready: make(chan *Endpoint),
		backlog: make(chan struct{}, cmp.Or(backlogKey.Get(w.context.config).Value, defaultBacklog)),
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closing {
		return nil, &ucs.OpError{Op: "listen", Err: errors.Join(ucs.ErrClosed, socket.Close())}
	}
	l.life, l.end = context.WithCancel(w.life)
	w.listeners[l] = struct{}{}
	l.running.Go(l.serve)
	return l, nil
}

func (w *Worker) socketError(status, err error) error {
	if w.life.Err() != nil {
		return ucs.ErrClosed
	}
	if err := mmap.Limit("open a socket", err); errors.Is(err, ucs.ErrLimit) {
		return err
	}
	return fmt.Errorf("%w: %w", status, err)
}

// Addr returns the address of the port, as a [net.TCPAddr].
func (l *Listener) Addr() net.Addr { return l.socket.Addr() }

// Accept returns the next endpoint that was admitted. Like a TCP connection, it
// may have been closed by the peer meanwhile.
func (l *Listener) Accept(ctx context.Context) (*Endpoint, error) {
	err := ctx.Err()
	if err == nil {
		select {
		case e := <-l.ready:
			return e, nil
		case <-l.life.Done():
			err = errNetClosed
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	return nil, &ucs.OpError{Op: "accept", Err: err}
}

// Close closes the port, and the connections that Accept has not returned.
func (l *Listener) Close() (err error) {
	l.once.Do(func() {
		l.end()
		err = l.socket.Close()
		l.running.Wait()
		l.worker.mu.Lock()
		defer l.worker.mu.Unlock()
		delete(l.worker.listeners, l)
	})
	return err
}

// Streams returns the listener as one whose Accept gives each [Endpoint.Stream].
func (l *Listener) Streams() net.Listener { return streamListener{l} }

type streamListener struct{ *Listener }

func (l streamListener) Accept() (net.Conn, error) {
	e, err := l.Listener.Accept(context.Background())
	if err != nil {
		return nil, &net.OpError{Op: "accept", Net: network, Addr: l.Addr(), Err: errors.Unwrap(err)}
	}
	return e.Stream(), nil
}

// serve leaves connections with the kernel while the backlog is full.
func (l *Listener) serve() {
	for warned := false; ; {
		select {
		case l.backlog <- struct{}{}:
		case <-l.life.Done():
			return
		}
		socket, err := l.socket.AcceptTCP()
		if err == nil {
			warned = false
			l.running.Go(func() { l.attend(socket) })
			continue
		}
		if <-l.backlog; l.life.Err() != nil {
			return
		}
		if !warned {
			warned = true
			l.worker.context.log.Warn("clients have to wait", zap.Stringer("listener", l.Addr()), zap.Error(mmap.Limit("accept", err)))
		}
		time.Sleep(acceptPause)
	}
}

// attend sees one connection through to Accept.
func (l *Listener) attend(socket *net.TCPConn) {
	defer func() { <-l.backlog }()
	e, err := l.worker.shakeHands(l.life, socket, (*handshake).serve)
	if err != nil {
		l.worker.context.log.Info("connection dropped", zap.Stringer("client", socket.RemoteAddr()), zap.Error(err))
		return
	}
	select {
	case l.ready <- e:
	case <-l.life.Done():
		_ = e.Close() // it owes the peer nothing
	}
}
