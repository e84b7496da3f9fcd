package ucp

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// A foreign peer is one built on C UCX. This file holds what any endpoint to one does,
// however it was made.

// CErrorMode is C UCX's ucp_err_handling_mode_t. It says how the C program hears
// of a failure; ours are reported in either mode.
type CErrorMode uint8

// The modes, which are UCP_ERR_HANDLING_MODE_NONE and UCP_ERR_HANDLING_MODE_PEER.
const (
	CErrorModeNone CErrorMode = iota // C's default
	CErrorModePeer
)

var (
	errRemoved = fmt.Errorf("%w: the peer's endpoint is gone", ucs.ErrPeerFailed)
	errRefused = fmt.Errorf("%w: the endpoint was ended, as C cannot be told that a put, get or atomic was refused",
		ucs.ErrPeerFailed)
)

// cWireup returns a message for the peer, with no entries in its address.
func (e *Endpoint) cWireup(step wire.Step) *wire.CWireup {
	m := &wire.CWireup{Step: step, ErrorMode: uint8(e.errorMode), From: e.id, To: e.peerID}
	if m.Address.Worker = e.worker.id; e.paired != nil {
		m.Serial = e.paired.serial
	}
	return m
}

// receiveLateWireup handles what C still sends once the wireup has ended.
func (e *Endpoint) receiveLateWireup(data []byte) bool {
	m, err := wire.ParseCWireup(data)
	if err == nil && m.Step == wire.Removed && m.To == e.id {
		e.failSoon(errRemoved)
	}
	return err == nil
}

// sayRemoved makes C fail its side of an endpoint that has failed here. If the
// message finds no room, C learns it from the closed connection.
func (e *Endpoint) sayRemoved() {
	if e.peerID == 0 || e.messages == nil || e.messages.conn == nil ||
		errors.Is(e.err, ucs.ErrClosed) || errors.Is(e.err, errRemoved) || errors.Is(e.err, errGoodbye) {
		return
	}
	_ = e.messages.conn.Send(wire.IDWireup, nil, e.cWireup(wire.Removed).Append(nil), 0)
}

// overdrawn reports whether C has more requests unanswered than a ucxgo peer may.
func (e *Endpoint) overdrawn() bool { return len(e.replies)+e.applying > maxUnanswered }

// pause stops or resumes reading all that C may send on, and reports whether the
// transports can.
func (e *Endpoint) pause(paused bool) bool {
	able := true
	for _, l := range e.lanes {
		if l == nil || l.conn == nil {
			continue
		}
		if p, ok := l.conn.(uct.Pauser); ok {
			p.Pause(paused)
		} else if _, shared := l.conn.(*outlet); !shared {
			able = false
		}
	}
	if e.paired != nil {
		for _, k := range e.paired.channels {
			able = k.pace() && able
		}
	}
	return able
}

// owesAnswer reports whether C's silence counts against it. It answers no probe,
// and may be slow to post a receive.
func (e *Endpoint) owesAnswer(waiting []*op) bool {
	return (e.mail == nil || !e.mail.paused) && slices.ContainsFunc(waiting, func(o *op) bool { return o.emulated })
}
