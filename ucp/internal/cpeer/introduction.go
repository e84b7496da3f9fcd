package cpeer

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"

	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/fsm"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucp/internal/wireup"
	"github.com/ucxgo/ucxgo/ucs"
)

// introduction is the [core.Handshake] with a client or a server of C UCX. With the client
// on the left:
//
//	socket    greeting ->                 a tcp endpoint's address
//	                   <- greeting        likewise
//	          nothing  ->
//	tcp lane           <- PreRequest
//	          Request  ->
//	                   <- Reply
//	          Ack      ->
//
// The greetings connect one tcp lane. On that, C chooses again among all its devices, and
// may add lanes or replace the first. Besides that lane's interface we offer it RC, on the one
// port that a [portSearch] has found. A server with RDMA needs one more PreRequest and Request
// for that.
//
// The socket stays open, since C takes the end of that for the end of the endpoint.
type introduction struct {
	handshake
	worker *Worker
	stage  introductionStage
	socket net.Conn // nil until the handshake has ended

	// first is the lane of the greetings. own has the address of our end, and peer that of
	// the other. If it is replaced, C must be the one to close it.
	first     *core.Lane
	own, peer wire.Entry
	replaced  bool

	search  *portSearch   // only while searching
	offered []*core.Iface // the RC interfaces in a server's last PreRequest
}

type introductionStage uint8

const (
	awaitGreeting introductionStage = iota
	// Of a client.
	awaitPreRequest
	awaitServerReply
	// Of a server. The first two wait for a Request.
	awaitClientPorts
	awaitClientRequest
	awaitClientAck

	searchingPorts
	introduced
)

var introductionStages = fsm.New(map[introductionStage][]introductionStage{
	awaitGreeting:      {awaitPreRequest, awaitClientPorts},
	awaitPreRequest:    {searchingPorts},
	awaitServerReply:   {introduced},
	awaitClientPorts:   {searchingPorts, awaitClientAck},
	awaitClientRequest: {awaitClientRequest, awaitClientAck},
	awaitClientAck:     {introduced},
	searchingPorts:     {awaitServerReply, awaitClientRequest},
})

// firstLaneAtC is C's number for the first lane, as its lane 0 is the socket.
const firstLaneAtC = 1

// Receive implements [core.Handshake].
func (in *introduction) Receive(_ *core.Lane, id uint8, data []byte) {
	e := in.Endpoint
	if e.Err() != nil {
		return
	}
	if in.stage == awaitClientAck { // C may send its Ack behind other messages
		in.establish()
		e.Dispatch(id, data)
		return
	}
	m, err := wire.ParseCWireup(slices.Clone(data))
	if id != wire.IDWireup || err != nil || m.To != e.ID() {
		e.Violation("a message before the wireup; C UCX must not have UCX_CM_USE_ALL_DEVICES=n")
		return
	}
	e.Worker().Later(func() {
		if e.Err() != nil || e.WiredUp() {
			return
		}
		if err := in.step(m); err != nil {
			e.Fail(fmt.Errorf("%w: in the wireup with C UCX: %w", ucs.ErrPeerFailed, err))
		}
	})
}

func (in *introduction) step(m *wire.CWireup) error {
	in.Endpoint.Peer().Worker = m.Address.Worker
	switch {
	case in.stage == awaitPreRequest && m.Step == wire.PreRequest:
		return in.onPreRequest(m)
	case in.stage == awaitServerReply && (m.Step == wire.Reply || m.Step == wire.ReplyReconfig):
		return in.onServerReply(m)
	case (in.stage == awaitClientPorts || in.stage == awaitClientRequest) && m.Step == wire.Request:
		return in.onClientRequest(m)
	}
	return fmt.Errorf("step %d is out of turn", m.Step)
}

// isFirst reports whether C means the first lane by an endpoint address. That is a port and
// a key, and if C has dialed the lane it gives our key as its own.
func (in *introduction) isFirst(address []byte) bool {
	return bytes.Equal(address, in.peer.Endpoints[0].Address) || bytes.HasSuffix(address, in.own.Endpoints[0].Address[2:])
}

// openLane opens a lane, which has the given number at C.
func (in *introduction) openLane(iface *core.Iface, number uint8) (*core.Lane, wire.Entry, error) {
	l := in.Endpoint.NewLane(iface, 0)
	in.Endpoint.AddLane(l)
	entry, err := wireup.OpenPaired(l)
	if err == nil {
		entry.Endpoints[0].Lane = number
	}
	return l, entry, err
}

// splitTCP returns the entries for tcp, and the others.
func (in *introduction) splitTCP(entries []wire.Entry) (tcp, others []wire.Entry) {
	for _, entry := range entries {
		if entry.Name == in.own.Name {
			tcp = append(tcp, entry)
		} else {
			others = append(others, entry)
		}
	}
	return tcp, others
}

// chooseMessages sets the message lane, once the lanes are those that C has chosen.
func (in *introduction) chooseMessages(keepsFirst bool) {
	if best := quickestBeside(in.first); !keepsFirst || best != nil && best.Iface.Caps.Adapter {
		in.Endpoint.SetMessages(best)
	}
	if in.replaced = !keepsFirst; in.replaced {
		in.first.SetExpendable()
	}
}

func (in *introduction) establish() {
	e := in.Endpoint
	if in.replaced {
		e.RemoveLane(in.first)
	}
	introductionStages.Move(&in.stage, introduced)
	e.Establish()
}

// LaneFailed implements [core.Handshake].
func (in *introduction) LaneFailed(l *core.Lane, err error) {
	if in.stage == awaitClientAck {
		if dropped := in.DropIfSpare(l, err); dropped {
			return
		}
	}
	wireup.FailWithLane(l, err)
}

// Retry implements [core.Handshake].
func (*introduction) Retry() {}

// Close implements [core.Handshake].
func (in *introduction) Close() {
	if in.search != nil {
		in.search.end()
	}
	in.sayRemoved()
	if in.socket != nil {
		_ = in.socket.Close() // nothing is written to it
	}
	in.first.Close()
}

// watchSocket runs in a goroutine of its own, and ends the endpoint with the socket. C closes
// that after it has flushed.
func (in *introduction) watchSocket() {
	_, err := in.socket.Read(make([]byte, 1))
	e := in.Endpoint
	w := e.Worker()
	w.Lock()
	defer w.Unlock()
	switch {
	case e.Closing() && !e.Undelivered():
		e.Fail(ucs.ErrClosed)
	case errors.Is(err, io.EOF):
		e.FailAfterMessages(core.ErrGoodbye)
	case err == nil:
		e.Violation("data on the listener's socket")
	default:
		e.FailAfterMessages(fmt.Errorf("%w: %w", ucs.ErrPeerFailed, err))
	}
	w.WakeBackground()
}
