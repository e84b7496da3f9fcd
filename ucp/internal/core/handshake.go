package core

import (
	"cmp"
	"context"
	"errors"
	"net"
	"slices"

	"github.com/ucxgo/ucxgo/ucp/internal/reasons"
	"github.com/ucxgo/ucxgo/ucs"
)

// Handshake brings an endpoint up. There are three: between ucxgo workers, with a C worker
// by its address, and with a C client or server over a listener's socket.
type Handshake interface {
	// Receive takes a message that arrives while the endpoint is not wired up, or after it
	// has failed. It is a handler.
	Receive(l *Lane, id uint8, data []byte)
	// LaneFailed is called outside any transport, for an open lane of a connecting endpoint.
	LaneFailed(l *Lane, err error)
	// Retry follows each eighth of the peer timeout in which nothing was heard.
	Retry()
	// Close is called when the endpoint ends, before its lanes are closed.
	Close()
}

// Diagnoser is a [Handshake] that may know why it has timed out.
type Diagnoser interface {
	// Diagnose returns nil if it does not.
	Diagnose() error
}

// Pauser is the [Handshake] of a peer that takes no [Credits].
type Pauser interface {
	// Pause stops or resumes reading from the peer, and reports whether the transports can.
	Pause(paused bool) bool
}

// Explainer is a [Handshake] that may know why its peer has hung up or fallen silent.
type Explainer interface {
	// Explain returns err, with what the user can try if there is anything.
	Explain(err error) error
}

func (e *Endpoint) explain(err error) error {
	if h, ok := e.handshake.(Explainer); ok {
		return h.Explain(err)
	}
	return err
}

// SetHandshake gives the endpoint its handshake. One that has nothing to do once it has
// succeeded sets nil then.
func (e *Endpoint) SetHandshake(h Handshake) { e.handshake = h }

// Handshake returns what SetHandshake has set.
func (e *Endpoint) Handshake() Handshake { return e.handshake }

// Establish ends the handshake, unless the endpoint has failed. The message lane is set.
func (e *Endpoint) Establish() {
	if e.state != connecting {
		return
	}
	endpointStates.Move(&e.state, established)
	e.wiredUp = true
	e.logOpened()
	e.worker.incoming.noteEstablished(e)
	e.LanesChanged()
	e.schedule()
	if e.connect != nil {
		e.connect.Complete(nil)
	}
}

// Reconnect holds the operations of an established endpoint back for another handshake.
func (e *Endpoint) Reconnect() {
	e.attributeMessages()
	endpointStates.Move(&e.state, connecting)
	e.wiredUp = false
	e.Watch()
}

// EndpointMaker is an [Operation] whose result is an endpoint.
type EndpointMaker interface {
	// Made returns that endpoint, which is of use once the request has succeeded.
	Made() *Endpoint
}

// Connect is the request of a caller who waits for a handshake.
type Connect struct{ Request }

// Made implements [EndpointMaker].
func (c *Connect) Made() *Endpoint { return c.endpoint }

// StartConnect returns a request that ends with the handshake. Giving it up fails the endpoint.
func (e *Endpoint) StartConnect() *Connect {
	c := new(Connect)
	e.worker.Start(&c.Request, c, "connect", e)
	if e.wiredUp {
		c.Request.Complete(nil)
	} else {
		e.connect = c
	}
	return c
}

// Complete ends the request.
func (c *Connect) Complete(err error) {
	c.endpoint.connect = nil
	c.Request.Complete(err)
}

// GiveUp implements [Operation].
func (c *Connect) GiveUp(ctx context.Context) {
	c.endpoint.Fail(ctx.Err())
	c.Complete(ctx.Err())
}

// Recycle implements [Operation].
func (*Connect) Recycle() {}

// Socket is the connection to a listener through which an endpoint was made.
type Socket struct {
	Local, Remote net.Addr
	// Client is how logs name the other end. It is empty on the side that has dialed.
	Client string
	// CloseWrite is set if the socket stays open, as the peer takes its end for the end of
	// the endpoint. The handshake fails the endpoint when the peer has closed its half.
	CloseWrite func()
}

// Socket returns what SetSocket has set, or nil.
func (e *Endpoint) Socket() *Socket { return e.socket }

// SetSocket is for an endpoint that a listener makes.
func (e *Endpoint) SetSocket(s *Socket) { e.socket = s }

func (s *Socket) staysOpen() bool { return s != nil && s.CloseWrite != nil }

// absent says why an endpoint has no other lanes.
type absent struct {
	reasons reasons.List
	limit   error // one of the reasons, if it is a limit of this process
}

// NoteAbsent records why the endpoint lacks a lane.
func (e *Endpoint) NoteAbsent(why *reasons.Reason) {
	e.absent.reasons = append(e.absent.reasons, why)
	if errors.Is(why, ucs.ErrLimit) {
		e.absent.limit = why
	}
}

// Absent says why the endpoint has no other lanes.
func (e *Endpoint) Absent() reasons.List {
	return slices.Concat(e.absent.reasons, e.worker.Dropped.Reasons())
}

// Shortage returns the limit that has cost the endpoint a lane, if one has.
func (e *Endpoint) Shortage() error {
	return cmp.Or(e.absent.limit, e.worker.Dropped.For(ucs.ErrLimit))
}
