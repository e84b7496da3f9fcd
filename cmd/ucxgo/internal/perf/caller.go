package perf

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/ucxgo/ucxgo/cmd/ucxgo/internal/cperf"
)

// callerTimeout is how long a server waits to be asked for a run. The real client may be next in line.
const callerTimeout = helloTimeout / 2

// caller is a connection to a server, whose first bytes have shown which protocol it speaks.
type caller struct {
	net.Conn
	reader *bufio.Reader // still has those bytes
	framed bool          // it speaks our own protocol
	client cperf.Client  // or else that of ucx_perftest
}

func (c *caller) Read(p []byte) (int, error) { return c.reader.Read(p) }

// identify closes a connection that speaks neither protocol, and returns [ErrNotClient].
// Otherwise it leaves a deadline for reading.
func identify(conn net.Conn) (*caller, error) {
	c := &caller{Conn: conn, reader: bufio.NewReader(conn)}
	if err := c.peek(); err != nil {
		_ = conn.Close() // nothing was written
		return nil, fmt.Errorf("%w: %w", ErrNotClient, err)
	}
	return c, nil
}

func (c *caller) peek() error {
	if err := c.SetReadDeadline(time.Now().Add(callerTimeout)); err != nil {
		return err
	}
	head, err := c.reader.Peek(len(magic))
	if err == nil && cperf.MayBegin(head) {
		head, err = c.reader.Peek(cperf.HeadSize)
	}
	c.framed, c.client = string(head) == magic, cperf.Identify(head)
	var failure net.Error
	switch {
	case errors.Is(err, io.EOF):
		return errors.New("it closed the connection")
	case errors.As(err, &failure) && failure.Timeout():
		return fmt.Errorf("it asked for no run within %v", callerTimeout)
	case err == nil && !c.framed && c.client == cperf.Stranger:
		return errors.New("it speaks neither the protocol of this ucxgo perftest nor that of ucx_perftest")
	}
	return err
}

// turnAway ends the connection so that the client exits, and returns reason. Only ucxgo can be told it.
func (c *caller) turnAway(reason error) error {
	// The client may be gone already, so all of this may fail.
	_ = c.SetDeadline(time.Now().Add(hangUpTimeout))
	switch {
	case c.framed, c.client == cperf.Ucxgo:
		_ = writeFrame(c, &message{Kind: kindFailure, Failure: reason.Error()})
	case c.client == cperf.Before120:
		head, _ := c.reader.Peek(cperf.HeadSize)
		_, _ = c.Write(cperf.Dismissal(head))
	default:
		_ = closeWrite(c.Conn)
	}
	_, _ = io.Copy(io.Discard, c.reader) // to close with bytes unread would reset the connection
	_ = c.Close()
	return reason
}

// closeWrite is the only way to tell ucx_perftest of a failure. It exits when it next reads.
func closeWrite(conn net.Conn) error {
	if tcp, ok := conn.(*net.TCPConn); ok {
		return tcp.CloseWrite()
	}
	return conn.Close()
}
