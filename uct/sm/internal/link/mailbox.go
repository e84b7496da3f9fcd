package link

import (
	"container/list"
	"errors"
	"fmt"
	"io"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/internal/kernel/mmap"
	"github.com/ucxgo/ucxgo/ucs"
)

// window is the most queries that may be unanswered. It bounds what a peer can
// make us hold, descriptors included.
const window = 16

var (
	// ErrGone is why a link ends when its socket does.
	ErrGone         = fmt.Errorf("%w: it closed the connection or its process ended", ucs.ErrPeerFailed)
	errNoDescriptor = mmap.Limit("receive shared memory", unix.EMFILE)
)

// mailbox is what a link shares with the wait set, which receives, and with a goroutine
// that runs while there is something to send. So two full sockets cannot stop each
// other's receivers.
type mailbox struct {
	mu        sync.Mutex
	connected bool // the hello is sent
	admitted  bool
	sending   bool
	stopped   bool
	broken    error

	unsent  list.List // of question
	askers  []Asker   // of those that are sent and unanswered, oldest first
	asked   int       // ours that are sent, until Progress takes the answer
	answers []answer  // to ours
	queries []Query   // the peer's
}

type question struct {
	query Query
	asker Asker
}

type answer struct {
	asker Asker
	grant Grant
	err   error
}

// Asker gets the answer to a query inside Progress, unless the link ends first.
type Asker interface {
	Answered(g Grant, err error)
}

// Ask sends q to the peer, which answers once it has admitted us. Unless q has
// left by then, withdraw forgets it, so that a stopped peer makes nothing pile up.
func (l *Link) Ask(q Query, a Asker) (withdraw func(), _ error) {
	if err := l.Err(); err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	place := l.unsent.PushBack(question{q, a})
	l.startSending()
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.unsent.Remove(place)
	}, nil
}

// Admit implements [uct.Gated].
func (l *Link) Admit() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.admitted = true
	l.startSending()
}

// Fail makes Progress end the link, and returns err as a peer's failure. Any
// goroutine may call it.
func (l *Link) Fail(err error) error {
	err = peerFailed(err)
	l.mu.Lock()
	first := l.broken == nil && !l.stopped
	if first {
		l.broken = err
	}
	l.mu.Unlock()
	if first {
		l.iface.post(l)
	}
	return err
}

// readNews runs in Progress.
func (l *Link) readNews() {
	l.mu.Lock()
	answers, broken, connected := l.answers, l.broken, l.connected
	l.answers = nil
	l.asked -= len(answers)
	l.startSending()
	l.mu.Unlock()

	l.swept = 0
	l.iface.poll(l)
	l.stalled.Resume()
	for _, a := range answers {
		a.asker.Answered(a.grant, a.err)
		closeFiles(a.grant.Files)
	}
	if connected {
		for _, c := range l.flushes {
			c.Complete(nil)
		}
		l.flushes = nil
	}
	if broken != nil {
		l.end(broken)
	}
}

// watch has the wait set receive the link's packets.
func (l *Link) watch() {
	if err := l.iface.waits.Add(l.shared.socket.fd, l.receive); err != nil {
		_ = l.Fail(err)
	}
}

// receive takes one packet, and reports whether more can come.
func (l *Link) receive() bool {
	in := &l.iface.inbox
	err := in.read(l.shared.socket.fd)
	switch {
	case errors.Is(err, unix.EAGAIN), errors.Is(err, unix.ECONNRESET): // which comes ahead of the peer's last packets
		return true
	case errors.Is(err, io.EOF):
		err = ErrGone
	case err == nil:
		take := l.sort
		if in.packet[0] == kindPass {
			take = l.receivePassed
		}
		if err = take(in); err != nil {
			closeFiles(in.files)
		}
	}
	if err != nil {
		_ = l.Fail(err)
		return false
	}
	// Any packet counts as a bell, since it may have crowded one out.
	l.iface.post(l)
	return true
}

// sort puts a packet in its place in the mailbox.
func (l *Link) sort(in *inbox) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch p := in.packet; {
	case p[0] == kindAnswer && len(p) == answerSize && len(l.askers) > 0:
		grant, err := parseAnswer((*[answerSize]byte)(p), in.files)
		if err == nil && in.lostFiles {
			err = errNoDescriptor
		}
		l.answers = append(l.answers, answer{l.askers[0], grant, err})
		l.askers[0], l.askers = nil, l.askers[1:]
	case len(in.files) > 0:
		return errGarbage
	case p[0] == kindBell && len(p) == 1:
	case p[0] == kindQuery && len(p) == querySize && len(l.queries) < window:
		l.queries = append(l.queries, parseQuery((*[querySize]byte)(p)))
		l.startSending()
	case p[0] == kindRefuse && len(p) == refuseSize && p[1] != statusOK:
		return statusError(p[1])
	default:
		return errGarbage
	}
	return nil
}

func (m *mailbox) canAnswer() bool { return m.admitted && len(m.queries) > 0 }

func (m *mailbox) canSend() bool {
	return m.connected && !m.stopped && (m.canAnswer() || m.unsent.Len() > 0 && m.asked < window)
}

// startSending is called with mu held.
func (l *Link) startSending() {
	if !l.sending && l.canSend() {
		l.sending = true
		l.tasks.Go(l.send)
	}
}

func (l *Link) send() {
	for next := l.nextToSend(); next != nil; next = l.nextToSend() {
		if err := l.retry(next); err != nil {
			// The receiver reports a peer that is gone, after its last packets.
			if !errors.Is(err, unix.EPIPE) && !errors.Is(err, unix.ECONNRESET) {
				_ = l.Fail(mmap.Limit("send", err))
			}
			return
		}
	}
}

// retry repeats a call that would block, until the link ends. No event tells when a listener's
// backlog drains, and the window keeps a socket from filling, so it just pauses.
func (l *Link) retry(call func() error) error {
	err := call()
	for (errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EINTR)) && pause(l.stop) {
		err = call()
	}
	return err
}

// nextToSend returns a call that tries to send one packet, or nil.
func (l *Link) nextToSend() func() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.sending = l.canSend(); !l.sending {
		return nil
	}
	if l.canAnswer() {
		q := l.queries[0]
		l.queries = l.queries[1:]
		return func() error { return l.answer(q) }
	}
	q := l.unsent.Remove(l.unsent.Front()).(question)
	l.askers = append(l.askers, q.asker)
	l.asked++
	return func() error { return l.shared.socket.send(q.query.packet()) }
}

func (l *Link) answer(q Query) error {
	s := l.shared.socket
	err := l.endpoint.Serve(q, func(g Grant) error { return s.send(answerPacket(statusOK, g), g.Files...) })
	switch {
	case errors.Is(err, ucs.ErrAccess):
		return s.send(answerPacket(statusAccess, Grant{}))
	case errors.Is(err, unix.ETOOMANYREFS):
		return s.send(answerPacket(statusLimit, Grant{}))
	}
	return err
}
