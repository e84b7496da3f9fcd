package model_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/ucxgo/ucxgo/ucs"
)

// stream is one direction of an endpoint's stream. It has one write and one read at a time.
type stream struct {
	data             []byte // all that it may ever carry
	written, read    int
	writing, reading bool
	ended            bool // by CloseWrite
}

// withDeadline turns the end of ctx into a deadline of a net.Conn.
func withDeadline(ctx context.Context, set func(time.Time) error, use func() error) error {
	_ = set(time.Time{}) // if the stream is closed, use says so
	fired := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		_ = set(time.Now())
		close(fired)
	})
	err := use()
	if !stop() {
		<-fired
	}
	return err
}

func (p *program) writeStream() {
	e, size := p.pickEndpoint(), p.size()
	if e == nil || e.other == nil || e.stream.writing || e.stream.written+size > len(e.stream.data) {
		return
	}
	s, conn := &e.stream, e.Stream()
	c := &call{name: "Stream.Write", details: e.name, endpoint: e}
	if s.ended {
		c.refusal = ucs.ErrClosed
	}
	var n int
	if !s.ended && p.oneIn(12) {
		c.name, s.ended, size = "Stream.CloseWrite", true, 0
		c.block = func(context.Context) error { return conn.(interface{ CloseWrite() error }).CloseWrite() }
	} else {
		b := p.input(e.worker.process, s.data[s.written:][:size])
		c.details, c.buffers, c.needs = fmt.Sprintf("%v: %v", e, b), []*buffer{b}, e.lifetimes()
		c.block = func(ctx context.Context) error {
			return withDeadline(ctx, conn.SetWriteDeadline, func() (err error) {
				n, err = conn.Write(b.data)
				return err
			})
		}
	}
	c.check = func(err error) {
		s.written, s.writing = s.written+n, false
		if err == nil && n != size || s.read > s.written {
			p.failf("%v wrote %d bytes, which makes %d; %d were read", c, n, s.written, s.read)
		}
	}
	s.writing = true
	p.begin(c)
}

func (p *program) readStream() {
	if e := p.pickEndpoint(); e != nil && e.other != nil {
		p.beginRead(e, 1+p.size())
	}
}

func (p *program) beginRead(e *endpoint, size int) {
	writer := e.other
	s, conn := &writer.stream, e.Stream()
	if s.reading {
		return
	}
	b := p.output(e.worker.process, size)
	c := &call{name: "Stream.Read", details: fmt.Sprintf("%v: %v", e, b), endpoint: e, buffers: []*buffer{b}, passive: true}
	var n int
	c.block = func(ctx context.Context) error {
		return withDeadline(ctx, conn.SetReadDeadline, func() (err error) {
			n, err = conn.Read(b.data)
			return err
		})
	}
	c.allowed = func(err error) bool {
		ended := s.ended || !writer.open() || !writer.worker.open() || p.closedByListener(writer)
		return errors.Is(err, io.EOF) && ended && s.read >= s.written || errors.Is(err, ucs.ErrClosed) && !e.open()
	}
	c.check = func(err error) {
		p.checkResult(c.String(), s.data[s.read:][:n], b)
		s.read, s.reading = s.read+n, false
		if err == nil && n == 0 || s.read > s.written && !s.writing {
			p.failf("%v read %d bytes, which makes %d; %d were written", c, n, s.read, s.written)
		}
	}
	s.reading = true
	p.begin(c)
}

// unread reports whether e has written, or is writing, bytes that its peer must get.
func (e *endpoint) unread() bool {
	s := &e.stream
	return e.other != nil && e.other.usable() && (s.writing || s.read < s.written)
}
