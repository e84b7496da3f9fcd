package model_test

import (
	"bytes"
	"fmt"
	"slices"
	"time"
)

const (
	scribble  = 0xEE
	guardSize = 8 // bytes after each buffer, which must stay zero
)

// buffer is bytes that serve one call, or are a slot. They are never used again, so
// that a late write stays to be found.
type buffer struct {
	data, guard []byte
	// memories are those that it overlaps, the innermost first.
	memories []*memory
	call     *call // nil for a slot
	output   bool  // the library writes to it

	takenBack bool
	// result is what an output held when it was taken back. It is lost with an Alloc.
	result []byte
	lost   bool
	// exposed is set while the peer of a failed send may read it.
	exposed bool
}

func (b *buffer) String() string {
	if len(b.memories) == 0 {
		return fmt.Sprintf("%d bytes of heap", len(b.data))
	}
	if b.memories[0].closed != never {
		return fmt.Sprintf("%d bytes in the closed %v", len(b.data), b.memories[0])
	}
	return fmt.Sprintf("%d bytes in %v", len(b.data), b.memories[0])
}

// input returns a buffer of any kind that holds data.
func (p *program) input(in *process, data []byte) *buffer {
	b := p.newBuffer(in, len(data))
	copy(b.data, data)
	return b
}

// output returns a buffer of any kind for the library to fill.
func (p *program) output(in *process, n int) *buffer {
	b := p.newBuffer(in, n)
	b.output = true
	return b
}

// track makes a buffer of space, whose end is its guard.
func (p *program) track(space []byte, memories ...*memory) *buffer {
	n := len(space) - guardSize
	b := &buffer{data: space[:n:n], guard: space[n:], memories: memories}
	for _, m := range memories {
		m.buffers = append(m.buffers, b)
	}
	p.buffers = append(p.buffers, b)
	p.allocated += n
	return b
}

func (b *buffer) hasRemoteRights() bool {
	return slices.ContainsFunc(b.memories, func(m *memory) bool { return m.access != 0 && m.origin != overlapping && m.closed == never })
}

// closingAlloc returns the Alloc that b lies in, if its contents may be gone.
func (b *buffer) closingAlloc() *memory {
	if n := len(b.memories); n > 0 && b.memories[n-1].origin == allocated && !b.memories[n-1].open() {
		return b.memories[n-1]
	}
	return nil
}

// takeBack saves the result and scribbles on the buffer, as soon as the library has
// no more right to it: its call has returned, or its memory has been closed.
func (b *buffer) takeBack() {
	if b.takenBack {
		return
	}
	b.takenBack, b.lost = true, b.closingAlloc() != nil
	switch {
	case b.lost:
	case b.exposed:
		scribbleShared(b.data)
	default:
		if b.output && b.result == nil {
			b.result = slices.Clone(b.data)
		}
		for n := copy(b.data, []byte{scribble}); n < len(b.data); n *= 2 {
			copy(b.data[n:], b.data[:n])
		}
	}
}

// scribbleShared is for bytes that a peer is allowed to read at the same time.
//
//go:norace
func scribbleShared(data []byte) {
	for i := range data {
		data[i] = scribble
	}
}

// readShared is for bytes that a peer may be writing.
//
//go:norace
func readShared(data []byte) []byte {
	clone := make([]byte, len(data))
	for i := 0; i < len(data); i++ { //nolint:intrange,modernize,staticcheck // the race detector would watch copy
		clone[i] = data[i]
	}
	return clone
}

// checkUntouched checks that a buffer is as the program has left it.
func (p *program) checkUntouched(b *buffer) {
	want := byte(scribble)
	if m := b.closingAlloc(); m != nil {
		if m.closed == never || time.Since(m.closeCalled) > quarantineTime/2 {
			return
		}
		want = 0
	} else if !b.takenBack {
		return
	}
	if changed := len(b.data) - bytes.Count(b.data, []byte{want}); changed > 0 {
		p.failf("%d of %v changed after its call had returned or its memory was closed; the call: %v", changed, b, b.call)
	}
	if bytes.Count(b.guard, []byte{0}) != guardSize {
		p.failf("bytes beyond %v were written; the call: %v", b, b.call)
	}
}

// checkResult checks that the buffers of a successful call begin with want.
func (p *program) checkResult(what string, want []byte, buffers ...*buffer) {
	for _, b := range buffers {
		n := min(len(want), len(b.data))
		if !b.lost {
			p.checkBytes(what, want[:n], b.result[:n])
		}
		want = want[n:]
	}
}

func (p *program) checkBytes(what string, want, got []byte) {
	if bytes.Equal(want, got) {
		return
	}
	at := 0
	for at < min(len(want), len(got)) && want[at] == got[at] {
		at++
	}
	origin := "wrong bytes"
	switch {
	case at == len(got):
	case got[at] == scribble:
		origin = "bytes that were written after a buffer had been returned"
	case got[at] == 0:
		origin = "bytes that were never written, or whose memory was closed first"
	}
	p.failf(origin+": from %d of %d on, [% x] for [% x], in the successful %s",
		at, len(want), got[at:min(at+8, len(got))], want[at:min(at+8, len(want))], what)
}

func slicesOf(buffers []*buffer) (parts [][]byte) {
	for _, b := range buffers {
		parts = append(parts, b.data)
	}
	return parts
}
