package listener

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/ucxgo/ucxgo/ucp/internal/list"
)

// pending bounds the connections that have no place in the backlog yet. When it is full, the
// oldest that has not sent its greeting is closed, so that silent ones keep nobody out.
type pending struct {
	places chan struct{} // has an element for each

	mu     sync.Mutex
	silent list.List[*pendingConn]
}

const (
	maxPending = 512
	// greetingTime is how long a connection is safe from eviction. It runs on real time, as it
	// only paces the accepts.
	greetingTime = 50 * time.Millisecond
)

var errEvicted = errors.New("it had sent no greeting, and newer connections needed its place")

type pendingConn struct {
	pending *pending
	conn    io.Closer
	since   time.Time
	link    list.Link[*pendingConn]
	left    bool
}

// add waits for a place, and reports whether it has got one before ctx ended.
func (p *pending) add(ctx context.Context, conn io.Closer) (_ *pendingConn, added bool) {
	for {
		select {
		case p.places <- struct{}{}:
			return p.enter(conn), true
		default:
		}
		p.evictOldest()
		select {
		case p.places <- struct{}{}:
			return p.enter(conn), true
		case <-time.After(greetingTime / 10):
		case <-ctx.Done():
			return nil, false
		}
	}
}

func (p *pending) enter(conn io.Closer) *pendingConn {
	p.mu.Lock()
	defer p.mu.Unlock()
	c := &pendingConn{pending: p, conn: conn, since: time.Now()}
	p.silent.Push(&c.link, c)
	return c
}

// evictOldest reports whether it has closed a connection.
func (p *pending) evictOldest() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	c := p.silent.Front()
	if c == nil || time.Since(c.since) < greetingTime {
		return false
	}
	c.link.Leave()
	_ = c.conn.Close() // nothing has been written
	return true
}

// spoke follows the read of the greeting, and reports whether that came too late.
func (c *pendingConn) spoke() (evicted bool) {
	c.pending.mu.Lock()
	defer c.pending.mu.Unlock()
	evicted = !c.link.Listed()
	c.link.Leave()
	return evicted
}

// leave follows spoke, and may be repeated.
func (c *pendingConn) leave() {
	if !c.left {
		c.left = true
		<-c.pending.places
	}
}
