package ucp

import (
	"math"

	"github.com/ucxgo/ucxgo/ucp/internal/orphans"
	"github.com/ucxgo/ucxgo/ucp/internal/proto"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
)

// mail is an endpoint's state for messages. One that carries none does without.
type mail struct {
	exchanges list[op] // sends and matched receives, until they retire
	outgoing  list[op] // sends whose turn has not come, in order

	route  proto.Route
	tables [3][2]proto.Table // see [mail.table]
	// quick is the largest payload that is eager and one packet, wherever it lies.
	quick int

	credit    quota   // what we may send
	held      quota   // what the peer sent, and has not been given back
	freed     quota   // the part of that which we no longer hold
	grantAt   quota   // no credit is due until more than this is held
	lane      laneSet // that of messages
	stored    int     // bytes in the buffers of arrivals
	paused    bool
	grantIn   int // polls, while the endpoint is in the worker's owing
	unmatched list[arrival]
	sender    *orphans.Sender // once the endpoint has ended

	lastMessage uint64
	partial     map[uint64]*arrival // by message id, with more parts to come
	offers      map[uint64]*arrival // by the sender's request, unread
	regions     regionCache
	stream      stream
}

func (e *Endpoint) mailbox() *mail {
	if e.mail == nil {
		e.openMail()
	}
	return e.mail
}

// exchanging reports whether a send, a write or a matched receive has yet to retire.
func (e *Endpoint) exchanging() bool { return e.mail != nil && !e.mail.exchanges.empty() }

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

// table is for a payload in no Memory (local is nil), in one that the peer cannot read,
// or in one that it can. With rendezvous, the eager protocols are left out.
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
	m.regions = regionCache{}
	e.orphan()
}
