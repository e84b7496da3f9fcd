// Package cpeer has the two handshakes with workers of C UCX: the [pairing] by worker
// address, and the [introduction] over a listener's socket.
//
// Each gives its endpoint none of the [core.Caps], which is all that the protocols know of
// C. A handshake stays with its endpoint, since C goes on sending wireup messages and must
// be told of the endpoint's end.
//
// All of it runs under the worker's lock, unless a comment says otherwise.
package cpeer

import (
	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucp/internal/wireup"
	"github.com/ucxgo/ucxgo/uct"
)

// ErrorMode is C's ucp_err_handling_mode_t. It is ucp.CErrorMode.
type ErrorMode uint8

// The modes.
const (
	ErrorModeNone ErrorMode = iota
	ErrorModePeer
)

// HighID is set in the id of a worker that admits C peers. When two Requests cross, that of
// the lower id counts. So we nearly always answer C's, and C cannot change the lanes that it
// has chosen.
const HighID = 0xffff << 48

// Messages is what the handshakes need to know of package msg.
type Messages interface {
	wireup.Windows
	// CheckRoom says why the worker takes no more C peers.
	CheckRoom() error
	// These report whether an endpoint has the start of a message and not its end.
	AwaitsParts(e *core.Endpoint) bool
	AwaitsPartsOf(e *core.Endpoint, message uint64) bool
	// Inherit gives heir the messages of standIn that no receive has matched.
	Inherit(heir, standIn *core.Endpoint)
}

// Worker is what a worker knows of its C peers.
type Worker struct {
	// Unpaired is ucp.WorkerOptions.CUnpaired. It is set before the worker is opened.
	Unpaired bool

	core     *core.Worker
	messages Messages
	history  *wireup.History
	// errorMode is that of the endpoints which we make.
	errorMode ErrorMode

	channels  map[uct.Endpoint]*channel
	unnamed   int                 // accepted channels whose source is unknown
	unnamedOn map[*core.Iface]int // the same by interface
	spared    []*channel          // oldest first; some may have been closed or claimed since
	serials   map[uint64]uint16   // of our next Connect, by the peer's worker
	pairings  map[pairingKey]*pairing
}

// Register adds the handshakes to a worker that is not yet open.
func Register(cw *core.Worker, messages Messages, history *wireup.History, mode ErrorMode) *Worker {
	cw.Handle(core.Handler{Receive: receiveLateWireup}, wire.IDWireup)
	return &Worker{
		core: cw, messages: messages, history: history, errorMode: mode,
		channels: map[uct.Endpoint]*channel{}, unnamedOn: map[*core.Iface]int{},
		serials: map[uint64]uint16{}, pairings: map[pairingKey]*pairing{},
	}
}

// Close closes the channels that have outlived their endpoints.
func (w *Worker) Close() {
	for _, c := range w.channels {
		c.close()
	}
}
