package peertest_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/uct"
)

// patience is how long a test waits before it reports a hang.
const patience = 30 * time.Second

// await fails the test unless c delivers or is closed in time.
func await[T any](t *testing.T, c <-chan T, what string) (value T) {
	t.Helper()
	select {
	case value = <-c:
	case <-time.After(patience):
		require.FailNow(t, "timed out waiting for "+what)
	}
	return value
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// signal fills a channel that has room for one value, unless it is full.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// caller runs a test's functions between the polls of a set of interfaces, which
// take one call at a time.
type caller struct {
	pending chan func()
	wake    func()
}

func (c *caller) runPending() {
	select {
	case f := <-c.pending:
		f()
	default:
	}
}

// message is what a peer has received from the worker under test.
type message struct {
	link *link
	id   uint8
	data []byte
}

// alteration changes a message on its way to a real worker.
type alteration func(id uint8, data []byte) (uint8, []byte)

func unaltered(id uint8, data []byte) (uint8, []byte) { return id, data }

// link is a connection of a peer, and its [uct.Handler].
type link struct {
	peer   *peer
	conn   uct.Endpoint
	worker uct.Handler   // of the real worker that made the connection, if one did
	ended  chan struct{} // closed once conn must not be used
}

func (l *link) Receive(id uint8, data []byte) {
	p := l.peer
	p.mu.Lock()
	forward := l.worker != nil && p.forward > 0
	if forward {
		p.forward--
		p.forwarded = append(p.forwarded, message{l, id, slices.Clone(data)})
	} else {
		p.inbox = append(p.inbox, message{l, id, slices.Clone(data)})
	}
	p.mu.Unlock()
	if forward {
		l.worker.Receive(p.alter(id, data))
	}
	signal(p.arrived)
}

func (l *link) Failed(err error) {
	if isClosed(l.ended) {
		return
	}
	close(l.ended)
	if l.worker != nil {
		l.worker.Failed(err)
	}
}

func (l *link) maxMessage() int {
	n := uct.MinMessage
	l.peer.call(func() {
		if !isClosed(l.ended) {
			n = l.conn.MaxMessage()
		}
	})
	return n
}

var errLinkEnded = errors.New("the connection has ended")

// trySend makes one attempt to send a message.
func (l *link) trySend(id uint8, data []byte) error {
	err := errLinkEnded
	l.peer.call(func() {
		if !isClosed(l.ended) {
			err = l.conn.Send(id, nil, data, 0)
		}
	})
	return err
}

// sendWithin waits up to limit for the connection to have room.
func (l *link) sendWithin(limit time.Duration, id uint8, data []byte) error {
	for deadline := time.Now().Add(limit); ; time.Sleep(100 * time.Microsecond) {
		if err := l.trySend(id, data); !errors.Is(err, uct.ErrBusy) || time.Now().After(deadline) {
			return err
		}
	}
}

func (l *link) send(id uint8, parts ...[]byte) {
	l.peer.t.Helper()
	require.NoError(l.peer.t, l.sendWithin(patience, id, slices.Concat(parts...)), "sending a message of type %d", id)
}

// close drops the connection with no goodbye.
func (l *link) close() {
	l.peer.call(func() {
		l.Failed(errLinkEnded)
		if l.worker == nil { // otherwise the worker closes it
			_ = l.conn.Close() // nothing depends on the outcome
		}
	})
}

// peer is the scripted end of one endpoint of the worker under test.
type peer struct {
	*rig
	caller *caller
	c      *cPeer // nil for a ucxgo peer

	// Of a peer that has a real worker.
	initiates bool
	alter     alteration

	out      *link         // carries the peer's messages
	ep       *ucp.Endpoint // the worker's endpoint, if its program has it
	epID     uint64        // the id of that endpoint, if the wire has shown it
	wiredUp  bool
	memory   ucp.CRegion // the peer's own, with the key that its offers would carry
	teardown func()      // ends what the peer has begun at the worker, beside ep

	mu        sync.Mutex
	links     []*link
	inbox     []message
	forward   int // how many more messages go to the peer's real worker
	forwarded []message
	arrived   chan struct{}
}

func (r *rig) newPeer(c *caller) *peer {
	p := &peer{rig: r, caller: c, alter: unaltered, arrived: make(chan struct{}, 1), teardown: func() {}}
	r.peers = append(r.peers, p)
	return p
}

func (p *peer) newLink() *link {
	p.mu.Lock()
	defer p.mu.Unlock()
	l := &link{peer: p, ended: make(chan struct{})}
	p.links = append(p.links, l)
	return l
}

func (p *peer) allLinks() []*link {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.links)
}

// call runs f where it may use the peer's transports.
func (p *peer) call(f func()) {
	done := make(chan struct{})
	p.caller.pending <- func() {
		defer close(done)
		f()
	}
	p.caller.wake()
	await(p.t, done, "a poll of the peer's transports")
}

func (p *peer) send(id uint8, parts ...[]byte) {
	p.t.Helper()
	p.out.send(id, parts...)
}

// unread lists the messages that the test has not taken.
func (p *peer) unread() []message {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.inbox)
}

// expect takes the oldest message that has one of the given types.
func (p *peer) expect(ids ...uint8) message {
	p.t.Helper()
	for {
		inbox := p.unread()
		i := slices.IndexFunc(inbox, func(m message) bool { return slices.Contains(ids, m.id) })
		if i < 0 {
			await(p.t, p.arrived, "a message from the worker")
			continue
		}
		p.mu.Lock()
		p.inbox = slices.Delete(p.inbox, i, i+1)
		p.mu.Unlock()
		return inbox[i]
	}
}

// expectParsed is expect for a message that must be well formed.
func expectParsed[T any](p *peer, id uint8, parse func([]byte) (T, bool)) T {
	p.t.Helper()
	m, ok := parse(p.expect(id).data)
	require.True(p.t, ok, "the worker sent a bad message of type %d", id)
	return m
}

// expectParts collects length bytes that come in order, as parts of one request.
func (p *peer) expectParts(id uint8, request uint64, length int) (all []byte) {
	p.t.Helper()
	for len(all) < length {
		part, data, ok := wire.ParsePart(id, p.expect(id).data)
		require.True(p.t, ok)
		require.Equal(p.t, wire.Part{Of: request, Offset: uint64(len(all))}, part)
		all = append(all, data...)
	}
	return all
}

// sync returns once the worker has handled all that the peer has sent.
func (p *peer) sync() {
	p.t.Helper()
	tag := p.newID()
	p.send(wire.IDTag, wire.AppendTag(nil, tag))
	_, err := p.Worker.RecvTag(p.ctx(), tag, ucp.ExactMask, nil)
	require.NoError(p.t, err)
}

// sendUnlessDropped gives up on a connection that has no room, since on some
// transports that is all that the peer sees of being dropped.
func (p *peer) sendUnlessDropped(id uint8, message []byte) {
	limit := 50 * time.Millisecond
	for p.out.sendWithin(limit, id, message) != nil && p.wiredUp && p.ep.Err() == nil && limit < patience {
		time.Sleep(limit / 50)
		limit *= 2
	}
}

// ping reports whether the worker receives a good message within limit.
func (p *peer) ping(limit time.Duration) bool {
	ctx, cancel := context.WithTimeout(p.t.Context(), limit)
	defer cancel()
	if p.ep != nil {
		go func() {
			select {
			case <-p.ep.Done():
				cancel()
			case <-ctx.Done():
			}
		}()
	}
	tag := p.newID()
	p.sendUnlessDropped(wire.IDTag, wire.AppendTag(nil, tag))
	_, err := p.Worker.RecvTag(ctx, tag, ucp.ExactMask, nil)
	return err == nil
}

// introduce sends an active message, from which the worker's program gets the endpoint.
func (p *peer) introduce() *ucp.Endpoint {
	p.t.Helper()
	hello := wire.Envelope{Active: true, Tag: uint64(p.newActiveID())}
	id, header, footer := hello.AppendActive(nil, nil, p.epID)
	p.send(id, header, footer)
	m, err := p.Worker.RecvActive(p.ctx(), uint16(hello.Tag), nil, nil)
	require.NoError(p.t, err)
	return m.From
}

// requireEnded waits for the end of the worker's endpoint, and checks its status.
func (p *peer) requireEnded(status error) {
	p.t.Helper()
	await(p.t, p.ep.Done(), "the end of the endpoint")
	require.ErrorIs(p.t, p.ep.Err(), status)
}

// disconnect ends the worker's endpoint, whatever is pending on it.
func (p *peer) disconnect() {
	p.t.Helper()
	if p.ep != nil {
		_ = p.ep.Shutdown(p.expired()) // what is pending may fail
		await(p.t, p.ep.Done(), "the end of the endpoint")
	}
	p.teardown()
}
