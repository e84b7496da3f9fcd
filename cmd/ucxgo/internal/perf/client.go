package perf

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/ucxgo/ucxgo/cmd/ucxgo/internal/cperf"
	"github.com/ucxgo/ucxgo/ucp"
)

// Run plays the client's part against the server at the other end of conn,
// which it closes. Emulation needs both opts and p to allow it.
func Run(conn net.Conn, opts ucp.Options, p Params, out *Report) error {
	if p.UCX {
		return runUCX(conn, opts, &p, out)
	}
	var n node
	c := newControl(conn, "server")
	return n.close(c.finish(lead(c, &n, opts, &p, out)))
}

// Loopback plays both parts on one worker.
func Loopback(opts ucp.Options, p Params, out *Report) error {
	var n node
	if err := n.open(opts, &p); err != nil {
		return n.close(err)
	}
	return n.close(inProcess(&n, &n, opts, opts, p, out))
}

// Pair plays both parts in this process, each on a context of its own.
func Pair(client, server ucp.Options, p Params, out *Report) error {
	var near, far node
	return far.close(near.close(inProcess(&near, &far, client, server, p, out)))
}

func inProcess(client, server *node, clientOpts, serverOpts ucp.Options, p Params, out *Report) error {
	near, far := net.Pipe()
	served := make(chan error, 1)
	go func() {
		c := newControl(far, "client")
		_, err := c.answer(message{Kind: kindHello}, helloTimeout)
		if err == nil {
			err = follow(c, server, serverOpts, &p)
		}
		served <- c.finish(err)
	}()
	c := newControl(near, "server")
	err := c.finish(lead(c, client, clientOpts, &p, out))
	return cmp.Or(err, <-served)
}

func lead(c *control, n *node, opts ucp.Options, p *Params, out *Report) error {
	if _, err := c.ask(message{Kind: kindHello, Params: *p}, helloTimeout); err != nil {
		if !errors.Is(err, errPeerFailed) {
			err = fmt.Errorf("%w; if the server is a ucx_perftest, start it again and add --ucx here", err)
		}
		return err
	}
	if err := n.open(opts, p); err != nil {
		return err
	}
	s, err := join(c, n, p, true)
	if err != nil {
		return err
	}
	s.setPercentile(out.rank())
	out.begin(s, p)
	if err := s.warmUp(p.Warmup); err != nil {
		return err
	}
	before := n.worker.Stats()
	result, err := s.leadRound(p.Iterations, out.progress)
	if err != nil {
		return err
	}
	after := n.worker.Stats()
	if _, err := s.exchange(message{Kind: kindRound}); err != nil {
		return err
	}
	return out.end(result, s.allocations, &before, &after)
}

func (s *side) setPercentile(rank float64) {
	s.meter.rank = rank
	if s.team != nil {
		for i := range s.team.members {
			s.team.members[i].meter.rank = rank
		}
	}
}

// warmUp plays rounds of 1, 2, 4... iterations.
func (s *side) warmUp(left uint64) error {
	start := time.Now()
	for n := uint64(1); left > 0 && time.Since(start) < cperf.WarmupTime; n *= 2 {
		n = min(n, left)
		if _, err := s.leadRound(n, nil); err != nil {
			return err
		}
		left -= n
	}
	return nil
}

// leadRound returns a result only once the server has found nothing wrong either.
func (s *side) leadRound(n uint64, progress func(sample)) (sample, error) {
	if _, err := s.exchange(message{Kind: kindRound, Iterations: n}); err != nil {
		return sample{}, err
	}
	before := mallocs()
	result, err := s.play(n, progress)
	if err != nil {
		return sample{}, err
	}
	own := mallocs() - before
	done, err := s.exchange(message{Kind: kindDone})
	s.allocations = allocations{client: own, server: done.Allocations}
	return result, err
}
