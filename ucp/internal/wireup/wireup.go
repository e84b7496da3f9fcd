// Package wireup connects two ucxgo workers: it finds the paths between them, has each
// prove itself to the other, and opens the lanes. It also has what the handshakes with
// C UCX share with this one.
//
// With the initiator on the left:
//
//	each probe     Hello ->                nonces
//	                     <- Challenge
//	first lane     Request ->              proof, lanes, paired endpoints' addresses
//	                     <- Reply          proof, paired endpoints' addresses
//	dialed lanes   Join ->                 proofs for that lane
//	                     <- Joined
//	paired lanes   Probe ->
//	                     <- Alive
//	message lane   Ack ->                  the lanes to keep
//	                     <- Ready
//
// The first lane is the best probe that has answered. The responder opens nothing for a peer
// before it has checked the Request. If a paired lane does not answer, the initiator begins anew.
//
// Either side of an endpoint may later be the initiator of a wireup that replaces its lanes. See
// [repairer] for how that differs.
package wireup

import (
	"crypto/rand"
	"slices"

	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
)

// MaxStrangers bounds the connections that have yet to say who they are.
const MaxStrangers = 16384

// Windows decides how much a new peer may send.
type Windows interface {
	// OfferWindow returns the window of a peer that has just connected to us.
	OfferWindow(*core.Endpoint) int
}

// Worker is the handshake's state for one worker.
type Worker struct {
	core    *core.Worker
	windows Windows
	history *History
	token   wire.Token

	strangers   int
	invitations map[wire.Nonce]*invitation
	lastAddress []byte // once the worker is closed
}

// New returns the state for a worker.
func New(cw *core.Worker, windows Windows, history *History) *Worker {
	w := &Worker{core: cw, windows: windows, history: history, invitations: map[wire.Nonce]*invitation{}}
	rand.Read(w.token[:])
	return w
}

// Address returns the worker's address, with the token that admits a peer. It takes the lock.
func (w *Worker) Address() []byte {
	w.core.Lock()
	defer w.core.UnlockUnchanged()
	if w.lastAddress != nil {
		return slices.Clone(w.lastAddress)
	}
	return w.addressWith(w.token)
}

// Close is called under the lock, before the interfaces are closed.
func (w *Worker) Close() { w.lastAddress = w.addressWith(w.token) }

func (w *Worker) addressWith(token wire.Token) []byte {
	address := wire.WorkerAddress{Context: w.core.ContextID, Token: token, AtomicDomain: w.core.Resources.AtomicDomain}
	address.Worker = w.core.ID
	listed := w.listed()
	for i, iface := range listed {
		if iface.WireupOnly {
			address.WireupOnly.Add(i)
		}
		entry := iface.Entry()
		if i > 0 && iface == listed[i-1] {
			entry = iface.EntryForC()
		}
		entry.Caps |= putsOffered(w.core, iface)
		address.Entries = append(address.Entries, entry)
	}
	return address.Encode()
}

// listed returns the interface of each entry in our address. One with a second form for C comes
// twice, while there is room. The two are neighbours, or C would take them for two devices.
func (w *Worker) listed() (all []*core.Iface) {
	room := wire.MaxEntries - 1 - len(w.core.Ifaces)
	for _, iface := range w.core.Ifaces {
		all = append(all, iface)
		if w.core.Settings.AllowCPeers && iface.HasSecondForm() && room > 0 {
			all, room = append(all, iface), room-1
		}
	}
	return all
}

// role is the [initiator] or the [responder].
type role interface {
	core.Handshake
	// onControl and onWireup report whether the message is valid, and comes in its turn.
	onControl(l *core.Lane, m *wire.Control) bool
	onWireup(l *core.Lane, m *wire.Wireup) bool
}

// receiveLater handles a message once the transport has returned, as most steps call one.
func receiveLater(l *core.Lane, id uint8, data []byte) {
	if l.Endpoint().Err() != nil {
		return
	}
	data = slices.Clone(data)
	l.Endpoint().Worker().Later(func() {
		e := l.Endpoint() // a Join may have moved the lane meanwhile
		if e.Err() != nil || l.Conn() == nil {
			return
		}
		r, valid := e.Handshake().(role)
		if valid {
			valid = step(r, l, id, data)
		}
		if !valid {
			e.Violation("a bad or untimely wireup message")
		}
	})
}

func step(r role, l *core.Lane, id uint8, data []byte) (valid bool) {
	switch id {
	case wire.IDWireup:
		m, err := wire.ParseWireup(data)
		return err == nil && r.onWireup(l, m)
	case wire.IDControl:
		m, ok := wire.ParseControl(data)
		return ok && r.onControl(l, &m)
	}
	return false
}

// establish ends the handshake, which has no part in the endpoint's later life.
func establish(e *core.Endpoint) {
	e.SetHandshake(nil)
	e.Establish()
}

// learn takes what a Request or a Reply says of the peer.
func learn(e *core.Endpoint, m *wire.Wireup) {
	peer := e.Peer()
	peer.Endpoint, peer.Window = m.From, int(m.Window)
	if m.Confirms {
		peer.Caps |= core.ConfirmsGets | core.Repairs
	}
}

// queueWithText sends m, with as much of text as a message on the lane has room for.
func queueWithText(l *core.Lane, m *wire.Wireup, text string) {
	room := max(l.MaxMessage()-len(m.Append(nil)), 0)
	m.Text = text[:min(len(text), room)]
	l.Queue(wire.IDWireup, m.Append(nil))
}
