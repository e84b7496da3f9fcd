package wireup

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/internal/uctext/handover"
	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
)

// Bound limits a step on a listener's socket by the caller's context, the worker's life
// and the peer timeout.
type Bound struct {
	// Context ends with any of those. It has no deadline, or package net could report one
	// that the caller's context does not show yet.
	Context context.Context //nolint:containedctx // of the one call that the step is
	// Timer is that of the peer timeout.
	Timer ucs.Timer
	// Release frees the resources.
	Release func()

	caller context.Context //nolint:containedctx // likewise
	worker *core.Worker
}

// NewBound starts the peer timeout. It needs no lock.
func NewBound(ctx context.Context, w *core.Worker) *Bound {
	bounded, cancel := context.WithCancel(context.WithoutCancel(ctx))
	if ctx.Err() != nil {
		cancel()
	}
	timer := w.Clock.AfterFunc(w.Settings.PeerTimeout, cancel)
	detachCaller, detachWorker := context.AfterFunc(ctx, cancel), context.AfterFunc(w.Life(), cancel)
	return &Bound{Context: bounded, Timer: timer, caller: ctx, worker: w, Release: func() {
		timer.Stop()
		detachCaller()
		detachWorker()
		cancel()
	}}
}

// Explain replaces err by its cause, if that is the end of the bound.
func (b *Bound) Explain(err error) error {
	switch {
	case b.worker.Life().Err() != nil:
		return ucs.ErrClosed
	case b.caller.Err() != nil:
		return b.caller.Err()
	case b.Context.Err() != nil:
		return fmt.Errorf("%w: %w: no answer within %s", ucs.ErrPeerFailed, ucs.ErrTimeout, b.worker.Settings.DescribeTimeout())
	}
	return err
}

// Socket is a connection to or from a listener, while the two sides introduce themselves.
// Its methods are called without the lock.
type Socket struct {
	*Bound
	Conn handover.Conn
	// Watch, if the introduction sets it, keeps Conn open, and runs in a goroutine of its
	// own once that has succeeded.
	Watch func()
	// Value is the program's for the endpoint, or nil.
	Value any
	// Client is the result of [NameClient], on the server's side.
	Client string

	// These are a client's, and under the lock: what the server has answered, and whether Conn
	// has been dialed as a lane.
	invitation wire.Invitation
	taken      bool
}

// IsUnix reports whether the connection is a Unix socket.
func (s *Socket) IsUnix() bool {
	_, is := s.Conn.(*net.UnixConn)
	return is
}

// PeerCred returns the kernel's word on the other end of a Unix socket, or nil.
func PeerCred(conn net.Conn) (cred *unix.Ucred) {
	socket, isUnix := conn.(*net.UnixConn)
	if !isUnix {
		return nil
	}
	err := handover.Control(socket, func(fd int) (err error) {
		cred, err = unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
		return err
	})
	if err != nil {
		return nil
	}
	return cred
}

// NameClient is how logs name the other end of a listener's connection.
func NameClient(conn net.Conn) string {
	if cred := PeerCred(conn); cred != nil {
		return fmt.Sprintf("pid %d, uid %d", cred.Pid, cred.Uid)
	}
	return conn.RemoteAddr().String()
}

// Label gives an endpoint the socket's addresses and value. The caller holds the lock.
func (s *Socket) Label(e *core.Endpoint) {
	e.SetSocket(&core.Socket{Local: s.Conn.LocalAddr(), Remote: s.Conn.RemoteAddr(), Client: s.Client})
	e.SetValue(s.Value)
}

// Introduce takes conn over, and runs one side of the introduction on it.
func Introduce(ctx context.Context, w *core.Worker, conn handover.Conn, side func(*Socket) (*core.Endpoint, error)) (*core.Endpoint, error) {
	s := &Socket{Bound: NewBound(ctx, w), Conn: conn}
	defer s.Release()
	interrupted := make(chan struct{})
	detach := context.AfterFunc(s.Context, func() {
		_ = conn.SetDeadline(time.Unix(1, 0)) // fails only if it is closed
		close(interrupted)
	})
	e, err := side(s)
	if inTime := detach(); !inTime {
		<-interrupted
	}
	if err != nil || s.Watch == nil {
		_ = conn.Close() // nothing that was written matters any more
	}
	if err != nil {
		return nil, s.Explain(err)
	}

	if s.Watch != nil {
		_ = conn.SetDeadline(time.Time{})
		go s.Watch()
	}
	return e, nil
}

func (s *Socket) Write(f wire.Frame) error {
	_, err := s.Conn.Write(f.Append(nil))
	return brokenOff(err)
}

// Read reads a frame of at most limit bytes.
func (s *Socket) Read(limit int) (wire.Frame, error) {
	f, err := wire.ReadFrame(s.Conn, limit)
	return f, brokenOff(err)
}

// Reject turns the client away with data, and returns the server's own error. Once the bound has
// ended, that is the likely cause, and the client is not told to stay away.
func (s *Socket) Reject(data []byte, why error) error {
	if err := s.Context.Err(); err != nil {
		return err
	}
	s.worker.NoteRejected(s.Client, why.Error())
	return errors.Join(fmt.Errorf("%w: %w", ucs.ErrRejected, why), s.Write(wire.Frame{Rejected: true, Data: data}))
}

func brokenOff(err error) error {
	if err == nil || errors.Is(err, ucs.ErrInvalid) {
		return err
	}
	return fmt.Errorf("%w: the handshake was broken off: %w", ucs.ErrPeerFailed, err)
}
