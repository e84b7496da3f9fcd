package link

import (
	"errors"
	"fmt"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/internal/ring"
	"github.com/ucxgo/ucxgo/internal/uctext/backpressure"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

type state uint8

const (
	arriving state = iota // dialed by a peer, and not adopted yet
	open
	failed
	closed
)

// Link implements [uct.Endpoint] and [uct.Gated].
type Link struct {
	ring.Duplex // while it is not in iface.polled, Rx sleeps
	state       state
	blocked     bool // a Send was refused, and nobody has been told to retry
	// streamEnd is the position in Rx after the last poll, if that found a record.
	streamEnd uint64
	swept     uint64 // both positions added up, at the last sweep

	refused    int // the size that blocked is about
	stalled    backpressure.Waiter
	trim       trimState
	maxMessage int
	ringSize   int
	handler    uct.Handler
	iface      *Interface
	shared     *Shared
	endpoint   Endpoint

	cause    error            // why the link is ending or has ended
	drainEnd uint64           // the position in rx that it ends at, at the latest
	flushes  []uct.Completion // wait for connected

	posted bool // in iface.news, under iface.mu
	stop   chan struct{}
	tasks  sync.WaitGroup
	mailbox
}

func newLink(i *Interface, s *socket, memory []byte, us side) *Link {
	shared := &Shared{socket: s, memory: memory, side: us}
	shared.Hold()
	control, data := shared.ring(us)
	l := &Link{
		Duplex:   ring.Duplex{Tx: ring.NewWriter(control, data), Rx: ring.NewReader(shared.ring(1 - us))},
		ringSize: len(data), maxMessage: ring.MaxMessage(len(data)),
		iface: i, shared: shared, stop: make(chan struct{}),
	}
	l.connected, l.Bell = us == acceptor, l.ringBell
	return l
}

// Shared returns the link's socket and memory, which last until Close.
func (l *Link) Shared() *Shared { return l.shared }

// Rings implements [ring.Lender].
func (l *Link) Rings() *ring.Duplex { return &l.Duplex }

// Err returns nil until the link has reported its failure or is closed.
func (l *Link) Err() error {
	switch l.state {
	case failed:
		return l.cause
	case closed:
		return ucs.ErrClosed
	default:
		return nil
	}
}

// MaxMessage implements [uct.Endpoint].
func (l *Link) MaxMessage() int { return l.maxMessage }

// Send implements [uct.Endpoint].
func (l *Link) Send(id uint8, header, payload []byte, flags uct.Flags) error {
	if l.state != open {
		return l.Err()
	}
	size := len(header) + len(payload)
	if id > uct.MaxMessageID || size > l.maxMessage {
		return BadMessage(id, size, l.maxMessage)
	}
	l.iface.poll(l) // a reply is likely
	if err := l.Tx.Write(id, header, payload); err != nil {
		return l.refuse(err, size)
	}
	l.blocked = l.blocked && size < l.refused
	if flags&uct.More == 0 {
		l.flush()
	}
	return nil
}

// BadMessage is the error for a message whose id or size is too large.
func BadMessage(id uint8, size, limit int) error {
	return fmt.Errorf("%w: message %d of %d bytes; the limits are %d and %d bytes",
		ucs.ErrInvalid, id, size, uct.MaxMessageID, limit)
}

func (l *Link) refuse(err error, size int) error {
	if !errors.Is(err, ring.ErrFull) {
		return l.Fail(err)
	}
	if l.Tx.Unflushed() {
		l.flush()
	}
	l.blocked, l.refused = true, size
	if l.iface.armed.Load() && !l.Tx.Wait() {
		l.iface.post(l)
	}
	return uct.ErrBusy
}

// AwaitRoom implements [backpressure.Endpoint].
func (l *Link) AwaitRoom(r backpressure.Resumer) bool {
	stalled := l.stalled.KeepIf(l.state == open && l.blocked && l.Tx.Wait(), r)
	if stalled {
		l.blocked = false // the bell tells, so the link need not stay polled
	}
	return stalled
}

func (l *Link) flush() {
	if l.Tx.Flush() {
		l.ringBell()
	}
}

// ringBell can ignore errors: a full socket holds packets that wake the peer
// as well, and our receiver reports a broken one.
func (l *Link) ringBell() { sendByte(l.shared.socket.fd, kindBell) }

// Flush implements [uct.Endpoint]. Once the rings are on their way to the peer,
// it reads them even if we close.
func (l *Link) Flush(c uct.Completion) (done bool, err error) {
	if err := l.Err(); err != nil {
		return false, err
	}
	l.flush()
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.connected {
		l.flushes = append(l.flushes, c)
	}
	return l.connected, nil
}

// chores reports whether progress is due without a record.
func (l *Link) chores() bool { return l.Tx.Unflushed() || l.cause != nil }

func (l *Link) progress() (n int) {
	if l.Tx.Unflushed() {
		l.flush()
	}
	if l.Rx.Ready() {
		// A lone message goes up at once: looking for a second one would first
		// wait for a cache line that the writer holds.
		start, limit := l.Rx.Position(), 1
		if l.streamEnd == start {
			limit = shortBatch
		}
		wake, err := l.Rx.Read(l.handler, limit)
		if limit > 1 && err == nil && l.Rx.Position()-start < longRecords {
			var wakeToo bool
			wakeToo, err = l.Rx.Read(l.handler, batch-shortBatch)
			wake = wake || wakeToo
		}
		if l.streamEnd = l.Rx.Position(); wake {
			l.ringBell()
		}
		if err != nil {
			l.end(peerFailed(err))
			l.drainEnd = 0
		}
		n = 1
	}
	if l.cause != nil && (!l.Rx.Ready() || l.Rx.Position() >= l.drainEnd) {
		l.disconnect(failed)
		l.handler.Failed(l.cause)
		n = 1
	}
	return n
}

// end has Progress report err after what the ring holds. A peer that goes on
// writing cannot put that off.
func (l *Link) end(err error) {
	if l.cause == nil {
		l.cause, l.drainEnd = err, l.Rx.Position()+uint64(l.ringSize)
	}
}

func (l *Link) check() {
	if err := l.Rx.Check(); err != nil {
		l.end(peerFailed(err))
	}
}

// arm returns false if Progress, or another Send, is due.
func (l *Link) arm() bool {
	if l.Tx.Unflushed() {
		l.flush()
	}
	if l.blocked && !l.Tx.Wait() {
		l.blocked = false
		return false
	}
	l.check()
	return l.cause == nil && l.Rx.Sleep()
}

func peerFailed(err error) error {
	if errors.Is(err, ucs.ErrPeerFailed) {
		return err
	}
	return fmt.Errorf("%w: %w", ucs.ErrPeerFailed, err)
}

// WhileConnected calls f unless the link has ended, and keeps it from ending meanwhile. Any
// goroutine may call it.
func (l *Link) WhileConnected(f func()) {
	l.mu.Lock()
	stopped := l.stopped
	if !stopped {
		l.tasks.Add(1)
	}
	l.mu.Unlock()
	if !stopped {
		defer l.tasks.Done()
		f()
	}
}

// disconnect ends the goroutines, and shows the peer the end of the socket.
func (l *Link) disconnect(next state) {
	l.state = next
	l.iface.unpoll(l)
	l.iface.trimmer.forget(l)
	close(l.stop)
	l.mu.Lock()
	l.stopped = true
	l.mu.Unlock()
	l.tasks.Wait()
	l.iface.waits.Remove(l.shared.socket.fd)
	// Half only, so that holders of l.shared still see when the peer ends.
	_ = unix.Shutdown(l.shared.socket.fd, unix.SHUT_WR)
	for _, a := range l.answers {
		closeFiles(a.grant.Files)
	}
	l.answers, l.askers, l.flushes = nil, nil, nil
	l.endpoint.Disconnected()
}

// Close implements [uct.Endpoint].
func (l *Link) Close() error {
	if l.state == closed {
		return nil
	}
	if l.state == open {
		l.disconnect(closed)
	}
	l.state = closed
	delete(l.iface.links, l)
	return l.shared.Release()
}
