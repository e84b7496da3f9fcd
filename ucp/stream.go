package ucp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/ucxgo/ucxgo/internal/cpu/fault"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// streamWindow is how much of a stream a receiver holds unread.
const streamWindow = 1 << 20

// stream is an endpoint's one stream of bytes in each direction.
type stream struct {
	writes    list[op]
	credit    int
	shutWrite bool

	readers list[op]
	buffer  bytes.Buffer
	freed   int // read, and not yet given back as credit
	ended   bool
}

// writeStream returns how much of data it has sent, also with an error.
func (e *Endpoint) writeStream(ctx context.Context, data []byte) (int, error) {
	return e.streamOp(ctx, kindWrite, "write", data, func(o *op, s *stream) error {
		if err := e.usable(); err != nil {
			return err
		}
		if s.shutWrite {
			return fmt.Errorf("the stream was %w for writing", ucs.ErrClosed)
		}
		e.mail.exchanges.push(&o.order, o)
		e.watch()
		e.enqueue(o)
		return nil
	})
}

// endStream makes the peer read [io.EOF] after all that was written. Writes that
// still wait fail.
func (e *Endpoint) endStream() error {
	e.worker.mu.Lock()
	defer e.worker.unlock()
	if e.foreign {
		return fmt.Errorf("%w: C UCX has no half-close", ucs.ErrUnsupported)
	}
	if err := e.usable(); err != nil {
		return err
	}
	s := &e.mailbox().stream
	if s.shutWrite {
		return nil
	}
	s.shutWrite = true
	for _, o := range s.writes.items() {
		o.abandon(ucs.ErrClosed)
	}
	e.messages.control(wire.Control{Kind: wire.StreamEnd})
	e.unseen |= 1 << e.messages.index
	e.pumpNow()
	return nil
}

// readStream waits for at least one byte. After the peer has closed, and all that
// it wrote has been read, the error wraps [io.EOF].
func (e *Endpoint) readStream(ctx context.Context, buf []byte) (int, error) {
	return e.streamOp(ctx, kindRead, "read", buf, func(o *op, s *stream) error {
		if e.closing {
			return ucs.ErrClosed
		}
		s.readers.push(&o.turn, o)
		e.feed(o)
		return nil
	})
}

func (e *Endpoint) streamOp(ctx context.Context, kind opKind, name string, buf []byte, start func(*op, *stream) error) (int, error) {
	if err := ctx.Err(); err != nil {
		return 0, e.describe(name, err)
	}
	w := e.worker
	w.mu.Lock()
	defer w.unlock()
	o := w.newOp(e, kind, name)
	o.data, o.uncounted = whole(buf), true
	o.leaseData()
	if err := start(o, &e.mailbox().stream); err != nil {
		o.abandon(err)
	}
	e.pumpNow()
	res, err := w.consume(ctx, o)
	return res.message.Length, err
}

func (o *op) postWrite(budget *int) error {
	e, s, sent := o.endpoint, &o.endpoint.mail.stream, &o.result.message.Length
	room := e.messages.conn.MaxMessage() - wire.StreamHeader
	for *sent < o.data.length {
		part := o.data.run(*sent, min(room, s.credit))
		if len(part) == 0 || *budget <= 0 ||
			!e.messages.send(wire.IDStream, wire.AppendStream(o.worker.header[:0], e.peerID), part, 0) {
			return uct.ErrBusy
		}
		if e.stats.Stream.Bytes += uint64(len(part)); *sent == 0 {
			e.stats.Stream.Ops++
		}
		*sent += len(part)
		*budget -= max(len(part), minCharge)
		if !e.foreign {
			s.credit -= len(part)
		}
	}
	return nil
}

func (e *Endpoint) receiveStream(message []byte) bool {
	id, data, ok := wire.ParseStream(message)
	s := &e.mailbox().stream
	if !ok || id != e.id || s.ended || !e.foreign && s.buffer.Len()+s.freed+len(data) > streamWindow {
		return false
	}
	e.stats.Received.add(len(data))
	// A reader waits only while the buffer is empty.
	for o := s.readers.front(); o != nil && len(data) > 0; o = s.readers.front() {
		data = data[e.read(o, data):]
	}
	s.buffer.Write(data)
	e.throttle()
	return true
}

func (e *Endpoint) receiveStreamEnd() {
	s := &e.mailbox().stream
	s.ended = true
	for _, o := range s.readers.items() {
		e.feed(o)
	}
}

// feed ends a read, unless it has to wait.
func (e *Endpoint) feed(o *op) {
	switch s := &e.mail.stream; {
	case s.buffer.Len() > 0 || o.data.length == 0:
		s.buffer.Next(e.read(o, s.buffer.Bytes()))
		e.throttle()
	case s.ended || errors.Is(e.err, errGoodbye):
		e.endRead(o, 0, io.EOF)
	case e.err != nil && !e.lingering():
		e.endRead(o, 0, e.err)
	}
}

// read ends o with the start of data, and returns how much that was.
func (e *Endpoint) read(o *op, data []byte) int {
	n := min(len(data), o.data.length)
	err := fault.Copy(o.data.single[:n], data[:n])
	if err != nil {
		n = 0
	}
	e.endRead(o, n, err)
	return n
}

func (e *Endpoint) endRead(o *op, n int, err error) {
	s := &e.mail.stream
	if s.freed += n; s.freed > streamWindow/4 {
		if !e.foreign && e.err == nil {
			e.messages.control(wire.Control{Kind: wire.StreamCredit, Bytes: uint64(s.freed)})
		}
		s.freed = 0
	}
	o.turn.leave()
	o.result.message.Length, o.err = n, err
	o.finish()
}
