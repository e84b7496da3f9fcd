package listener

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/internal/uctext/handover"
	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucp/internal/wireup"
	"github.com/ucxgo/ucxgo/ucs"
)

// Client is ucp.Client.
type Client struct {
	Addr    net.Addr
	Hello   []byte
	Process *Process
}

// Admit is ucp.ListenOptions.Admit.
type Admit func(context.Context, Client) (value any, err error)

// arrival is one connection, from the kernel's accept to the program's.
type arrival struct {
	listener *Listener
	place    *pendingConn
	client   string // for logs
	// inBacklog is set once it has a place there, and is no longer pending.
	inBacklog bool
}

// see sees a connection through to Accept.
func (a *arrival) see(conn handover.Conn) {
	l, w := a.listener, a.listener.worker.core
	defer func() {
		a.place.leave()
		if a.inBacklog {
			<-l.backlog
		}
	}()
	e, err := wireup.Introduce(l.life, w, conn, a.greet)
	if err != nil {
		if !errors.Is(err, ucs.ErrRejected) { // which has been logged
			w.Log.Info("connection dropped", zap.String("client", a.client), zap.Error(err))
		}
		return
	}
	select {
	case l.ready <- e:
	case <-l.life.Done():
		_ = e.Close() // it owes the peer nothing
	}
}

// greet is the server's side of an introduction.
func (a *arrival) greet(s *wireup.Socket) (*core.Endpoint, error) {
	s.Client = a.client
	greeting, err := s.Read(wire.MaxFrame)
	if evicted := a.place.spoke(); evicted {
		return nil, errEvicted
	}
	if err != nil {
		return nil, err
	}
	if err := a.awaitBacklog(s); err != nil {
		return nil, err
	}
	part, native := wire.ParseTrailer(greeting.Data)
	if !native {
		return a.greetC(s, greeting.Data)
	}
	client, valid := wire.ParseClientTrailer(part)
	if !valid {
		return nil, reject(s, wireup.ErrBadNonce)
	}
	if admit := a.listener.admit; admit != nil {
		s.Value, err = admit(s.Context, Client{s.Conn.RemoteAddr(), client.Hello, findProcess(s, client.Nonce)})
		if err != nil {
			return nil, reject(s, err)
		}
	}
	return a.invite(s, client.Nonce)
}

func (a *arrival) awaitBacklog(s *wireup.Socket) error {
	l := a.listener
	l.waiting.Add(1)
	defer l.waiting.Add(-1)
	select {
	case l.backlog <- struct{}{}:
		a.inBacklog = true
		a.place.leave()
		return nil
	case <-s.Context.Done():
		return s.Context.Err()
	}
}

func (a *arrival) greetC(s *wireup.Socket, greeting []byte) (*core.Endpoint, error) {
	l := a.listener
	if l.admit != nil && l.worker.core.Settings.AllowCPeers {
		_, err := wire.ParseGreeting(greeting)
		if err != nil {
			return nil, err
		}
		if s.Value, err = l.admit(s.Context, Client{Addr: s.Conn.RemoteAddr(), Process: processOf(s.Conn)}); err != nil {
			return nil, s.Reject(nil, err)
		}
	}
	return l.worker.cPeers.Serve(s, greeting)
}

func (a *arrival) invite(s *wireup.Socket, nonce wire.Nonce) (*core.Endpoint, error) {
	w := a.listener.worker
	invitation, err := w.wireup.Invite(s, nonce)
	if errors.Is(err, ucs.ErrClosed) {
		return nil, err // a rejection would tell the client not to try again
	} else if err != nil {
		return nil, reject(s, err)
	}

	s.Timer.Reset(2 * w.core.Settings.PeerTimeout) // so that the client's wireup gives up first
	err = s.Write(wire.Frame{Data: invitation.Append(nil)})
	if err == nil {
		a.awaitWireup(s, nonce)
	}
	e := w.wireup.Uninvite(nonce)
	if e == nil {
		return nil, errors.Join(fmt.Errorf("%w: the client did not complete the wireup", ucs.ErrPeerFailed), err)
	}
	return e, nil
}

// awaitWireup returns however the client ends its part, as the wireup decides the rest. It
// gives up early on one that begins no wireup while others wait for its place in the backlog.
func (a *arrival) awaitWireup(s *wireup.Socket, nonce wire.Nonce) {
	l := a.listener
	over := make(chan struct{})
	l.running.Go(func() {
		defer close(over)
		l.worker.wireup.Attend(s) // which ends at the latest with the introduction
	})
	ticker := time.NewTicker(l.worker.core.Settings.PeerTimeout / 4)
	defer ticker.Stop()
	for {
		select {
		case <-over:
			return
		case <-ticker.C:
			if l.waiting.Load() > 0 && !l.worker.wireup.Used(nonce) {
				return
			}
		}
	}
}

func reject(s *wireup.Socket, why error) error {
	text := why.Error()
	return s.Reject(wire.AppendTrailer(nil, []byte(text[:min(len(text), wire.MaxText)])), why)
}
