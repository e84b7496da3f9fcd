package cpeer

import (
	"errors"
	"fmt"

	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucp/internal/wireup"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// handshake is what a [pairing] and an [introduction] have in common.
type handshake struct {
	wireup.Attempt
	errorMode ErrorMode
	// serial is the number by which a pairing finds its other end.
	serial uint16
}

var errRemoved = fmt.Errorf("%w: the peer's endpoint is gone", ucs.ErrPeerFailed)

// message returns a wireup message for the peer.
func (h *handshake) message(step wire.Step, entries ...wire.Entry) []byte {
	e := h.Endpoint
	m := wire.CWireup{
		Step: step, ErrorMode: uint8(h.errorMode), Serial: h.serial, From: e.ID(), To: e.Peer().Endpoint,
		Address: wire.Address{Worker: e.Worker().ID, Entries: entries},
	}
	return m.Append(nil)
}

// receiveLateWireup handles what C still sends on a lane once the handshake has ended.
func receiveLateWireup(e *core.Endpoint, _ uint8, data []byte) bool {
	if e.Handshake() == nil { // the peer is a ucxgo worker
		return false
	}
	m, err := wire.ParseCWireup(data)
	if err == nil && m.Step == wire.Removed && m.To == e.ID() {
		e.FailAfterMessages(errRemoved)
	}
	return err == nil
}

// sayRemoved makes C fail its side of an endpoint that has failed here. If the message
// finds no room, C learns it from the closed connection.
func (h *handshake) sayRemoved() {
	e := h.Endpoint
	err, conn := e.Err(), e.Messages().Conn()
	known := errors.Is(err, ucs.ErrClosed) || errors.Is(err, errRemoved) || errors.Is(err, core.ErrGoodbye)
	if !known && conn != nil && e.Peer().Endpoint != 0 {
		_ = conn.Send(wire.IDWireup, nil, h.message(wire.Removed), 0)
	}
}

// Pause implements [core.Pauser], for the lanes that are the endpoint's own.
func (h *handshake) Pause(paused bool) (able bool) {
	able = true
	for l := range h.Endpoint.OpenLanes() {
		switch conn := l.Conn().(type) {
		case uct.Pauser:
			conn.Pause(paused)
		case *outlet: // it receives nothing
		default:
			able = false
		}
	}
	return able
}
