package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

const redialPause = 100 * time.Millisecond

// client shares one session among any number of goroutines, and replaces it when
// the server is lost. It lasts until its worker is closed.
type client struct {
	worker         *ucp.Worker
	address, token string

	lock     chan struct{} // not a mutex, so that each waiter keeps its own deadline
	current  *session
	sessions int // how many there have been
}

func newClient(worker *ucp.Worker, address, token string) *client {
	return &client{worker: worker, address: address, token: token, lock: make(chan struct{}, 1)}
}

// do calls f, and calls it again with a new session each time that the server is
// lost under it, until ctx ends. A restarted server's blocks are all zero, so
// trust a block only within the session that wrote it.
func (c *client) do(ctx context.Context, f func(*session) error) error {
	var lost *session
	for {
		s, err := c.session(ctx, lost)
		if err != nil {
			return err
		}
		if err = f(s); !serverLost(err) {
			return err
		}
		lost = s
	}
}

// serverLost reports whether err is from a server that died or revoked its blocks,
// or from a session that another goroutine has closed for that reason.
func serverLost(err error) bool {
	return errors.Is(err, ucs.ErrPeerFailed) || errors.Is(err, ucs.ErrAccess) || errors.Is(err, ucs.ErrClosed)
}

// session returns a session other than lost. Of all the goroutines that lose one,
// the first reconnects and the rest find its replacement.
func (c *client) session(ctx context.Context, lost *session) (*session, error) {
	select {
	case c.lock <- struct{}{}:
		defer func() { <-c.lock }()
	case <-ctx.Done():
		return nil, fmt.Errorf("no session with %s: %w", c.address, ctx.Err())
	}
	if lost != nil && c.current == lost {
		_ = lost.ep.Shutdown(ctx) // nothing more can be delivered
		c.current = nil
	}
	for c.current == nil {
		s, err := dial(ctx, c.worker, c.address, c.token)
		var socket *net.OpError
		switch {
		case err == nil:
			c.current = s
			c.sessions++
		case errors.As(err, &socket), errors.Is(err, ucs.ErrPeerFailed), errors.Is(err, ucs.ErrAccess): // down, or going
			select {
			case <-time.After(redialPause):
			case <-ctx.Done():
				return nil, fmt.Errorf("%w: %w", ctx.Err(), err)
			}
		default: // waiting cures no wrong secret or token, nor the lack of a zero-copy path
			return nil, err
		}
	}
	return c.current, nil
}
