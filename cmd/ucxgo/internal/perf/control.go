package perf

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/ucxgo/ucxgo/cmd/ucxgo/internal/terminal"
	"github.com/ucxgo/ucxgo/ucp"
)

const (
	helloTimeout  = 10 * time.Second
	answerTimeout = time.Minute // long enough to fill the largest buffers
	hangUpTimeout = 2 * time.Second
)

// errPeerFailed marks an error that the peer has put into words.
var errPeerFailed = errors.New("failed")

// A framing is the form that messages have on a control connection.
type framing interface {
	read(*bufio.Reader) (message, error)
	write(io.Writer, *message) error
}

// control is the connection that sets up and paces a run. It is always being
// read, so that the peer's failure or death interrupts whatever this side does.
type control struct {
	conn    net.Conn
	framing framing
	peer    string          // "client" or "server"
	ctx     context.Context // ends with the connection, and holds the cause
	fail    context.CancelCauseFunc
	inbox   chan message
}

func newControl(conn net.Conn, peer string) *control { return startControl(conn, peer, frames{}) }

func startControl(conn net.Conn, peer string, f framing) *control {
	ctx, cancel := context.WithCancelCause(context.Background())
	c := &control{conn: conn, framing: f, peer: peer, ctx: ctx, fail: cancel, inbox: make(chan message, 1)}
	go func() { cancel(c.read()) }()
	return c
}

func (c *control) read() error {
	_ = c.conn.SetReadDeadline(time.Time{}) // if this fails, so does the first read
	r := bufio.NewReader(c.conn)
	for {
		var m message
		_, err := r.Peek(1)
		if err == nil {
			count := mallocs()
			m, err = c.framing.read(r)
			m.mallocs = count
		}
		switch {
		case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
			return fmt.Errorf("lost the %s: it closed the connection", c.peer)
		case err != nil:
			return fmt.Errorf("lost the %s: %w", c.peer, err)
		case m.Kind == kindFailure:
			return fmt.Errorf("the %s %w: %.2000s", c.peer, errPeerFailed, terminal.PrintableLines(m.Failure))
		}
		select {
		case c.inbox <- m:
		default:
			return fmt.Errorf("the %s spoke out of turn", c.peer)
		}
	}
}

func (c *control) send(m message) error {
	err := c.conn.SetWriteDeadline(time.Now().Add(helloTimeout))
	if err == nil {
		err = c.framing.write(c.conn, &m)
	}
	if err != nil {
		if c.awaitHangUp() {
			return context.Cause(c.ctx) // says more than a broken pipe
		}
		return fmt.Errorf("lost the %s: %w", c.peer, err)
	}
	return nil
}

// receive waits for a message of the given kind; for ever if timeout is 0.
func (c *control) receive(want kind, timeout time.Duration) (m message, err error) {
	var expired <-chan time.Time
	if timeout > 0 {
		expired = time.After(timeout)
	}
	select {
	case m = <-c.inbox:
	case <-expired:
		return m, c.silent(timeout)
	case <-c.ctx.Done():
		if len(c.inbox) == 0 {
			return m, context.Cause(c.ctx)
		}
		m = <-c.inbox
	}
	if m.Kind != want {
		return m, fmt.Errorf("the %s sent %.20q in place of %q", c.peer, m.Kind, want)
	}
	return m, nil
}

func (c *control) silent(d time.Duration) error {
	return fmt.Errorf("the %s did not answer within %v", c.peer, d)
}

// ask sends m and returns the answer.
func (c *control) ask(m message, timeout time.Duration) (message, error) {
	if err := c.send(m); err != nil {
		return message{}, err
	}
	return c.receive(m.Kind, timeout)
}

// answer waits for a message of m's kind, sends m, and returns what came.
func (c *control) answer(m message, timeout time.Duration) (message, error) {
	got, err := c.receive(m.Kind, timeout)
	if err != nil {
		return got, err
	}
	return got, c.send(m)
}

// failWith makes the end of ep interrupt this side too, until stop is called.
func (c *control) failWith(ep *ucp.Endpoint) (stop func()) {
	ctx, stop := context.WithCancel(c.ctx)
	go func() {
		select {
		case <-ep.Done():
			if ctx.Err() == nil {
				c.fail(ep.Err())
			}
		case <-ctx.Done():
		}
	}()
	return stop
}

func (c *control) awaitHangUp() bool {
	select {
	case <-c.ctx.Done():
		return true
	case <-time.After(hangUpTimeout):
		return false
	}
}

// finish closes the connection and returns the error to show for a run that
// ended with err. Call it before closing the worker, so that the peer learns
// the reason and not just that its endpoint has failed.
func (c *control) finish(err error) error {
	switch {
	case err == nil:
	case c.ctx.Err() != nil:
		if errors.Is(err, context.Canceled) {
			err = context.Cause(c.ctx)
		}
	case c.send(message{Kind: kindFailure, Failure: err.Error()}) == nil:
		c.awaitHangUp()
	}
	_ = c.conn.Close() // all that was sent has been answered, or cannot be
	<-c.ctx.Done()
	return err
}
