package ucp

import (
	"fmt"
	"math"
	"slices"

	"github.com/ucxgo/ucxgo/ucp/internal/proto"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
)

// mail is an endpoint's state for messages. One that carries none does without.
type mail struct {
	exchanges list[op] // sends and matched receives, until they retire
	outgoing  list[op] // sends whose turn has not come, in order

	route  proto.Route
	tables [3][2]proto.Table // by what the payload lies in, and whether eager is out
	// quick is the largest payload that is eager and one packet, wherever it lies.
	quick int

	credit  quota   // what we may send
	held    quota   // what the peer sent, and has not been given back
	freed   quota   // the part of that which we no longer hold
	grantAt quota   // no credit is due until more than this is held
	lane    laneSet // that of messages
	stored  int     // bytes in the buffers of arrivals
	paused  bool
	grantIn int // polls, while the endpoint is in the worker's owing
	// orphaned is set once the endpoint has ended, and the worker counts what is held.
	orphaned bool

	lastMessage uint64
	partial     map[uint64]*arrival // by message id, with more parts to come
	offers      map[uint64]*arrival // by the sender's request, unread
	regions     regionCache
	stream      stream
}

// quota is an amount of unmatched messages.
type quota struct{ messages, bytes int }

// messageWeight is about what holding a message costs beside its bytes.
const messageWeight = 256

func quotaOf(window int) quota { return quota{window / messageWeight, window} }

func (q *quota) add(messages, bytes int) { q.messages, q.bytes = q.messages+messages, q.bytes+bytes }

func (q *quota) quarters(n int) quota { return quota{q.messages * n / 4, q.bytes * n / 4} }

func (q *quota) covers(bytes int) bool { return q.messages > 0 && q.bytes >= bytes }

func (q *quota) exceeds(limit quota) bool {
	return q.messages > limit.messages || q.bytes > limit.bytes
}

func (e *Endpoint) mailbox() *mail {
	if e.mail == nil {
		e.openMail()
	}
	return e.mail
}

func (e *Endpoint) openMail() {
	// C tells the parts of messages apart by their ids alone, across all peers.
	m := &mail{credit: quotaOf(e.peerWindow), lastMessage: randomID()}
	if e.foreign { // C grants nothing, and takes all
		m.credit = quota{math.MaxInt, math.MaxInt}
	}
	m.stream.credit, m.grantAt = streamWindow, e.worker.context.window.quarters(1)
	e.mail = m
	e.selectSends()
}

// selectSends chooses the protocols of messages for the lanes as they are.
func (e *Endpoint) selectSends() {
	m := e.mail
	m.lane = 1 << e.messages.index
	if m.route, m.quick = e.baseRoute(), -1; e.err == nil && e.wiring == nil {
		m.quick = e.messages.conn.MaxMessage() - wire.ActiveOverhead
	}
	for kind := range m.tables {
		for i := range m.tables[kind] {
			m.tables[kind][i] = m.route.SelectSend(proto.Send{Registered: kind > 0, Exported: kind > 1, Rendezvous: i > 0})
		}
		m.quick = min(m.quick, m.tables[kind][0].Opens(proto.Eager))
	}
}

// table is for a payload in local, which may be nil.
func (m *mail) table(local *Memory, rendezvous bool) proto.Table {
	kind := 0
	if local != nil {
		kind = 1 + int(local.region.Access&RemoteRead)
	}
	if rendezvous {
		return m.tables[kind][1]
	}
	return m.tables[kind][0]
}

// charge notes a message that has come, and reports whether the peer had the right.
func (e *Endpoint) charge(bytes int) bool {
	m := e.mailbox()
	if m.held.add(1, bytes); e.foreign {
		return true
	}
	allowed := !m.held.exceeds(e.worker.context.window)
	e.grant()
	return allowed
}

// refund notes that we no longer hold a message.
func (e *Endpoint) refund(bytes int) {
	switch m := e.mail; {
	case m.orphaned:
		e.worker.orphans.add(-1, -bytes)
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

// overfull says why a worker takes no new endpoints, or is empty. Without it, a
// peer could get a new window by reconnecting.
func (w *Worker) overfull() string {
	if !w.orphans.exceeds(w.context.window.quarters(16)) {
		return ""
	}
	return "too many messages of closed endpoints have not been received; see " + unexpectedKey.Name()
}

// throttle stops reading a C peer that is over the limit, since it takes no credits.
func (e *Endpoint) throttle() {
	m := e.mailbox()
	over := m.held.exceeds(e.worker.context.window) || m.stream.buffer.Len() > streamWindow || e.overdrawn()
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

// endMail follows the end of the endpoint. Messages that are all here stay.
func (e *Endpoint) endMail() {
	m := e.mail
	for _, unfinished := range []map[uint64]*arrival{m.partial, m.offers} {
		for _, a := range unfinished {
			a.lose(e.err)
		}
	}
	for _, o := range m.stream.readers.items() {
		e.feed(o)
	}
	m.regions, m.orphaned = regionCache{}, true
	e.worker.orphans.add(m.held.messages-m.freed.messages, m.held.bytes-m.freed.bytes)
}
