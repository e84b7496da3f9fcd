package model_test

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/ucxgo/ucxgo/ucp"
)

const (
	readWrite  = ucp.RemoteRead | ucp.RemoteWrite
	memorySize = 512 << 10 // it serves many buffers, as some protocols need a region that is known
)

// A closed Alloc keeps its address space for quarantineTime. reserved is about how much
// that is, and no program begins while it is above maxReserved.
var reserved atomic.Int64

const (
	quarantineTime = time.Minute
	maxReserved    = 2 << 30
)

// origin is how a buffer relates to a Memory.
type origin string

const (
	heap        origin = "heap"
	registered  origin = "Register"
	allocated   origin = "Alloc"
	nested      origin = "Register in an Alloc"
	overlapping origin = "Register of the buffer's end"
)

type bufferKind struct {
	origin origin
	access ucp.Access
}

func (p *program) drawBufferKind() bufferKind {
	return bufferKind{
		oneOf(p, heap, heap, registered, registered, registered, allocated, allocated, allocated, nested, overlapping),
		oneOf(p, 0, ucp.RemoteRead, ucp.RemoteWrite, readWrite, readWrite),
	}
}

// memory is a ucp.Memory, from which buffers are cut one after another.
type memory struct {
	*ucp.Memory
	lifetime
	bufferKind
	parent      *memory // the Alloc of a nested one
	children    []*memory
	used        int
	buffers     []*buffer
	slots       []*slot
	closeCalled time.Time
}

func (p *program) newBuffer(in *process, n int) *buffer {
	kind := oneOf(p, p.kinds...)
	switch {
	case kind.origin == heap || !in.open() || n == 0 || kind.origin == overlapping && (n < 2 || p.burstSize > 0):
		return p.track(make([]byte, n+guardSize))
	case kind.origin == overlapping:
		space := make([]byte, n+guardSize)
		m := p.addMemory(in, kind, must(in.Register(space[n/2:], kind.access)))
		m.used = len(m.Bytes())
		return p.track(space, m)
	}
	return p.cutBuffer(p.memoryWithRoom(in, kind, n), n, oneOf(p, 1, 8, 64))
}

func (m *memory) hasRoom(n int) bool { return m.open() && m.used+64+n+guardSize <= len(m.Bytes()) }

func (m *memory) reserve(n, alignment int) (offset int) {
	offset = (m.used + alignment - 1) / alignment * alignment
	m.used = offset + n
	return offset
}

func (p *program) cutBuffer(m *memory, n, alignment int) *buffer {
	space := m.Bytes()[m.reserve(n+guardSize, alignment):][:n+guardSize]
	if m.parent != nil {
		return p.track(space, m, m.parent)
	}
	return p.track(space, m)
}

func (p *program) memoryWithRoom(in *process, kind bufferKind, n int) *memory {
	for _, m := range in.memories {
		if m.bufferKind == kind && m.hasRoom(n) {
			return m
		}
	}
	size := max(memorySize, n+128)
	switch kind.origin {
	case allocated:
		reserved.Add(int64(size))
		time.AfterFunc(quarantineTime, func() { reserved.Add(-int64(size)) })
		return p.addMemory(in, kind, must(in.Alloc(size, kind.access)))
	case nested:
		parent := p.memoryWithRoom(in, bufferKind{allocated, oneOf(p, 0, readWrite)}, size)
		m := p.addMemory(in, kind, must(in.Register(parent.Bytes()[parent.reserve(size, 64):][:size], kind.access)))
		m.parent, parent.children = parent, append(parent.children, m)
		return m
	default:
		return p.addMemory(in, kind, must(in.Register(make([]byte, size), kind.access)))
	}
}

func (p *program) addMemory(in *process, kind bufferKind, region *ucp.Memory) *memory {
	rights := []string{"no rights", "read", "write", "read and write"}[kind.access]
	name := fmt.Sprintf("%v.m%d (%s, %s)", in, len(in.memories), kind.origin, rights)
	m := &memory{Memory: region, lifetime: newLifetime(name), bufferKind: kind}
	in.memories = append(in.memories, m)
	return m
}

// blockingCalls returns those that use m and that the library may not have seen yet.
// A Close is not ordered with them.
func (m *memory) blockingCalls() (calls []*call) {
	for _, b := range m.buffers {
		if b.call != nil && b.call.started == never {
			calls = append(calls, b.call)
		}
	}
	return calls
}

func (p *program) closeMemory() {
	m := pick(p, oneOf(p, p.hosts...).worker.process.memories, func(m *memory) bool {
		return m.closed == never && len(m.blockingCalls()) == 0
	})
	if m != nil {
		p.beginMemoryClose(m)
	}
}

func (p *program) beginMemoryClose(m *memory) {
	if slices.ContainsFunc(m.buffers, func(b *buffer) bool { return b.call != nil && !b.call.done() }) {
		p.count("closed in use")
	}
	p.memoryClosing(m)
	p.begin(&call{
		name: "Memory.Close", details: m.name,
		block: func(context.Context) error { return m.Close() },
		check: func(err error) {
			if err == nil {
				p.memoryClosed(m)
			}
		},
	})
}

// memoryClosing takes the last look at m's contents, and keeps new calls off it.
func (p *program) memoryClosing(m *memory) {
	if !m.open() {
		return
	}
	for _, child := range m.children {
		p.memoryClosing(child)
	}
	for _, b := range m.buffers {
		p.checkUntouched(b)
	}
	for _, s := range m.slots {
		if !s.takenBack {
			p.checkPlausible(s, readShared(s.data))
		}
	}
	m.closing, m.closeCalled = p.now(), time.Now()
}

// memoryClosed takes back all of m. Its calls have ended, even if nobody has waited
// for them, and no peer has a right to it.
func (p *program) memoryClosed(m *memory) {
	if m.closed != never {
		return
	}
	m.closed = p.now()
	for _, child := range m.children {
		p.memoryClosed(child)
	}
	for _, b := range m.buffers {
		if b.exposed && !b.hasRemoteRights() {
			b.exposed, b.takenBack = false, false
		}
		// With a parent that is still open, a call may turn out to have failed.
		if !b.hasRemoteRights() || b.call == nil || !b.call.exposes {
			b.takeBack()
		}
	}
}
