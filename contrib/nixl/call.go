package nixl

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"time"

	"github.com/ucxgo/ucxgo/ucs"
)

// Fetch asks the listener at a host and port for its agent's metadata, and is [Agent.Load] for
// that. An agent answers before its program has registered memory, so look at [Agent.Regions],
// and fetch again if need be.
func (a *Agent) Fetch(ctx context.Context, address string) (name string, err error) {
	return a.callAndLoad(ctx, "fetch", address, "", nil)
}

// Exchange is [Agent.Fetch], but first gives the listener the agent's metadata. That does not
// say whether it could load it. NIXL cannot if it knows an earlier agent of this name, so after a
// restart call [Agent.Invalidate] first.
func (a *Agent) Exchange(ctx context.Context, address string) (name string, err error) {
	return a.callAndLoad(ctx, "exchange", address, verbLoad, a.Metadata())
}

// Invalidate has the listener at a host and port forget the agent, and returns when it has.
func (a *Agent) Invalidate(ctx context.Context, address string) error {
	_, err := a.call(ctx, address, verbInvalidate, []byte(a.name))
	return wrap("invalidate", address, err)
}

func (a *Agent) callAndLoad(ctx context.Context, op, address, verb string, body []byte) (name string, err error) {
	metadata, err := a.call(ctx, address, verb, body)
	if err == nil {
		name, err = a.Load(metadata)
	}
	return name, wrap(op, address, err)
}

// call sends a frame, unless verb is empty, and then asks for the listener's metadata. That is
// the only answer which the protocol has, and it shows that the frame was handled.
func (a *Agent) call(ctx context.Context, address, verb string, body []byte) (metadata []byte, err error) {
	if a.closed() {
		return nil, errClosed
	}
	both, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(a.life, cancel)()

	for again := true; again && both.Err() == nil; {
		conn := a.idle.take(address)
		again = conn != nil // the listener may have closed one that we kept
		if conn == nil {
			if conn, err = (&net.Dialer{Timeout: a.limits.timeout}).DialContext(both, "tcp", address); err != nil {
				err = dialError(err)
				break
			}
		}
		stop := context.AfterFunc(both, func() { _ = conn.Close() }) // the read or write reports it
		metadata, err = converse(conn, a.limits.timeout, verb, body)
		if open := stop(); open && err == nil {
			a.idle.keep(address, conn)
			return metadata, nil
		}
		_ = conn.Close() // it has failed already
		err = socketError(err)
	}
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case a.closed():
		return nil, errClosed
	}
	return nil, err
}

func converse(conn net.Conn, timeout time.Duration, verb string, body []byte) (metadata []byte, err error) {
	err = conn.SetDeadline(time.Now().Add(timeout))
	if err == nil && verb != "" {
		err = writeFrame(conn, verb, body)
	}
	if err == nil {
		err = writeFrame(conn, verbSend)
	}
	if err != nil {
		return nil, err
	}
	verb, length, err := readFrameHead(conn)
	if err != nil {
		return nil, err
	}
	if verb != verbLoad {
		return nil, fmt.Errorf("%w: the answer has the verb %q", ucs.ErrInvalid, verb)
	}
	return readFrameBody(conn, length)
}

func dialError(err error) error {
	if _, malformed := errors.AsType[*net.AddrError](err); malformed {
		return fmt.Errorf("%w: %w", ucs.ErrInvalid, err)
	}
	return fmt.Errorf("%w: %w", ucs.ErrUnreachable, err)
}

// socketError gives the failure of a conversation a status, unless it has one.
func socketError(err error) error {
	switch {
	case err == nil, errors.Is(err, ucs.ErrInvalid), errors.Is(err, ucs.ErrLimit):
		return err
	case errors.Is(err, os.ErrDeadlineExceeded):
		return fmt.Errorf("%w: %w: %w", ucs.ErrPeerFailed, ucs.ErrTimeout, err)
	}
	return fmt.Errorf("%w: %w", ucs.ErrPeerFailed, err)
}

const maxIdle = 256

// idleConns keeps a connection to each listener between calls. NIXL never closes its end of one,
// so a connection for each call would use up its descriptors.
type idleConns struct {
	mu     sync.Mutex
	conns  map[string]net.Conn
	closed bool
}

// take returns nil if there is none.
func (p *idleConns) take(address string) net.Conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	conn := p.conns[address]
	delete(p.conns, address)
	return conn
}

func (p *idleConns) keep(address string, conn net.Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || p.conns[address] != nil {
		_ = conn.Close() // nothing is pending on it
		return
	}
	if p.conns == nil {
		p.conns = map[string]net.Conn{}
	}
	p.trim(maxIdle - 1)
	p.conns[address] = conn
}

// trim closes any of them, until n are left.
func (p *idleConns) trim(n int) {
	for address, conn := range p.conns {
		if len(p.conns) <= n {
			return
		}
		_ = conn.Close() // nothing is pending on it
		delete(p.conns, address)
	}
}

func (p *idleConns) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	p.trim(0)
}
