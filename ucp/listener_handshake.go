package ucp

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
)

// A handshake on a listener's socket begins as C UCX's does, since neither side
// knows what the other is. Between ucxgo workers it goes on like this:
//
//	greeting + nonce ->
//	                 <- worker address, with a ticket in place of the token
//	the ordinary wireup, whose Hello has that nonce
//	hangs up         ->
type handshake struct {
	worker *Worker
	socket *net.TCPConn
	ctx    context.Context //nolint:containedctx // of the one call that the handshake is
	timer  ucs.Timer
	// kept is set once an endpoint owns the socket.
	kept bool
}

// bound returns a context that ends with ctx, the worker and the peer timeout. It has no
// deadline, or package net could report one that ctx.Err does not show yet.
func (w *Worker) bound(ctx context.Context) (_ context.Context, _ ucs.Timer, stop func()) {
	bounded, cancel := context.WithCancel(context.WithoutCancel(ctx))
	if ctx.Err() != nil {
		cancel()
	}
	timer := w.context.clock.AfterFunc(w.context.peerTimeout, cancel)
	detachCaller, detachWorker := context.AfterFunc(ctx, cancel), context.AfterFunc(w.life, cancel)
	return bounded, timer, func() {
		timer.Stop()
		detachCaller()
		detachWorker()
		cancel()
	}
}

// interruption replaces err by its cause, if that is the end of a bounded context.
func (w *Worker) interruption(ctx, bounded context.Context, err error) error {
	switch {
	case w.life.Err() != nil:
		return ucs.ErrClosed
	case ctx.Err() != nil:
		return ctx.Err()
	case bounded.Err() != nil:
		return fmt.Errorf("%w: %w: no answer within %v (%s)",
			ucs.ErrPeerFailed, ucs.ErrTimeout, w.context.peerTimeout, peerTimeoutKey.Name())
	}
	return err
}

// shakeHands takes the socket over, and plays one role on it.
func (w *Worker) shakeHands(ctx context.Context, socket *net.TCPConn, role func(*handshake) (*Endpoint, error)) (*Endpoint, error) {
	bounded, timer, stop := w.bound(ctx)
	defer stop()
	h := &handshake{worker: w, socket: socket, ctx: bounded, timer: timer}
	interrupted := make(chan struct{})
	detach := context.AfterFunc(bounded, func() {
		_ = socket.SetDeadline(time.Unix(1, 0)) // fails only if it is closed
		close(interrupted)
	})
	e, err := role(h)
	if !detach() {
		<-interrupted
	}
	if err != nil || !h.kept {
		_ = socket.Close() // nothing that was written matters any more
	}
	if err != nil {
		return nil, w.interruption(ctx, bounded, err)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if h.kept {
		_ = socket.SetDeadline(time.Time{})
		go e.awaitHangUp(socket)
	}
	if e.conn == nil {
		e.localAddr, e.remoteAddr = socket.LocalAddr(), socket.RemoteAddr()
	}
	return e, nil
}

func (h *handshake) write(f wire.Frame) error {
	_, err := h.socket.Write(f.Append(nil))
	return brokenOff(err)
}

func (h *handshake) read(limit int) (wire.Frame, error) {
	f, err := wire.ReadFrame(h.socket, limit)
	return f, brokenOff(err)
}

func brokenOff(err error) error {
	if err == nil || errors.Is(err, ucs.ErrInvalid) {
		return err
	}
	return fmt.Errorf("%w: the handshake was broken off: %w", ucs.ErrPeerFailed, err)
}

// call is the client's role.
func (h *handshake) call() (*Endpoint, error) {
	w := h.worker
	// The client draws it, or a false server could replay a true one's proof.
	var nonce wire.Nonce
	rand.Read(nonce[:])
	offer := h.offerToC(w.errorMode, firstCLane)
	defer offer.withdraw()
	if err := h.write(wire.Frame{Data: wire.AppendTrailer(offer.Append(nil), nonce[:])}); err != nil {
		return nil, err
	}
	answer, err := h.read(wire.MaxNativeFrame)
	if err != nil {
		return nil, err
	}
	part, native := wire.ParseTrailer(answer.Data)
	switch {
	case !native:
		return h.callC(offer, answer)
	case answer.Rejected:
		return nil, fmt.Errorf("%w: the listener says %q", ucs.ErrRejected, part[:min(len(part), wire.MaxText)])
	}
	h.timer.Stop() // the wireup has its own, and says more
	offer.withdraw()
	future, err := w.startConnect(part, origin{nonce: &nonce})
	if err != nil {
		return nil, err
	}
	return future.Wait(h.ctx)
}

// serve is the server's role.
func (h *handshake) serve() (*Endpoint, error) {
	w := h.worker
	greeting, err := h.read(wire.MaxFrame)
	if err != nil {
		return nil, err
	}
	part, native := wire.ParseTrailer(greeting.Data)
	if !native {
		return h.serveC(greeting.Data)
	}
	var nonce wire.Nonce
	var address []byte
	if copy(nonce[:], part) == len(nonce) {
		var closing bool
		if address, closing = w.invite(nonce); closing {
			return nil, ucs.ErrClosed // a rejection would tell the client not to try again
		}
	}
	if address == nil {
		const why = "the nonce is short or in use"
		return nil, h.reject(wire.AppendTrailer(nil, []byte(why)), errors.New(why))
	}
	h.timer.Reset(2 * w.context.peerTimeout) // the client's wireup gives up first
	if err = h.write(wire.Frame{Data: wire.AppendTrailer(nil, address)}); err == nil {
		_, _ = h.socket.Read(make([]byte, 1)) // however the client ends it, the wireup decides
	}
	if e := w.uninvite(nonce); e != nil {
		return e, nil
	}
	return nil, errors.Join(fmt.Errorf("%w: the client did not complete the wireup", ucs.ErrPeerFailed), err)
}

func (h *handshake) reject(data []byte, why error) error {
	return errors.Join(fmt.Errorf("%w: %w", ucs.ErrRejected, why), h.write(wire.Frame{Rejected: true, Data: data}))
}
