package tcp

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/netip"

	"go.uber.org/zap"
	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/internal/cpu/fault"
	"github.com/ucxgo/ucxgo/internal/uctext/bulk"
	"github.com/ucxgo/ucxgo/internal/uctext/recovery"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

type state uint8

const (
	open         state = iota
	dialing            // our request is not answered yet
	awaitMagic         // a stranger has connected
	awaitRequest       // and has begun as it should
	crossed            // its dial lost against ours, and it will hang up
	unpaired           // from NewEndpoint, with no socket yet
	ended
)

// buffer holds two frames, and the control frames that may be added at any time.
// An endpoint has one only while it has bytes to keep.
type buffer [2*(frameHeader+maxMessage) + controlRoom]byte

const controlRoom = 256

// recycle takes back b if it is the start of a buffer.
func (s *stack) recycle(b []byte) {
	if cap(b) == len(buffer{}) {
		s.buffers.Put((*buffer)(b[:cap(b)]))
	}
}

type endpoint struct {
	iface   *iface
	reactor *reactor
	handler uct.Handler // nil for a stranger
	placer  bulk.Placer
	fd      int
	state   state
	paused  bool
	behind  bool   // in reactor.behind
	events  uint32 // that epoll watches for
	// stranded is why epoll would not take the socket back. The next tick ends it.
	stranded error
	err      error // why it ended

	in  input
	out output
	flushing
	handshake
	liveness
	peer    netip.AddrPort
	carried *carried // nil if the connection is our own
}

var (
	_ uct.Metered     = (*endpoint)(nil)
	_ bulk.Splitter   = (*endpoint)(nil)
	_ uct.Pauser      = (*endpoint)(nil)
	_ uct.Identified  = (*endpoint)(nil)
	_ recovery.Halter = (*endpoint)(nil)
)

func (i *iface) newEndpoint(h uct.Handler, s state) *endpoint {
	e := &endpoint{iface: i, reactor: i.reactor, fd: -1, state: s}
	e.setHandler(h)
	i.endpoints[e] = struct{}{}
	return e
}

func (e *endpoint) setHandler(h uct.Handler) {
	e.handler = h
	e.placer, _ = h.(bulk.Placer)
}

func (e *endpoint) String() string {
	if e.carried != nil {
		return e.carried.name
	}
	return fmt.Sprintf("%s to %s", e.iface.at.Addr(), e.peer)
}

// peerName is for errors.
func (e *endpoint) peerName() string {
	if e.carried != nil {
		return "the peer (" + e.carried.name + ")"
	}
	return e.peer.String()
}

func (e *endpoint) MaxMessage() int { return maxMessage }

func (e *endpoint) Native() bool { return e.native }

func (e *endpoint) Meter() uct.Meter {
	return uct.Meter{Accepted: e.out.accepted(), Delivered: e.acknowledged(), Received: e.in.received}
}

func (e *endpoint) Pause(paused bool) {
	e.paused = paused
	e.updateEvents()
}

// attach takes a socket, also when it fails.
func (e *endpoint) attach(fd int) error {
	e.events = unix.EPOLLIN | unix.EPOLLRDHUP
	if err := e.reactor.want(unix.EPOLL_CTL_ADD, fd, e.events); err != nil {
		closeFD(fd)
		return err
	}
	e.own(fd)
	return nil
}

func (e *endpoint) own(fd int) {
	e.fd, e.reactor.sockets[int32(fd)], e.silence = fd, e, 0
	e.updateEvents()
	e.watch()
}

func (e *endpoint) updateEvents() {
	events := uint32(unix.EPOLLRDHUP)
	if !e.paused || e.state != open {
		events |= unix.EPOLLIN
	}
	if e.out.blocked {
		events |= unix.EPOLLOUT
	}
	if events != e.events && e.fd >= 0 {
		if e.reactor.hot == e {
			e.reactor.endSolo()
		}
		e.events = events
		e.reactor.change(e.fd, events)
	}
}

// detach gives up the socket, if there is one, and what was on its way.
func (e *endpoint) detach() {
	if e.fd >= 0 {
		e.reactor.release(e.fd)
	}
	if r := e.reactor; r.hot == e {
		r.hot, r.streak, r.solo = nil, 0, false
	}
	e.releaseInput()
	e.releaseOutput()
	e.fd, e.in, e.out = -1, input{}, output{listed: e.out.listed}
}

// Halt implements [recovery.Halter]. What the kernel has acknowledged may have ended a flush at the peer.
func (e *endpoint) Halt() {
	if e.state == open {
		_ = unix.Shutdown(e.fd, unix.SHUT_RDWR) // it fails on a socket that has been reset, which takes no more either
	}
	for more := true; more && e.state == open; {
		more = e.read() > 0
	}
}

func (e *endpoint) Close() error {
	e.close()
	return nil
}

func (e *endpoint) close() {
	if e.state == open {
		e.write(nil)
		// Closing over unread bytes would send a reset, and drop what is still unsent.
		b := e.iface.stack.buffers.Get().(*buffer)
		for range 256 {
			if n, errno := receive(e.fd, nil, b[:]); errno != 0 || n < len(b) {
				break
			}
		}
		e.iface.stack.buffers.Put(b)
	}
	e.end(ucs.ErrClosed)
}

func (e *endpoint) end(err error) {
	if e.state == ended {
		return
	}
	i := e.iface
	e.detach()
	i.forgetStranger(e)
	delete(i.endpoints, e)
	delete(i.keyed, e.key)
	if i.numbered[e.pairing] == e {
		delete(i.numbered, e.pairing)
	}
	e.state, e.err, e.flushes = ended, err, nil
	e.setHandler(nil)
}

// fail is called only inside Progress or Halt.
func (e *endpoint) fail(err error) {
	h := e.handler
	if e.end(err); h != nil {
		h.Failed(err)
	} else {
		e.iface.stack.Log.Debug("tcp dropped a connection", zap.Stringer("from", e.peer), zap.Error(err))
	}
}

func (e *endpoint) violation(format string, args ...any) {
	e.fail(fmt.Errorf("%w: %s sent %s", ucs.ErrPeerFailed, e.peerName(), fmt.Sprintf(format, args...)))
}

// lost follows the last byte that a socket had for us. errno is 0 at its end.
func (e *endpoint) lost(errno unix.Errno) {
	cause := io.EOF
	if errno = cmp.Or(e.out.broken, errno); errno != 0 {
		cause = errno
	}
	connected := e.out.written > 0 || e.in.received > 0
	if connected {
		e.completeAcknowledged()
	}
	switch {
	case errors.Is(cause, unix.ETIMEDOUT):
		e.fail(fmt.Errorf("%w: no answer from %s", ucs.ErrTimeout, e.peerName()))
	case errors.Is(cause, unix.EFAULT):
		e.fail(fmt.Errorf("%w: a message to %s was cut short: %w", ucs.ErrPeerFailed, e.peerName(), fault.Err))
	case e.carried != nil:
		e.fail(fmt.Errorf("%w: the peer or a proxy has ended %s: %w", ucs.ErrPeerFailed, e, cause))
	case !connected:
		e.fail(setupError("connecting to "+e.peer.String(), cause))
	case e.state == dialing:
		e.fail(fmt.Errorf("%w: %s hung up without accepting us: %w", ucs.ErrUnreachable, e.peer, cause))
	default:
		e.fail(fmt.Errorf("%w: the connection to %s ended: %w", ucs.ErrPeerFailed, e.peer, cause))
	}
}
