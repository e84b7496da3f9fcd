package ucp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"

	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
)

// introduction is the part of an endpoint to C UCX that a listener made. Its
// socket stays open, since C takes the end of that for the end of the endpoint.
//
// The greetings have connected one tcp lane. In the wireup that follows, C chooses
// again among all its devices, and may add lanes or replace that one. We offer it
// no other interface of ours.
type introduction struct {
	socket *net.TCPConn // nil until the handshake has ended
	own    wire.Entry   // with our end of the first lane
	peer   []byte       // the address of the other end
	// replaced is the first lane, if it is out of use. C must be the one to close it.
	replaced *lane
}

// firstCLane is C's number for the first lane, as 0 is the socket.
const firstCLane = 1

// isFirst reports whether C means the first lane by an endpoint address. That is a
// port and a key, and if C has dialed the lane it gives our key as its own.
func (in *introduction) isFirst(address []byte) bool {
	return bytes.Equal(address, in.peer) || bytes.HasSuffix(address, in.own.Endpoints[0].Address[2:])
}

func (e *Endpoint) sendCWireup(l *lane, step wire.Step, entries ...wire.Entry) {
	m := e.cWireup(step)
	m.Address.Entries = entries
	l.queue(wire.IDWireup, m.Append(nil))
}

// receiveIntroduced handles a message during the wireup.
func (e *Endpoint) receiveIntroduced(id uint8, data []byte) {
	if e.wiring.stage == awaitAck { // C may send that behind other messages
		e.establishIntroduced()
		e.receiveFromC(id, data)
		return
	}
	m, err := wire.ParseCWireup(slices.Clone(data))
	if id != wire.IDWireup || err != nil || m.To != e.id {
		e.violation("a message before the wireup; C UCX must not have UCX_CM_USE_ALL_DEVICES=n")
		return
	}
	e.worker.later(func() {
		if e.err != nil || e.wiring == nil {
			return
		}
		if err := e.stepIntroduced(m); err != nil {
			e.fail(fmt.Errorf("%w: in the wireup with C UCX: %w", ucs.ErrPeerFailed, err))
		}
	})
}

func (e *Endpoint) stepIntroduced(m *wire.CWireup) error {
	e.peerWorker = m.Address.Worker
	switch stage := e.wiring.stage; {
	case stage == awaitCPreRequest && m.Step == wire.PreRequest:
		return e.onPreRequest()
	case stage == awaitCRequest && m.Step == wire.Request:
		return e.onClientRequest(m)
	case stage == awaitCServerReply && (m.Step == wire.Reply || m.Step == wire.ReplyReconfig):
		return e.onServerReply(m)
	}
	return fmt.Errorf("step %d is out of turn", m.Step)
}

// addLane opens another lane on the first one's interface.
func (e *Endpoint) addLane(number uint8) (*lane, wire.Entry, error) {
	l := &lane{endpoint: e, index: len(e.lanes), local: e.lanes[0].local}
	e.lanes = append(e.lanes, l)
	entry, err := l.openPaired()
	if err == nil {
		entry.Endpoints[0].Lane = number
	}
	return l, entry, err
}

// onPreRequest offers a spare lane. A server that keeps the first one ignores it.
func (e *Endpoint) onPreRequest() error {
	_, spare, err := e.addLane(firstCLane)
	e.wiring.stage = awaitCServerReply
	e.sendCWireup(e.messages, wire.Request, spare)
	return err
}

func (e *Endpoint) onServerReply(m *wire.CWireup) error {
	lanes := pairedLanes(m)
	if len(lanes) != 1 {
		return fmt.Errorf("the server wants %d lanes", len(lanes))
	}
	spare := e.lanes[1]
	if e.introduced.isFirst(lanes[0].Endpoints[0].Address) {
		e.dropLane(spare, nil)
	} else if err := spare.connectPaired(&lanes[0]); err != nil {
		return err
	} else {
		e.messages = spare
	}
	e.sendCWireup(e.messages, wire.Ack)
	e.establishIntroduced()
	return nil
}

func (e *Endpoint) onClientRequest(m *wire.CWireup) error {
	lanes := pairedLanes(m)
	if len(lanes) == 0 || len(lanes) >= wire.MaxLanes {
		return fmt.Errorf("the client wants %d lanes", len(lanes))
	}
	first, reply := e.lanes[0], e.introduced.own
	reply.Endpoints = nil
	var messages *lane
	for _, peer := range lanes {
		l, entry, err := first, e.introduced.own, error(nil)
		theirs := peer.Endpoints[0]
		if messages == first || !e.introduced.isFirst(theirs.Address) {
			if l, entry, err = e.addLane(theirs.Lane); err == nil {
				err = l.connectPaired(&peer)
			}
		}
		if err != nil {
			return err
		}
		reply.Endpoints = append(reply.Endpoints, wire.LaneAddress{Lane: theirs.Lane, Address: entry.Endpoints[0].Address})
		if messages == nil || l == first {
			messages = l
		}
	}
	e.messages, e.wiring.stage = messages, awaitAck
	e.sendCWireup(first, wire.Reply, reply)
	return nil
}

// pairedLanes returns an entry for each endpoint address in a message.
func pairedLanes(m *wire.CWireup) (lanes []wire.Entry) {
	for _, entry := range m.Address.Entries {
		for one := range slices.Chunk(entry.Endpoints, 1) {
			lanes = append(lanes, entry)
			lanes[len(lanes)-1].Endpoints = one
		}
	}
	return lanes
}

func (e *Endpoint) establishIntroduced() {
	if first := e.lanes[0]; first != e.messages {
		e.introduced.replaced, e.lanes[0] = first, nil
	}
	e.established()
}

// isReplaced reports whether the lane's end means nothing.
func (l *lane) isReplaced() bool {
	return l.endpoint.introduced != nil && l.index == 0 && l != l.endpoint.messages
}

// awaitHangUp ends the endpoint with its socket. C closes that after it has flushed.
func (e *Endpoint) awaitHangUp(socket *net.TCPConn) {
	_, err := socket.Read(make([]byte, 1))
	e.worker.mu.Lock()
	defer e.worker.unlock()
	switch {
	case e.closing && !e.owes():
		e.fail(ucs.ErrClosed)
	case errors.Is(err, io.EOF):
		e.failSoon(errGoodbye)
	case err == nil:
		e.violation("data on the listener's socket")
	default:
		e.failSoon(fmt.Errorf("%w: %w", ucs.ErrPeerFailed, err))
	}
	e.worker.rouse()
}

// hangUp closes our half of each socket, and gives C a while to follow. So C does
// not see its lanes break first.
func (w *Worker) hangUp(grace context.Context, endpoints []*Endpoint) {
	endpoints = slices.DeleteFunc(slices.Clone(endpoints), func(e *Endpoint) bool {
		return e.introduced == nil || e.introduced.socket == nil || e.err != nil || e.owes()
	})
	if len(endpoints) == 0 {
		return
	}
	_ = w.flushAll(grace, endpoints, func(e *Endpoint) bool { // best effort, for the receipts that we owe
		e.unseen |= 1 << e.messages.index
		return true
	})
	for _, e := range endpoints {
		_ = e.introduced.socket.CloseWrite() // fails only if the connection has ended
	}
	w.unlock()
	defer w.mu.Lock()
	for _, e := range endpoints {
		select {
		case <-e.done:
		case <-grace.Done():
		}
	}
}

func (in *introduction) close() {
	if in.socket != nil {
		_ = in.socket.Close() // nothing is written to it
	}
	in.replaced.close()
}
