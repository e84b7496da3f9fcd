package model_test

import (
	"context"
	"slices"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

// claim is a message that has matched, and whose payload is still to be read.
type claim struct {
	ucp.Message
	sent *message
}

// claimOf returns nil if m has not matched, or its read has begun.
func (p *program) claimOf(m *message) *claim {
	if i := slices.IndexFunc(p.claims, func(c *claim) bool { return c.sent == m }); i >= 0 {
		return p.claims[i]
	}
	return nil
}

func (p *program) readClaimed() {
	if m := pick(p, p.claims, func(*claim) bool { return true }); m != nil {
		p.read(m)
	}
}

func (p *program) read(m *claim) {
	p.claims = slices.DeleteFunc(p.claims, func(other *claim) bool { return other == m })
	if p.oneIn(8) {
		p.begin(&call{name: "Message.Close", details: m.sent.String(), block: func(context.Context) error { return m.Close() }})
		return
	}
	room := m.Length + oneOf(p, 0, 0, 1, 100)
	c := &call{name: "Message.Read", allowed: m.sent.mayGive}
	if m.Length > 0 && p.oneIn(20) {
		room, c.refusal = m.Length-1, ucs.ErrTruncated
	}
	b := p.output(m.sent.endpoint.peer.process, room)
	c.details, c.buffers = b.String()+" of "+m.sent.String(), []*buffer{b}
	c.block = func(ctx context.Context) error { return m.Read(ctx, b.data) }
	c.start = func() (request, error) { return m.StartRead(b.data) }
	c.check = func(err error) {
		switch {
		case err == nil:
			p.checkResult(c.String(), m.sent.payload, b)
		case isAny(err, ucs.ErrTruncated): // it can still be read
			p.claims = append(p.claims, m)
		default: // a read that never began has left it
			_ = m.Close()
		}
	}
	p.begin(c)
}
