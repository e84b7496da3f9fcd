package wireup

import (
	"errors"
	"fmt"
	"io"
	"math"

	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/internal/uctext/handover"
	"github.com/ucxgo/ucxgo/internal/uctext/topology"
	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/reasons"
	"github.com/ucxgo/ucxgo/ucp/internal/settings"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// The listener's connection is the last path of a search, for peers with a proxy between them. The
// client probes it like any other, and the server takes the first byte of that for a new
// connection. It can be dialed only once. So an endpoint that it carries has no other lane, for
// which the wireup might have to begin anew, and is not repaired.

var (
	errTaken   = fmt.Errorf("%w: the listener's connection has been tried as a lane", ucs.ErrUnreachable)
	errCarried = errors.New("only the listener's connection leads to the peer, as through a proxy or a forwarded port, and it has no RMA; " +
		"let the workers reach each other by RDMA, or on one host dial a Unix socket")
)

// carrier returns the interface that may carry the connection, or nil.
func (s *Socket) carrier() *core.Iface {
	for _, iface := range s.worker.Ifaces {
		if c, ok := iface.Interface.(handover.Carrier); ok && !iface.WireupOnly && c.Carries(s.Conn.LocalAddr()) {
			return iface
		}
	}
	return nil
}

// addCarried gives a client's plan the listener's connection, if both sides allow that.
func (p *Plan) addCarried(s *Socket) {
	iface := s.carrier()
	if iface == nil || !s.invitation.Carries || s.taken {
		return
	}
	pair := &Pair{Iface: iface, Remote: iface.Entry(), Data: true, carried: true, latency: math.MaxFloat32}
	pair.link = &link{distance: topology.Routed, dialable: []*Pair{pair}}
	pair.dial = func(h uct.Handler) (uct.Endpoint, error) {
		s.taken = true
		return iface.Interface.(handover.Carrier).Carry(s.Conn, h)
	}
	p.pairs, p.Dialable = append(p.pairs, pair), append(p.Dialable, pair)
}

// explainUncarried adds to the error of a client that has found no path why the connection itself was none.
func (s *Socket) explainUncarried(err error) error {
	const cure = "allow tcp in %s on %s, and the connection's device in %s"
	var fix string
	switch {
	case !errors.Is(err, ucs.ErrUnreachable) && !errors.Is(err, ucs.ErrTimeout):
		return err
	case !s.invitation.Current:
		fix = "give the server a later release of ucxgo"
	case s.carrier() == nil && !s.invitation.Carries:
		fix = fmt.Sprintf(cure, settings.Transports.Name(), "both sides", settings.Devices.Name())
	case s.carrier() == nil:
		fix = fmt.Sprintf(cure, settings.Transports.Name(), "this side", settings.Devices.Name())
	case !s.invitation.Carries:
		fix = fmt.Sprintf(cure, settings.Transports.Name(), "the server", settings.Devices.Name())
	default:
		return err
	}
	return fmt.Errorf("%w\n  for the listener's own connection to carry the endpoint, as through a proxy, %s", core.Undescribed(err), fix)
}

// noteCarried comes right before such an endpoint is established.
func noteCarried(e *core.Endpoint) {
	e.NoteAbsent(&reasons.Reason{Err: errCarried, Weight: reasons.Refused})
	e.Worker().Log.Info("no other path answers, so the listener's connection carries the endpoint",
		zap.String("peer", e.PeerName()), zap.Stringer("lane", e.Messages()))
}

// attendCarried is the rest of [Worker.Attend], once the client probes the connection.
func (w *Worker) attendCarried(s *Socket) {
	won := make(chan struct{})
	e, err := w.acceptCarried(s, won)
	if errors.Is(err, ucs.ErrLimit) {
		w.core.Log.Warn("the listener's connection cannot carry an endpoint", zap.Error(err))
	} else if err != nil {
		return
	} else if outdone := w.awaitCarried(s, e, won); !outdone {
		return
	}
	// The wireup may go on over another path, and the client hangs up after it.
	const longestProbe = 1 << 10
	_, _ = io.CopyN(io.Discard, s.Conn, longestProbe)
}

func (w *Worker) acceptCarried(s *Socket, won chan struct{}) (*core.Endpoint, error) {
	w.core.Lock()
	defer w.core.Unlock()
	iface := s.carrier()
	if iface == nil || w.core.Closing() {
		return nil, ucs.ErrClosed
	}
	h, l := w.newResponder(iface)
	h.carried = won
	conn, err := iface.Interface.(handover.Carrier).Carry(s.Conn, l)
	if err == nil {
		err = l.Attach(conn)
	}
	if err != nil {
		h.Endpoint.Fail(ucs.ErrClosed)
	}
	w.core.WakeBackground()
	return h.Endpoint, err
}

// awaitCarried reports whether the client has chosen another path.
func (w *Worker) awaitCarried(s *Socket, e *core.Endpoint, won <-chan struct{}) (outdone bool) {
	select {
	case <-won:
	case <-e.Done():
	case <-s.Context.Done():
	}
	w.core.Lock()
	defer w.core.Unlock()
	if e.WiredUp() {
		return false
	}
	e.Fail(ucs.ErrClosed)
	return errors.Is(e.Err(), core.ErrGoodbye)
}
