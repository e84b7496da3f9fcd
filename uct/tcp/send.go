package tcp

import (
	"cmp"
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/internal/cpu/fault"
	"github.com/ucxgo/ucxgo/internal/uctext/backpressure"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

const (
	// From largePayload on, the kernel reads a payload from its caller's buffer.
	largePayload = 16 << 10
	// In a burst, one of up to maxGathered is still copied, since it then shares a write with others.
	maxGathered = 40 << 10
)

// output is what the socket has not taken yet.
type output struct {
	data    []byte // nil, or the start of a buffer
	sent    int    // bytes of data
	written uint64 // bytes in all
	blocked bool   // the socket is full, and epoll will tell
	listed  bool   // in reactor.gathering
	broken  unix.Errno
	stalled backpressure.Waiter
}

// pending returns the output to append to. There is always room for the control
// frames that are sent once.
func (e *endpoint) pending() []byte {
	if e.out.data == nil {
		return e.iface.stack.buffers.Get().(*buffer)[:0]
	}
	return e.out.data
}

func (e *endpoint) releaseOutput() {
	e.iface.stack.recycle(e.out.data)
	e.out.data, e.out.sent = nil, 0
}

// accepted is how many bytes the socket has taken or will be offered.
func (o *output) accepted() uint64 { return o.written + uint64(len(o.data)-o.sent) }

func (o *output) fits(length int) bool {
	return len(o.data)+frameHeader+length <= len(buffer{})-controlRoom
}

// reserve makes room for a frame.
func (e *endpoint) reserve(length int) error {
	if e.state == ended {
		return e.err
	}
	if e.state == open && !e.out.fits(length) {
		e.write(nil)
	}
	// A broken socket is reported by Failed, after the messages that it still holds.
	if e.state != open || e.out.broken != 0 || !e.out.fits(length) {
		return uct.ErrBusy
	}
	return nil
}

func (e *endpoint) Send(id uint8, header, payload []byte, flags uct.Flags) error {
	length, large := len(header)+len(payload), len(payload) >= largePayload
	if length > maxMessage || id > uct.MaxMessageID {
		return fmt.Errorf("%w: a message with id %d and %d bytes", ucs.ErrInvalid, id, length)
	}
	o := &e.out
	if e.state != open || o.broken != 0 || !o.fits(length) {
		if err := e.reserve(length); err != nil {
			return err
		}
	}
	if large {
		if flags&uct.More == 0 || len(payload) > maxGathered {
			return e.sendLarge(id, header, payload)
		}
		if err := readable(payload); err != nil {
			return err
		}
	}
	o.data = append(append(appendHeader(e.pending(), id, length), header...), payload...)
	e.unflushed = true
	if flags&uct.More == 0 {
		e.write(nil)
	} else if !o.listed {
		o.listed = true
		e.reactor.gathering = append(e.reactor.gathering, e)
	}
	return nil
}

// sendLarge has the kernel read the payload from the caller's buffer.
func (e *endpoint) sendLarge(id uint8, header, payload []byte) error {
	o := &e.out
	if o.blocked {
		return uct.ErrBusy
	}
	if err := readable(payload); err != nil {
		return err
	}
	o.data, e.unflushed = append(appendHeader(e.pending(), id, len(header)+len(payload)), header...), true
	return e.guard(func() { e.write(payload) })
}

// readable finds a bad payload while no byte of its frame has left.
func readable(payload []byte) error { return fault.Catch(func() { fault.Touch(payload) }) }

// guard runs a write from the caller's buffer. If that has gone bad since it was found
// readable, a frame may be begun that can never be ended, and so the connection breaks.
func (e *endpoint) guard(write func()) error {
	if fault.Catch(write) != nil {
		e.breakOutput(unix.EFAULT)
	}
	if e.out.broken == unix.EFAULT {
		return fault.Err
	}
	return nil
}

// write offers the socket the output and then tail, and keeps what it refuses.
// There is a tail only if the socket is not blocked.
func (e *endpoint) write(tail []byte) {
	o := &e.out
	if o.blocked || o.data == nil {
		return
	}
	head := o.data[o.sent:]
	switch n, ok := e.wrote(send(e.fd, head, tail)); {
	case !ok:
	case n == len(head)+len(tail):
		e.releaseOutput()
	default:
		o.data = append(o.data, tail[max(n-len(head), 0):]...)
		o.sent += min(n, len(head))
		e.block()
	}
}

// wrote takes the result of a system call. It returns how much the socket took,
// and false if that is broken.
func (e *endpoint) wrote(n int, errno unix.Errno) (int, bool) {
	e.reactor.heat(e)
	e.watch()
	switch errno {
	case 0:
		e.out.written += uint64(n)
		return n, true
	case unix.EAGAIN:
		return 0, true
	default:
		e.breakOutput(errno)
		return 0, false
	}
}

func (e *endpoint) breakOutput(errno unix.Errno) {
	e.out.broken = cmp.Or(e.out.broken, errno)
	_ = unix.Shutdown(e.fd, unix.SHUT_RDWR) // so that reading ends, if it would not anyway
	e.releaseOutput()
}

func (e *endpoint) block() {
	e.out.blocked = true
	e.updateEvents()
}

// AwaitRoom implements [backpressure.Endpoint].
func (e *endpoint) AwaitRoom(r backpressure.Resumer) bool {
	return e.out.stalled.KeepIf(e.state == open && e.out.blocked, r)
}

func (e *endpoint) unblock() {
	e.out.blocked = false
	e.out.stalled.Resume()
	e.write(nil)
	e.updateEvents()
	e.payAck()
}
