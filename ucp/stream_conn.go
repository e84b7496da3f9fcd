package ucp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync/atomic"
	"time"

	"github.com/ucxgo/ucxgo/ucs"
)

// network is the name that addresses and errors give to package net.
const network = "ucx"

// Stream returns the endpoint's stream of bytes, which is the same on every call.
// Closing it closes the endpoint, after delivering what was written. It also has
// the CloseWrite method of a [net.TCPConn].
func (e *Endpoint) Stream() net.Conn {
	e.worker.mu.Lock()
	defer e.worker.mu.Unlock()
	if e.conn == nil {
		e.conn = &conn{endpoint: e, local: e.localAddr, remote: e.remoteAddr}
		if e.localAddr == nil {
			e.conn.local, e.conn.remote = workerAddr(e.worker.id), workerAddr(e.peerWorker)
		}
	}
	return e.conn
}

// workerAddr names an end of a connection that no listener made.
type workerAddr uint64

func (workerAddr) Network() string  { return network }
func (a workerAddr) String() string { return fmt.Sprintf("%016x", uint64(a)) }

type conn struct {
	endpoint         *Endpoint
	local, remote    net.Addr
	reading, writing deadline
	closed           atomic.Bool
}

var errNetClosed = &causedError{net.ErrClosed, ucs.ErrClosed}

func (c *conn) LocalAddr() net.Addr  { return c.local }
func (c *conn) RemoteAddr() net.Addr { return c.remote }

func (c *conn) Read(buf []byte) (int, error) {
	n, err := c.endpoint.readStream(c.reading.context(), buf)
	// A read that is interrupted loses nothing, and net/http does that after each request.
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, context.Canceled) && !errors.Is(err, ucs.ErrClosed) {
		c.endpoint.countError()
	}
	return n, c.wrap("read", err)
}

func (c *conn) Write(data []byte) (int, error) {
	n, err := c.endpoint.writeStream(c.writing.context(), data)
	if err != nil {
		c.endpoint.countError()
	}
	return n, c.wrap("write", err)
}

// CloseWrite makes the peer read [io.EOF] after all that was written.
func (c *conn) CloseWrite() error { return c.wrap("close", c.endpoint.endStream()) }

func (c *conn) Close() error {
	if c.closed.Swap(true) {
		return c.wrap("close", ucs.ErrClosed)
	}
	c.reading.close()
	c.writing.close()
	// Unlike the goodbye, the end of the stream is waited for. Where it cannot
	// be sent, the peer has gone or is C.
	_ = c.endpoint.endStream()
	return c.wrap("close", c.endpoint.Close())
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
func (c *conn) wrap(name string, err error) error {
	err = undescribed(err)
	switch err { //nolint:errorlint // those that a failure wraps have other meanings
	case nil, io.EOF:
		return err
	case ucs.ErrClosed:
		err = errNetClosed
	case context.Canceled:
		if err = os.ErrDeadlineExceeded; c.closed.Load() {
			err = errNetClosed
		}
	}
	return &net.OpError{Op: name, Net: network, Source: c.local, Addr: c.remote, Err: err}
}
