package nixl

import (
	"bufio"
	"container/list"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/ucxgo/ucxgo/ucs"
)

// socketLimits bound what callers of the socket cost. Tests lower them.
type socketLimits struct {
	// timeout is for a frame, once it has begun or is due.
	timeout time.Duration
	// callers is how many connections one Serve keeps.
	callers int
}

var defaultLimits = socketLimits{timeout: 10 * time.Second, callers: 4096}

// One Serve reads only so many frames at a time that are longer than shortFrame.
const (
	shortFrame    = 64 << 10
	maxLongFrames = 8
)

// Serve is NIXL's listener. It gives the agent's metadata to whoever asks, loads what callers
// send, and forgets the peers that they name. So anyone who reaches l can reach the agent's memory,
// and replace its peers. NIXL's usual port is 8888, and it dials only IPv4.
//
// Serve returns when l fails or is closed, or with ucs.ErrClosed when the agent is. It has then
// closed l and the connections.
func (a *Agent) Serve(l net.Listener) error {
	s := &server{agent: a, longFrames: make(chan struct{}, maxLongFrames)}
	ctx, cancel := context.WithCancel(a.life)
	context.AfterFunc(ctx, func() { _ = l.Close() }) // the program may have closed it
	if entered := a.enter(); entered {
		defer a.tasks.Done()
	}
	err := s.accept(ctx, l)
	cancel()
	_ = l.Close() // so that it is closed on return
	s.tasks.Wait()
	if a.closed() {
		err = errClosed
	}
	return wrap("serve", "", err)
}

// enter counts the caller among the tasks, unless the agent is closed.
func (a *Agent) enter() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.closed() {
		return false
	}
	a.tasks.Add(1)
	return true
}

type server struct {
	agent      *Agent
	tasks      sync.WaitGroup
	longFrames chan struct{} // holds a token for each

	mu sync.Mutex
	// These hold the callers in the order in which they make way: first those that have sent no
	// frame, and then the others by the age of their last.
	silent, heard list.List
}

func (s *server) accept(ctx context.Context, l net.Listener) error {
	for {
		conn, err := l.Accept()
		switch {
		case err == nil:
			s.admit(ctx, conn)
		case errors.Is(err, syscall.EMFILE), errors.Is(err, syscall.ENFILE), errors.Is(err, syscall.ENOBUFS), errors.Is(err, syscall.ENOMEM):
			s.agent.log.warn("cannot accept a connection for now", err)
			time.Sleep(50 * time.Millisecond)
		default:
			return err
		}
	}
}

func (s *server) admit(ctx context.Context, conn net.Conn) {
	ctx, hangUp := context.WithCancel(ctx)
	c := &caller{server: s, conn: conn, in: bufio.NewReaderSize(conn, 64), hangUp: hangUp}
	s.mu.Lock()
	if s.silent.Len()+s.heard.Len() >= s.agent.limits.callers {
		oldest := s.silent.Front()
		if oldest == nil {
			oldest = s.heard.Front()
		}
		victim := oldest.Value.(*caller)
		victim.unlist()
		victim.hangUp()
	}
	c.place = s.silent.PushBack(c)
	s.mu.Unlock()
	s.tasks.Go(func() { c.serve(ctx) })
}

// caller is a connection to a server.
type caller struct {
	server *server
	conn   net.Conn
	in     *bufio.Reader
	hangUp context.CancelFunc
	place  *list.Element // nil once it has had to make way
}

// unlist needs the server's lock.
func (c *caller) unlist() {
	if c.place != nil {
		c.server.silent.Remove(c.place)
		c.server.heard.Remove(c.place)
		c.place = nil
	}
}

func (c *caller) noteFrame() {
	s := c.server
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.place != nil {
		c.unlist()
		c.place = s.heard.PushBack(c)
	}
}

func (c *caller) serve(ctx context.Context) {
	s := c.server
	context.AfterFunc(ctx, func() { _ = c.conn.Close() }) // the read or write reports it
	err := c.serveFrame(ctx)
	for err == nil {
		c.noteFrame()
		// NIXL keeps its connection for good, and would lose its next frame if we closed it.
		if err = c.conn.SetDeadline(time.Time{}); err == nil {
			_, err = c.in.Peek(1)
		}
		if err == nil {
			err = c.serveFrame(ctx)
		}
	}
	if ctx.Err() == nil && !errors.Is(err, io.EOF) {
		c.warn("dropped a connection", err)
	}
	c.hangUp()
	_ = c.conn.Close() // so that it is closed on return
	s.mu.Lock()
	defer s.mu.Unlock()
	c.unlist()
}

func (c *caller) warn(message string, err error) {
	c.server.agent.log.warn(message, fmt.Errorf("from %v: %w", c.conn.RemoteAddr(), err))
}

func (c *caller) serveFrame(ctx context.Context) error {
	a := c.server.agent
	deadline := time.Now().Add(a.limits.timeout)
	if err := c.conn.SetDeadline(deadline); err != nil {
		return err
	}
	verb, length, err := readFrameHead(c.in)
	if err != nil {
		return err
	}
	if length > shortFrame {
		select {
		case c.server.longFrames <- struct{}{}:
			defer func() { <-c.server.longFrames }()
		case <-time.After(time.Until(deadline)):
			return os.ErrDeadlineExceeded
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	body, err := readFrameBody(c.in, length)
	if err != nil {
		return err
	}
	switch verb {
	case verbSend:
		return writeFrame(c.conn, verbLoad, a.metadataParts()...)
	case verbLoad:
		_, err = a.Load(body)
	case verbInvalidate:
		if l := a.remove(string(body)); l != nil {
			c.server.tasks.Go(l.abandon) // it may lead to a dead process, whose successor is calling
		}
	default:
		err = fmt.Errorf("%w: the verb %q", ucs.ErrUnsupported, verb)
	}
	if err != nil && ctx.Err() == nil {
		c.warn("refused a frame", err)
	}
	return nil
}
