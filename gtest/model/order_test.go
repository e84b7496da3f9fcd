package model_test

import (
	"errors"
	"slices"

	"github.com/ucxgo/ucxgo/ucs"
)

// sentBefore reports whether m must be matched before other. A notice leaves only when
// its batch has landed.
func (m *message) sentBefore(other *message) bool {
	if m.onNotice != nil {
		return m.endpoint == other.endpoint && m.succeeded() && m.returned < other.began
	}
	return m.endpoint == other.endpoint && m.before(other.call)
}

// checkOrder checks, once all calls have returned, that no receive or probe passed a
// message over: one that it matches, that was there for it, and that a later receive got.
func (p *program) checkOrder() {
	for _, m := range p.messages {
		if m.receive == nil {
			continue
		}
		// arrived is a moment by which m had reached its worker.
		arrived := m.receive.returned
		for _, later := range p.messages[m.id+1:] {
			if later.receive != nil && m.sentBefore(later) {
				arrived = min(arrived, later.receive.returned)
			}
		}
		for _, r := range p.receives {
			if r.matches(m) && r.before(&m.receive.call) && r.passedOver(m, arrived) {
				p.failf("%v passed %v over, which went to the later %v", r, m, m.receive)
			}
			if r.matches(m) && r.before(&m.receive.call) && p.foundNothingLeft(r) {
				p.failf("%v gave its endpoint's end ahead of %v, which went to the later %v", r, m, m.receive)
			}
		}
	}
}

// foundNothingLeft reports whether r has told of an orderly end, and can have used no message up.
func (p *program) foundNothingLeft(r *receive) bool {
	return r.from != nil && errors.Is(r.err, ucs.ErrPeerClosed) &&
		!slices.ContainsFunc(p.messages, func(m *message) bool { return m.receive == nil && r.matches(m) })
}

func (r *receive) passedOver(m *message, arrived moment) bool {
	if r.message == nil {
		return r.probe && arrived < r.began
	}
	return m.sentBefore(r.message) || arrived < r.message.began
}

// due reports whether m has yet to arrive, and must.
func (p *program) due(m *message) bool {
	e := m.endpoint
	if m.receive != nil || !m.succeeded() || e.other != nil && !e.other.open() || e.cutShort() || p.deadly && !e.usable() {
		return false
	}
	// A receive that fails may use a message up, and does not say which.
	return !slices.ContainsFunc(p.receives, func(r *receive) bool {
		return r.done() && !r.probe && r.message == nil && m.began < r.returned && r.matches(m)
	})
}
