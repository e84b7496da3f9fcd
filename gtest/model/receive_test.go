package model_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

// receive is a call that matches a message, or a probe.
type receive struct {
	call
	worker    *worker
	from      *endpoint // nil unless the receive is that endpoint's own
	active    bool
	tag, mask uint64
	probe     bool
	message   *message // that it is known to have matched
}

func (r *receive) matches(m *message) bool {
	return m.endpoint.peer == r.worker && (r.from == nil || r.from == m.endpoint.other) &&
		m.active == r.active && (m.tag^r.tag)&r.mask == 0
}

// receiver has the receives that workers and endpoints share.
type receiver interface {
	RecvTag(ctx context.Context, tag, mask uint64, buf []byte) (ucp.TagInfo, error)
	StartRecvTag(tag, mask uint64, buf []byte) (ucp.Future[ucp.TagInfo], error)
	RecvActive(ctx context.Context, id uint16, header, buf []byte) (ucp.Message, error)
	StartRecvActive(id uint16, header, buf []byte) (ucp.Future[ucp.Message], error)
}

func (r *receive) receiver() (on receiver, prefix string) {
	if r.from != nil {
		return r.from, "Endpoint."
	}
	return r.worker, ""
}

func (p *program) newReceive(w *worker, active bool, tag, mask uint64) *receive {
	r := &receive{worker: w, active: active, tag: tag, mask: mask}
	r.call = call{needs: []*lifetime{&w.lifetime}, passive: true}
	r.allowed = func(err error) bool {
		return slices.ContainsFunc(p.messages, func(m *message) bool { return m.receive == nil && r.matches(m) && m.mayGive(err) })
	}
	if active {
		r.mask = ucp.ExactMask
	}
	p.receives = append(p.receives, r)
	return r
}

func (p *program) pickMask() uint64 {
	return oneOf(p, ucp.ExactMask, ucp.ExactMask, ucp.ExactMask, p.random.Uint64N(1<<classBits))
}

// receiveSent receives a recent message, whatever has become of its send.
func (p *program) receiveSent() {
	recent := filter(p.messages, func(m *message) bool { return m.receive == nil && !m.wanted && m.endpoint.peer.open() })
	if m := pick(p, recent[max(len(recent)-8, 0):], func(*message) bool { return true }); m != nil {
		p.receiveFor(m)
	}
}

// receiveAhead posts a receive, and then sends its message.
func (p *program) receiveAhead() {
	if e := p.pickEndpoint(); e != nil {
		m := p.prepareSend(e, p.oneIn(4), p.size())
		p.receiveFor(m)
		p.beginSend(m)
	}
}

func (p *program) receiveFor(m *message) {
	m.wanted = true
	n := len(m.payload)
	room := oneOf(p, n, n, n, n, n+1, n+p.random.IntN(5000), n+p.random.IntN(5000), max(n-1, 0))
	r := p.newReceive(m.endpoint.peer, m.active, m.tag, p.pickMask())
	if p.oneIn(3) {
		r.from = m.endpoint.other
	}
	p.beginReceive(r, room)
}

// receiveAny posts a receive for which no message may ever come.
func (p *program) receiveAny() {
	w, active := oneOf(p, p.hosts...).worker, p.oneIn(4)
	tag := p.random.Uint64N(1 << classBits)
	if active {
		tag %= activeIDs
	}
	p.beginReceive(p.newReceive(w, active, tag, p.pickMask()), p.size())
}

func (p *program) beginReceive(r *receive, room int) {
	switch {
	case r.active:
		p.setRecvActive(r, room)
	case r.from == nil && p.oneIn(4):
		p.setClaim(r)
	default:
		p.setRecvTag(r, room)
	}
	p.post(r)
}

func (p *program) post(r *receive) {
	r.details = fmt.Sprintf("%v: tag %#x, mask %#x, %v", r.worker, r.tag, r.mask, r.buffers)
	if r.from != nil {
		r.details += fmt.Sprint(", on ", r.from)
	}
	p.begin(&r.call)
}

func (p *program) setRecvTag(r *receive, room int) {
	w := r.worker
	var info ucp.TagInfo
	if r.from == nil && p.oneIn(5) {
		for _, n := range p.cut(room) {
			r.buffers = append(r.buffers, p.output(w.process, n))
		}
		parts := slicesOf(r.buffers)
		r.name = "RecvTagVector"
		withResult(&r.call, &info,
			func(ctx context.Context) (ucp.TagInfo, error) { return w.RecvTagVector(ctx, r.tag, r.mask, parts) },
			func() (ucp.Future[ucp.TagInfo], error) { return w.StartRecvTagVector(r.tag, r.mask, parts) })
	} else {
		b := p.output(w.process, room)
		on, prefix := r.receiver()
		r.name, r.buffers = prefix+"RecvTag", []*buffer{b}
		withResult(&r.call, &info,
			func(ctx context.Context) (ucp.TagInfo, error) { return on.RecvTag(ctx, r.tag, r.mask, b.data) },
			func() (ucp.Future[ucp.TagInfo], error) { return on.StartRecvTag(r.tag, r.mask, b.data) })
	}
	allowed := r.allowed
	r.allowed = func(err error) bool { return errors.Is(err, ucs.ErrTruncated) && info.Length > room || allowed(err) }
	r.check = func(err error) {
		if err != nil && !errors.Is(err, ucs.ErrTruncated) {
			return
		}
		switch m := p.matched(r, info.Tag>>classBits, info); {
		case m == nil:
		case err != nil:
			p.count("truncated")
		case info.Length > room:
			p.failf("%v succeeded with %v, which is too long", r, m)
		default:
			p.checkResult(fmt.Sprintf("%v of %v", r, m), m.payload, r.buffers...)
		}
	}
}

func (p *program) setClaim(r *receive) {
	var got ucp.Message
	r.name = "ClaimTag"
	withResult(&r.call, &got,
		func(ctx context.Context) (ucp.Message, error) { return r.worker.ClaimTag(ctx, r.tag, r.mask) },
		func() (ucp.Future[ucp.Message], error) { return r.worker.StartClaimTag(r.tag, r.mask) })
	r.check = func(err error) {
		if err != nil {
			return
		}
		if m := p.matched(r, got.Tag>>classBits, ucp.TagInfo{Tag: got.Tag, Length: got.Length}); m != nil {
			p.checkFrom(m, got.From)
			p.claims = append(p.claims, &claim{got, m})
		}
	}
}

func (p *program) setRecvActive(r *receive, room int) {
	w, id := r.worker, uint16(r.tag)
	header, payload := p.output(w.process, oneOf(p, 0, maxHeader)), p.output(w.process, room)
	var got ucp.Message
	on, prefix := r.receiver()
	r.name, r.buffers = prefix+"RecvActive", []*buffer{header, payload}
	withResult(&r.call, &got,
		func(ctx context.Context) (ucp.Message, error) {
			return on.RecvActive(ctx, id, header.data, payload.data)
		},
		func() (ucp.Future[ucp.Message], error) { return on.StartRecvActive(id, header.data, payload.data) })
	r.check = func(err error) {
		switch {
		case err != nil:
		case header.lost: // so there is no telling which message it was
			_ = got.Close()
		case len(header.data) > 0 && len(got.Header) <= maxHeader:
			got.Header = header.result[:len(got.Header)]
			fallthrough
		default:
			p.checkActive(r, got, payload)
		}
	}
}

func (p *program) checkActive(r *receive, got ucp.Message, payload *buffer) {
	if len(got.Header) < idSize {
		p.failf("%v gave the header [% x]", r, got.Header)
		return
	}
	m := p.matched(r, uint64(binary.LittleEndian.Uint32(got.Header)), ucp.TagInfo{Tag: got.Tag, Length: got.Length})
	if m == nil {
		return
	}
	p.checkBytes(fmt.Sprintf("%v of the header of %v", r, m), m.header, got.Header)
	p.checkFrom(m, got.From)
	if got.Length > len(payload.data) {
		p.claims = append(p.claims, &claim{got, m})
	} else {
		p.checkResult(fmt.Sprintf("%v of %v", r, m), m.payload, payload)
	}
	if m.onNotice != nil {
		m.onNotice()
	}
}

// matched checks that r may have got the message with this id, and returns that.
func (p *program) matched(r *receive, id uint64, info ucp.TagInfo) *message {
	if id >= uint64(len(p.messages)) || p.messages[id].began == never {
		p.failf("%v succeeded with message %d, %+v, which nobody has sent", r, id, info)
		return nil
	}
	m := p.messages[id]
	switch {
	case !r.matches(m) || info != ucp.TagInfo{Tag: m.tag, Length: len(m.payload)}:
		p.failf("%v gave %+v for %v", r, info, m)
	case m.receive != nil:
		p.failf("%v came twice: to %v and to %v", m, m.receive, r)
	case m.name == "SendTagSync" && m.succeeded() && m.returned < r.began:
		p.failf("%v returned before it was matched by %v", m, r)
	default:
		p.trace.logf("#%d has message %d", r.began, id)
		r.message = m
		if !r.probe {
			m.receive = r
		}
		return m
	}
	return nil
}

func (p *program) probe() {
	r := p.newReceive(oneOf(p, p.hosts...).worker, false, p.random.Uint64N(1<<classBits), p.random.Uint64N(1<<classBits))
	r.name, r.details, r.probe = "ProbeTag", fmt.Sprintf("%v: tag %#x, mask %#x", r.worker, r.tag, r.mask), true
	r.began = p.now()
	r.started, r.returned = r.began, r.began
	p.trace.logf("%v", r)
	info, found, err := r.worker.ProbeTag(r.tag, r.mask)
	if err != nil {
		p.failf("%v gave: %v", r, err)
	} else if found {
		p.count(r.name)
		p.matched(r, info.Tag>>classBits, info)
	}
}

// cancelUnmatched gives up a receive that cannot have matched, which must lose nothing.
func (p *program) cancelUnmatched() {
	r := pick(p, p.receives, func(r *receive) bool {
		return !r.done() && !slices.ContainsFunc(p.messages, func(m *message) bool { return m.receive == nil && r.matches(m) })
	})
	if r != nil {
		p.giveUp(&r.call)
		p.mustReturn(&r.call)
	}
}
