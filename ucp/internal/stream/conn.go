package stream

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"sync/atomic"
	"time"

	"github.com/ucxgo/ucxgo/internal/cause"
	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucs"
)

// ErrNetClosed is [net.ErrClosed], and matches ucs.ErrClosed too.
var ErrNetClosed = cause.Also(net.ErrClosed, ucs.ErrClosed)

// Of returns an endpoint's stream, which is the same on every call. It takes the lock.
func Of(ce *core.Endpoint) net.Conn {
	w := ce.Worker()
	w.Lock()
	defer w.UnlockUnchanged()
	s := streamOf(ce)
	if s.conn == nil {
		s.conn = &conn{stream: s}
		s.conn.local, s.conn.remote = ce.Addrs()
	}
	return s.conn
}

// EndpointOf undoes Of. It returns nil for any other connection.
func EndpointOf(c net.Conn) *core.Endpoint {
	if c, ok := c.(*conn); ok {
		return c.stream.core
	}
	return nil
}

// conn is a stream as a [net.Conn]. Its methods are called without the lock.
type conn struct {
	stream           *stream
	local, remote    net.Addr
	reading, writing deadline
	closed           atomic.Bool
}

func (c *conn) LocalAddr() net.Addr  { return c.local }
func (c *conn) RemoteAddr() net.Addr { return c.remote }

func (c *conn) Read(buf []byte) (int, error) {
	s := c.stream
	n, err := s.do(c.reading.context(), buf, s.reader.start)
	// A read that is interrupted loses nothing, and net/http does that after each request.
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, context.Canceled) && !errors.Is(err, ucs.ErrClosed) {
		s.core.CountError()
	}
	return n, c.wrap("read", err)
}

func (c *conn) Write(data []byte) (int, error) {
	s := c.stream
	n, err := s.do(c.writing.context(), data, s.writer.start)
	if err != nil {
		s.core.CountError()
	}
	return n, c.wrap("write", err)
}

// CloseWrite makes the peer read [io.EOF] after all that was written.
func (c *conn) CloseWrite() error { return c.wrap("close", c.stream.writer.shutDown()) }

func (c *conn) Close() error {
	if c.closed.Swap(true) {
		return c.wrap("close", ucs.ErrClosed)
	}
	c.reading.close()
	c.writing.close()
	// Unlike the goodbye, the end of the stream is waited for. Where it cannot be sent, the
	// peer has gone or is C.
	_ = c.stream.writer.shutDown()
	return c.wrap("close", core.Undescribed(c.stream.core.Close()))
}

func (c *conn) SetDeadline(t time.Time) error {
	if err := c.SetReadDeadline(t); err != nil {
		return err
	}
	return c.SetWriteDeadline(t)
}

func (c *conn) SetReadDeadline(t time.Time) error  { return c.wrap("set", c.reading.set(t)) }
func (c *conn) SetWriteDeadline(t time.Time) error { return c.wrap("set", c.writing.set(t)) }

// wrap gives an error the shape of package net's.
func (c *conn) wrap(op string, err error) error {
	switch err { //nolint:errorlint // they have other meanings where a failure wraps them
	case nil, io.EOF:
		return err
	case ucs.ErrClosed:
		err = ErrNetClosed
	case context.Canceled:
		err = os.ErrDeadlineExceeded
		if c.closed.Load() {
			err = ErrNetClosed
		}
	}
	return &net.OpError{Op: op, Net: core.Network, Source: c.local, Addr: c.remote, Err: err}
}
