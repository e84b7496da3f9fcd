package ucp

import (
	"cmp"
	"fmt"

	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
)

// A sender gives an offer up in two steps. Withdraw drops it unless it has matched,
// so that a transfer under way can end. Recall stops that too, and comes before the
// buffer goes back to its owner, so that no receive succeeds with later bytes.

var errWithdrawn = fmt.Errorf("%w: the sender gave the message up", ucs.ErrPeerFailed)

func (o *op) withdraw(step wire.Kind, cause error) {
	if e := o.endpoint; o.withdrawal != step && !e.foreign && e.err == nil {
		e.messages.control(wire.Control{Kind: step, Request: o.id})
	}
	if o.withdrawal, o.withdrawn = step, cause; step == wire.Recall {
		o.err = cmp.Or(o.err, cause) // the receive may fail now, even if all of it moves
	}
}

func (e *Endpoint) receiveWithdraw(m *wire.Control) {
	if a := e.mailbox().offers[m.Request]; a != nil {
		e.sendReceipt(wire.IDTaken, wire.Receipt{Request: m.Request, Status: wire.StatusCanceled})
		a.lose(errWithdrawn)
		return
	}
	// An index by the peer's request would cost every rendezvous, and a Recall is rare.
	for n := e.mail.exchanges.head; n != nil && m.Kind == wire.Recall; n = n.next {
		if o := n.item; o.kind == kindReceive && o.peerRequest == m.Request {
			if o.withdrawn = errWithdrawn; o.keyed { // the sender may be writing, and will say when it has stopped
				o.err = cmp.Or(o.err, errWithdrawn)
				return
			}
			if o.children.empty() { // else the part that is being read answers
				e.sendReceipt(wire.IDTaken, wire.Receipt{Request: m.Request, Status: wire.StatusCanceled})
			}
			o.abandonSoon(errWithdrawn)
			return
		}
	}
}

// catchUp handles what the peer has said by now. A CPU's read of a sender's buffer
// counts only if no Recall came before its end.
func (e *Endpoint) catchUp() {
	for polls := 0; polls < drainPolls && e.messages.local.Progress() > 0; polls++ {
		e.worker.posted++
	}
}

// warn stands in for a Recall that cannot leave before the buffer goes back: the ring
// may be full, or the endpoint ending. It lasts until the outbox has drained.
func (l *lane) warn() {
	if l.rings != nil {
		l.warned = true
		l.rings.Tx.Withhold(true)
	}
}

// peerWarns reports whether a read that has just ended must be asked for with Fetch
// instead. It comes before catchUp, which then finds a Recall that has left meanwhile.
func (e *Endpoint) peerWarns() bool {
	r := e.messages.rings
	return r != nil && r.Rx.Withheld()
}
