package ucp

import (
	"cmp"
	"fmt"

	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
)

// A sender gives an offer up in two steps. Withdraw drops it unless it has matched,
// so that a transfer under way can end. Recall stops that too, so that the receiver
// stops reading before the buffer's registration ends.

var errWithdrawn = fmt.Errorf("%w: the sender gave the message up", ucs.ErrPeerFailed)

func (o *op) withdraw(step wire.Kind, cause error) {
	if e := o.endpoint; o.withdrawal != step && !e.foreign && e.err == nil {
		e.messages.control(wire.Control{Kind: step, Request: e.maskID(o.id)})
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
