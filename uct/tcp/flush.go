package tcp

import (
	"slices"

	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/uct"
)

// A flush is an empty put, as in C. It ends with the peer's ack or, since the peer
// may be stopped or gone, once its kernel has the bytes.
type flushing struct {
	unflushed bool
	serial    uint32
	flushes   []flush

	ackOwed   bool
	ackSerial uint32
}

type flush struct {
	serial uint32
	after  uint64 // bytes of the stream
	done   uct.Completion
}

func (e *endpoint) Flush(c uct.Completion) (bool, error) {
	if e.state != ended && !e.unflushed && len(e.flushes) == 0 {
		return true, nil
	}
	if err := e.reserve(putLength); err != nil {
		return false, err
	}
	o := &e.out
	end := o.accepted()
	// C drops what it has not read when a send of its own fails, so it must say so itself.
	if e.unflushed = false; e.native && e.carried == nil && len(e.flushes) == 0 && e.acknowledged() >= end {
		return true, nil
	}
	e.serial++
	e.flushes = append(e.flushes, flush{e.serial, end, c})
	o.data = appendFlush(e.pending(), e.serial)
	e.write(nil)
	return false, nil
}

// acknowledged is how many of our bytes the peer's kernel has.
func (e *endpoint) acknowledged() uint64 {
	if e.carried != nil && e.carried.overUnix {
		return e.out.written
	}
	queued, err := unix.IoctlGetUint32(e.fd, unix.SIOCOUTQ)
	if err != nil {
		return 0
	}
	return e.out.written - min(uint64(queued), e.out.written)
}

func (e *endpoint) completeAcknowledged() {
	if len(e.flushes) > 0 && e.carried == nil {
		have := e.acknowledged()
		e.completeFlushes(func(f flush) bool { return f.after <= have })
	}
}

func (e *endpoint) completeFlushes(done func(flush) bool) {
	n := 0
	for ; n < len(e.flushes) && done(e.flushes[n]); n++ {
		e.flushes[n].done.Complete(nil)
	}
	e.flushes = slices.Delete(e.flushes, 0, n)
}

// payAck answers the peer's flushes with one frame. It waits while the socket is
// full, so that a peer who does not read cannot grow our output.
func (e *endpoint) payAck() {
	if e.ackOwed && e.reserve(4) == nil && !e.out.blocked {
		e.ackOwed = false
		e.out.data = appendWord(e.pending(), idPutAck, e.ackSerial)
		e.write(nil)
	}
}
