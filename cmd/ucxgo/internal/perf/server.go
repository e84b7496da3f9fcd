package perf

import (
	"errors"
	"fmt"
	"net"

	"github.com/ucxgo/ucxgo/cmd/ucxgo/internal/cperf"
	"github.com/ucxgo/ucxgo/ucp"
)

// ErrNotClient means that a connection did not ask for a run. A server may
// wait for another.
var ErrNotClient = errors.New("not a perftest client")

// Serve plays the server's part in the run that the client at the other end of
// conn defines, and closes conn. It tells the client of any failure. Once it
// has accepted the run, it calls accepted.
func Serve(conn net.Conn, opts ucp.Options, accepted func(Params)) error {
	from, err := identify(conn)
	switch {
	case err != nil:
		return err
	case from.client == cperf.Ucxgo:
		return from.turnAway(errBothUcxgo)
	case !from.framed:
		return from.turnAway(errors.New("the client is a ucx_perftest; to serve one of release 1.22, start this server with --ucx"))
	}
	c := newControl(from, "client")
	hello, err := c.answer(message{Kind: kindHello}, callerTimeout)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrNotClient, c.finish(err))
	}
	if err := hello.Params.Check(); err != nil {
		return c.finish(err)
	}
	accepted(hello.Params)
	var n node
	return n.close(c.finish(follow(c, &n, opts, &hello.Params)))
}

func follow(c *control, n *node, opts ucp.Options, p *Params) error {
	if err := n.open(opts, p); err != nil {
		return err
	}
	s, err := join(c, n, p, false)
	if err != nil {
		return err
	}
	for {
		m, err := s.exchange(message{Kind: kindRound})
		if err != nil || m.Iterations == 0 {
			return err
		}
		if err := s.followRound(m.Iterations); err != nil {
			return err
		}
	}
}

func (s *side) followRound(n uint64) error {
	before := mallocs()
	if _, err := s.play(n, nil); err != nil {
		return err
	}
	// A one-sided round takes as long as the client likes.
	done, err := s.control.receive(kindDone, 0)
	if err != nil {
		return err
	}
	if s.audit != nil {
		if err := s.audit(); err != nil {
			return err
		}
	}
	// A short one-sided round may be over before this side has begun it.
	return s.control.send(message{Kind: kindDone, Allocations: max(done.mallocs, before) - before})
}
