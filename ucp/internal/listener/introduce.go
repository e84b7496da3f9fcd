// Package listener makes endpoints through a TCP port or a Unix socket. That introduces the two
// workers, and their data takes the best lanes between them.
//
// An introduction begins as C UCX's does, since neither side knows what the other is. With
// a C peer, package cpeer takes over. Between ucxgo workers it goes on like this:
//
//	greeting, nonce and hello ->
//	                          <- worker address, with a ticket in place of the token
//	the ordinary wireup, whose Hello has that nonce
//	hangs up                  ->
//
// During the wireup the client may pass sockets over the connection, or make a lane of it, and
// then does not hang up. See [wireup.Worker.Attend].
//
// The functions of this package are called without the worker's lock.
package listener

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"

	"github.com/ucxgo/ucxgo/internal/kernel/mmap"
	"github.com/ucxgo/ucxgo/internal/uctext/handover"
	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/cpeer"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucp/internal/wireup"
	"github.com/ucxgo/ucxgo/ucs"
)

// Worker is a worker's listeners, and its way to dial those of others.
type Worker struct {
	core   *core.Worker
	wireup *wireup.Worker
	cPeers *cpeer.Worker
	// listeners is under the worker's lock.
	listeners map[*Listener]struct{}
}

// New returns the state for a worker.
func New(cw *core.Worker, native *wireup.Worker, cPeers *cpeer.Worker) *Worker {
	return &Worker{core: cw, wireup: native, cPeers: cPeers, listeners: map[*Listener]struct{}{}}
}

// Close closes the listeners of a worker that has begun to close.
func (w *Worker) Close() (err error) {
	w.core.Lock()
	listeners := slices.Collect(maps.Keys(w.listeners))
	w.core.UnlockUnchanged()
	for _, l := range listeners {
		err = errors.Join(err, l.Close())
	}
	return err
}

// Dial makes an endpoint to the listener at address.
func (w *Worker) Dial(ctx context.Context, address string, hello []byte) (*core.Endpoint, error) {
	e, err := w.dial(ctx, address, hello)
	if err != nil {
		w.core.CountError()
		return nil, &ucs.OpError{Op: "dial", Peer: address, Err: core.Undescribed(err)}
	}
	return e, nil
}

func (w *Worker) dial(ctx context.Context, address string, hello []byte) (*core.Endpoint, error) {
	if len(hello) > wire.MaxHello {
		return nil, fmt.Errorf("%w: a hello of %d bytes; the most is %d", ucs.ErrLimit, len(hello), wire.MaxHello)
	}
	at, err := parseUnix(address)
	if at == nil && err == nil {
		_, _, err = net.SplitHostPort(address)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ucs.ErrInvalid, err)
	}
	bound := wireup.NewBound(ctx, w.core)
	defer bound.Release()
	var conn net.Conn
	if at != nil {
		conn, err = dialUnix(bound.Context, at)
	} else {
		conn, err = new(net.Dialer).DialContext(bound.Context, "tcp", address)
	}
	if err != nil {
		return nil, bound.Explain(w.socketError(ucs.ErrUnreachable, err))
	}
	return wireup.Introduce(ctx, w.core, conn.(handover.Conn), func(s *wireup.Socket) (*core.Endpoint, error) {
		return w.greetServer(s, hello)
	})
}

func (w *Worker) socketError(status, err error) error {
	if w.core.Life().Err() != nil {
		return ucs.ErrClosed
	}
	if err := mmap.Limit("open a socket", err); errors.Is(err, ucs.ErrLimit) {
		return err
	}
	return fmt.Errorf("%w: %w", status, err)
}

// greetServer is the client's side of an introduction.
func (w *Worker) greetServer(s *wireup.Socket, hello []byte) (*core.Endpoint, error) {
	// The client draws the nonce, or a false server could replay a true one's proof.
	own := wire.ClientTrailer{Hello: hello}
	rand.Read(own.Nonce[:])
	defer offerProcess(s, own.Nonce)()
	greeting := w.cPeers.NewGreeting(s)
	defer greeting.Withdraw()
	if err := s.Write(wire.Frame{Data: wire.AppendTrailer(greeting.Append(nil), own.Append(nil))}); err != nil {
		return nil, err
	}
	answer, err := s.Read(wire.MaxNativeFrame)
	if err != nil {
		return nil, greeting.Explain(err)
	}
	trailer, native := wire.ParseTrailer(answer.Data)
	switch {
	case !native:
		e, err := greeting.Dial(answer)
		return e, greeting.Explain(err)
	case answer.Rejected:
		return nil, fmt.Errorf("%w: the listener says %q", ucs.ErrRejected, trailer[:min(len(trailer), wire.MaxText)])
	}
	s.Timer.Stop() // the endpoint has a timeout of its own, which says more
	greeting.Withdraw()
	return w.wireup.ConnectInvited(s, wire.ParseInvitation(answer.Data, trailer), own.Nonce)
}
