package model_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/ucxgo/ucxgo/ucs"
)

const (
	activeIDs = 2
	// A tag has the message's id above its classBits, which are random.
	classBits = 3
	idSize    = 4   // an active message's header begins with its id
	maxHeader = 199 // what always fits
)

// message is a tagged or active message, or a notice. Each can be told from all others.
type message struct {
	*call           // that sent it
	id              int
	active          bool
	tag             uint64 // or the active message's id
	header, payload []byte
	onNotice        func()   // nil unless it is a notice
	wanted          bool     // a receive was posted with it in mind
	receive         *receive // that matched it, once that has returned
}

func (m *message) String() string {
	if m.err != nil {
		return fmt.Sprintf("message %d (%v, which gave %q)", m.id, m.call, m.err)
	}
	return fmt.Sprintf("message %d (%v)", m.id, m.call)
}

// mayGive reports whether receiving m may fail with err because its send was given up.
func (m *message) mayGive(err error) bool { return m.limited && errors.Is(err, ucs.ErrPeerFailed) }

func (p *program) newMessage(c *call, active bool, payload []byte) *message {
	m := &message{call: c, id: len(p.messages), active: active, payload: payload}
	m.tag = uint64(m.id<<classBits | p.random.IntN(1<<classBits))
	if active {
		m.tag = p.random.Uint64N(activeIDs)
		m.header = binary.LittleEndian.AppendUint32(nil, uint32(m.id))
		m.header = append(m.header, p.payload(oneOf(p, 0, 20, maxHeader-idSize))...)
	}
	p.messages = append(p.messages, m)
	return m
}

// prepareSend makes a message that has not been sent yet.
func (p *program) prepareSend(e *endpoint, active bool, size int) *message {
	c := &call{endpoint: e, needs: e.lifetimes(), exposes: true, began: never, started: never, returned: never}
	return p.newMessage(c, active, p.payload(size))
}

func (p *program) send() {
	if e := p.pickEndpoint(); e != nil {
		p.beginSend(p.prepareSend(e, p.oneIn(4), p.size()))
	}
}

func (p *program) beginSend(m *message) {
	switch {
	case m.active:
		p.setSendActive(m)
	case p.oneIn(5):
		p.setSendVector(m)
	default:
		p.setSendTag(m, p.oneIn(5))
	}
	p.beginMessage(m)
}

func (p *program) beginMessage(m *message) {
	m.details = fmt.Sprintf("%v: message %d, tag %#x, %v", m.endpoint, m.id, m.tag, m.buffers)
	p.begin(m.call)
}

func (p *program) setSendTag(m *message, sync bool) {
	e := m.endpoint
	name, block, start := "SendTag", e.SendTag, e.StartSendTag
	if sync {
		name, block, start = "SendTagSync", e.SendTagSync, e.StartSendTagSync
	}
	b := p.input(e.worker.process, m.payload)
	m.name, m.buffers = name, []*buffer{b}
	m.block = func(ctx context.Context) error { return block(ctx, m.tag, b.data) }
	m.start = func() (request, error) { return start(m.tag, b.data) }
}

func (p *program) setSendVector(m *message) {
	e, rest := m.endpoint, m.payload
	for _, n := range p.cut(len(rest)) {
		m.buffers, rest = append(m.buffers, p.input(e.worker.process, rest[:n])), rest[n:]
	}
	parts := slicesOf(m.buffers)
	m.name = "SendTagVector"
	m.block = func(ctx context.Context) error { return e.SendTagVector(ctx, m.tag, parts) }
	m.start = func() (request, error) { return e.StartSendTagVector(m.tag, parts) }
}

func (p *program) setSendActive(m *message) {
	e, id := m.endpoint, uint16(m.tag)
	header, payload := p.input(e.worker.process, m.header), p.input(e.worker.process, m.payload)
	m.name, m.buffers = "SendActive", []*buffer{header, payload}
	m.block = func(ctx context.Context) error { return e.SendActive(ctx, id, header.data, payload.data) }
	m.start = func() (request, error) { return e.StartSendActive(id, header.data, payload.data) }
}
