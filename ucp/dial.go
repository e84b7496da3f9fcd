package ucp

import (
	"context"
	"fmt"
	"net"

	"github.com/ucxgo/ucxgo/ucs"
)

// Dial makes a new endpoint to the [Listener] at an address such as "host:port",
// or to one of C UCX if [Options.AllowCPeers] is set.
//
// If the port cannot be reached, which may pass, the error wraps a [net.OpError]
// beside ucs.ErrUnreachable. If the workers have no transport in common, it does not.
func (w *Worker) Dial(ctx context.Context, address string) (*Endpoint, error) {
	e, err := w.dial(ctx, address)
	if err != nil {
		w.errors.Add(1)
		return nil, &ucs.OpError{Op: "dial", Peer: address, Err: undescribed(err)}
	}
	return e, nil
}

func (w *Worker) dial(ctx context.Context, address string) (*Endpoint, error) {
	if _, _, err := net.SplitHostPort(address); err != nil {
		return nil, fmt.Errorf("%w: %w", ucs.ErrInvalid, err)
	}
	bounded, _, stop := w.bound(ctx)
	defer stop()
	socket, err := new(net.Dialer).DialContext(bounded, "tcp", address)
	if err != nil {
		return nil, w.interruption(ctx, bounded, w.socketError(ucs.ErrUnreachable, err))
	}
	return w.shakeHands(ctx, socket.(*net.TCPConn), (*handshake).call)
}

// DialStream is [Worker.Dial] and [Endpoint.Stream], in the shape of
// [net.Dialer.DialContext]. It ignores the network.
func (w *Worker) DialStream(ctx context.Context, _, address string) (net.Conn, error) {
	e, err := w.Dial(ctx, address)
	if err != nil {
		return nil, err
	}
	return e.Stream(), nil
}
