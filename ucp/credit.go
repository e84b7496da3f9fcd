package ucp

import (
	"fmt"
	"slices"

	"github.com/ucxgo/ucxgo/ucp/internal/wire"
)

// quota is an amount of unmatched messages.
type quota struct{ messages, bytes int }

// messageWeight is about what holding a message costs beside its bytes.
const messageWeight = 256

func quotaOf(window int) quota { return quota{window / messageWeight, window} }

func (q *quota) add(messages, bytes int) { q.messages, q.bytes = q.messages+messages, q.bytes+bytes }

// quarters returns n/4 of q.
func (q *quota) quarters(n int) quota { return quota{q.messages * n / 4, q.bytes * n / 4} }

func (q *quota) covers(bytes int) bool { return q.messages > 0 && q.bytes >= bytes }

func (q *quota) exceeds(limit quota) bool {
	return q.messages > limit.messages || q.bytes > limit.bytes
}

// charge notes a message that has come, and reports whether the peer had the right.
func (e *Endpoint) charge(bytes int) bool {
	m := e.mailbox()
	if m.held.add(1, bytes); e.foreign {
		return true
	}
	allowed := !m.held.exceeds(e.window())
	e.grant()
	return allowed
}

// refund notes that we no longer hold a message.
func (e *Endpoint) refund(bytes int) {
	switch m := e.mail; {
	case m.sender != nil:
	case e.foreign:
		m.held.add(-1, -bytes)
		e.throttle()
	default:
		m.freed.add(1, bytes)
		e.grant()
	}
}

// grant gives back what was freed, by the quarter window. Old messages may keep a
// quarter from ever adding up, so a peer that is running dry gets less, but only
// once freeing has paused: a grant for each message would slow down the very
// receiver that has fallen behind.
func (e *Endpoint) grant() {
	m, w := e.mail, e.worker
	switch window := w.context.window; {
	case m.freed.exceeds(window.quarters(1)):
		e.sendCredit()
	case m.freed.messages > 0 && m.held.exceeds(window.quarters(3)):
		if m.grantIn == 0 {
			w.owing = append(w.owing, e)
		}
		m.grantIn = grantPolls
	}
}

// grantPolls is how long that pause is.
const grantPolls = 256

// grantOwed runs on each poll while a peer is running dry.
func (w *Worker) grantOwed() {
	w.posted++
	w.owing = slices.DeleteFunc(w.owing, func(e *Endpoint) bool {
		if e.mail.grantIn--; e.mail.grantIn == 0 {
			e.sendCredit()
		}
		return e.mail.grantIn == 0
	})
}

func (e *Endpoint) sendCredit() {
	if m := e.mail; m.freed.messages > 0 && e.err == nil {
		e.messages.control(wire.Control{Kind: wire.Credit, Messages: uint64(m.freed.messages), Bytes: uint64(m.freed.bytes)})
		m.held.add(-m.freed.messages, -m.freed.bytes)
		m.freed = quota{}
	}
}

// throttle stops reading a C peer that is over the limit, since it takes no credits.
func (e *Endpoint) throttle() {
	m := e.mailbox()
	over := m.held.exceeds(e.window()) || m.stream.buffer.Len() > streamWindow || e.overdrawn()
	if !e.foreign || over == m.paused {
		return
	}
	m.paused = over
	e.worker.later(func() {
		if e.err == nil && !e.pause(m.paused) && m.paused {
			e.violation(fmt.Sprintf("more than %s allows, and cannot be held back", unexpectedKey.Name()))
		}
	})
}

// maxOverrun is how far a C peer can get past the limit with what a transport
// still delivers after a pause, or by ignoring RC's credits.
const maxOverrun = 256 << 20

func (e *Endpoint) overrun() bool {
	m := e.mailbox()
	held := quota{m.held.messages, m.stored + m.stream.buffer.Len()}
	return held.exceeds(quotaOf(e.worker.context.window.bytes + maxOverrun))
}

func (e *Endpoint) receiveCredit(c *wire.Control) bool {
	m := e.mailbox()
	if c.Messages > maxWindow || c.Bytes > maxWindow {
		return false
	}
	if c.Kind == wire.StreamCredit {
		m.stream.credit += int(c.Bytes)
	} else {
		m.credit.add(int(c.Messages), int(c.Bytes))
	}
	e.schedule()
	return true
}
