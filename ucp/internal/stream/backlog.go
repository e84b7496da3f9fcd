package stream

import (
	"bytes"
	"sync"
)

// backlog holds what has come and has not been read. Once that is nothing, it passes a large
// buffer on to the next stream that needs one, or else to the garbage collector.
type backlog struct {
	buffer *bytes.Buffer // may be nil
}

const maxKeptBuffer = 16 << 10

var spareBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func (b *backlog) unread() []byte {
	if b.buffer == nil {
		return nil
	}
	return b.buffer.Bytes()
}

func (b *backlog) len() int { return len(b.unread()) }

func (b *backlog) capacity() int {
	if b.buffer == nil {
		return 0
	}
	return b.buffer.Cap()
}

func (b *backlog) add(data []byte) {
	if len(data) == 0 {
		return
	}
	if b.buffer == nil {
		b.buffer = spareBuffers.Get().(*bytes.Buffer)
	}
	b.buffer.Write(data)
}

func (b *backlog) consume(n int) {
	if n == 0 {
		return
	}
	b.buffer.Next(n)
	if b.buffer.Len() == 0 && b.buffer.Cap() > maxKeptBuffer {
		b.buffer.Reset()
		spareBuffers.Put(b.buffer)
		b.buffer = nil
	}
}
