package perf

import (
	"cmp"
	"context"
	"fmt"

	"github.com/ucxgo/ucxgo/cmd/ucxgo/internal/cperf"
	"github.com/ucxgo/ucxgo/ucp"
)

// node is a context with one worker. Closing it frees all that was made on it.
type node struct {
	context *ucp.Context
	worker  *ucp.Worker
	cPeer   *ucp.Endpoint // to ucx_perftest
}

// open creates the context and worker, unless n has them already.
func (n *node) open(opts ucp.Options, p *Params) (err error) {
	if n.context != nil {
		return nil
	}
	opts.AllowEmulation = opts.AllowEmulation && !p.ZeroCopy
	opts.AllowCPeers = p.UCX
	if n.context, err = ucp.NewContext(opts); err != nil {
		return err
	}
	worker := ucp.WorkerOptions{Spin: spinPolicies[p.Spin]}
	if p.UCX && p.UCXFlags&cperf.PeerErrors != 0 {
		worker.CErrorMode = ucp.CErrorModePeer
	}
	n.worker, err = n.context.NewWorker(worker)
	return err
}

// close returns err, or failing that the error of closing.
func (n *node) close(err error) error {
	if n.context == nil {
		return err
	}
	if err != nil && n.cPeer != nil {
		ended, cancel := context.WithCancel(context.Background())
		cancel()
		_ = n.cPeer.Shutdown(ended) // Close would wait for a silent peer once more
	}
	return cmp.Or(err, n.context.Close())
}

// side is the client's or the server's part in a run.
type side struct {
	control *control
	ctx     context.Context // the control connection's
	client  bool
	ucx     bool // the peer is ucx_perftest
	first   bool // this side sends first in a ping-pong

	test   Test
	verify bool
	post   bool
	size   int
	// header, wildcard and unexpected are those of [Params].
	header               int
	wildcard, unexpected bool
	window               int
	// threads is the number of goroutines, and team holds them if there are several.
	threads int
	team    *team

	// Operations run between local and the peer's exposed. Each holds one
	// payload or, to verify, one for each place in the window; in a team, one for
	// each goroutine.
	local, exposed []byte
	// bellOut and bellIn follow the payloads; see [verifier].
	bellOut []byte
	bellIn  *byte
	// sequence is the last byte of the latest put of a ping-pong.
	sequence byte

	worker *ucp.Worker // for messages
	ep     *ucp.Endpoint
	remote *ucp.Remote
	plan   ucp.Plan // zero for a server that starts no operation
	// peerEmulates is set if the peer's operations need this side's worker.
	peerEmulates bool

	meter *meter // the server's reading is not used
	round round
	// allocations are those of the latest round, and known to the client alone.
	allocations allocations

	// By a receipt, the server says that all messages of a one-way round have arrived.
	sendReceipt, awaitReceipt func() error

	// audit, if set, checks the server's memory once the client has ended a round.
	audit func() error
}

// newSide returns a side with its buffers, and the memory of the exposed one.
func newSide(c *control, n *node, p *Params, client bool) (*side, *ucp.Memory, error) {
	test, err := p.test()
	if err != nil {
		return nil, nil, err
	}
	s := &side{
		control: c, ctx: c.ctx, client: client, ucx: p.UCX, first: client != p.UCX,
		test: test, verify: p.Verify, post: p.Post, size: int(p.Size), window: p.window(&test),
		header: int(p.Header), wildcard: p.Wildcard, unexpected: p.Unexpected,
		threads: max(1, int(p.Threads)), meter: newMeter(c.ctx),
	}
	exposed, err := s.allocate(n, p.Memory)
	return s, exposed, err
}

// join makes a side and connects it to the other.
func join(c *control, n *node, p *Params, client bool) (*side, error) {
	s, exposed, err := newSide(c, n, p, client)
	if err != nil {
		return nil, err
	}
	offer, err := s.exchange(message{Kind: kindOffer, Address: n.worker.Address(), Key: exposed.Export()})
	if err != nil {
		return nil, err
	}
	connect := func() error { return s.connect(n, &offer) }
	tell := func() error { return c.send(message{Kind: kindPlan, Emulated: s.plan.Emulated}) }
	hear := func() error {
		peer, err := c.receive(kindPlan, answerTimeout)
		s.peerEmulates = peer.Emulated
		return err
	}
	if client {
		// First, so that a refusal which both would meet is in the client's words.
		return s, inTurn(connect, tell, hear)
	}
	return s, inTurn(hear, connect, tell)
}

// exchange sends m and returns the peer's message of the same kind.
func (s *side) exchange(m message) (message, error) {
	if s.client {
		return s.control.ask(m, answerTimeout)
	}
	return s.control.answer(m, answerTimeout)
}

// allocate makes the two buffers and returns the exposed one's memory.
func (s *side) allocate(n *node, kind string) (*ucp.Memory, error) {
	span, bell := s.size*s.threads, 0
	if s.verify {
		span, bell = s.size*s.window, 1
	}
	local, err := newBuffer(n.context, kind, span+bell)
	if err != nil {
		return nil, err
	}
	exposed, err := newBuffer(n.context, kind, span+bell)
	if err != nil {
		return nil, err
	}
	s.local, s.exposed = local.Bytes()[:span], exposed.Bytes()[:span]
	if s.verify {
		s.bellOut, s.bellIn = local.Bytes()[span:span+1], &exposed.Bytes()[span]
	}
	// Untouched pages would all be the kernel's one page of zeros, and so in cache.
	fill(s.local, 0)
	fill(s.exposed, 0)
	s.sequence = s.exposed[s.size-1]
	return exposed, nil
}

// connect imports the peer's buffer if this side needs it, and prepares the test.
func (s *side) connect(n *node, offer *message) error {
	if s.test.Messages() {
		if err := s.greet(n, offer); err != nil {
			return err
		}
	} else if s.client || s.test.pingPong || (s.verify && !s.test.atomic()) {
		if err := s.reach(n, offer); err != nil {
			return err
		}
	}
	if s.threads > 1 {
		s.team = newTeam(s)
		s.round = s.team.round
	} else {
		s.round = s.test.prepare(s)
	}
	return nil
}

func (s *side) reach(n *node, offer *message) (err error) {
	if s.ep, err = n.worker.Connect(s.ctx, offer.Address); err != nil {
		return err
	}
	if s.remote, err = s.ep.Import(s.ctx, offer.Key); err != nil {
		return err
	}
	return s.explain()
}

// explain finds the plan of this side's operations.
func (s *side) explain() (err error) {
	op, payload := s.test.op, s.local[:s.size]
	switch {
	case s.test.Messages():
		return s.explainSend()
	case !s.client && !s.test.pingPong:
		op, payload = ucp.OpPut, s.local[:1] // as for the bell
	}
	s.plan, err = s.remote.Explain(op, payload)
	return err
}

// play runs n iterations between the meter's start and stop. Whatever this
// side sent has arrived before the meter stops.
func (s *side) play(n uint64, progress func(sample)) (sample, error) {
	s.meter.start(n, progress)
	if err := s.round(n); err != nil {
		return sample{}, err
	}
	if s.ep != nil {
		if err := s.ep.Flush(s.ctx); err != nil {
			return sample{}, fmt.Errorf("at the end of the run: %w", err)
		}
	}
	if s.team != nil {
		return s.meter.sample(s.team.median), nil
	}
	return s.meter.sample(s.meter.median), nil
}

// idle is the round of a side that only owns the memory.
func idle(uint64) error { return nil }
