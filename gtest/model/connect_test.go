package model_test

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

// maxEndpoints keeps enough traffic on each that is in use.
const maxEndpoints = 4

// process is a ucp.Context.
type process struct {
	*ucp.Context
	lifetime
	host     *host
	memories []*memory
}

type worker struct {
	*ucp.Worker
	lifetime
	process  *process
	listener *listener // nil until somebody dials
}

// endpoint is one end of a connection.
type endpoint struct {
	*ucp.Endpoint
	lifetime
	worker, peer *worker
	other        *endpoint // the peer's end, once a message has shown it
	stream       stream    // what this end writes
	dialed       *listener // nil unless it came from Dial
	shutdowns    []*call
	posted       bool // any flush may report the error of a post
}

func (e *endpoint) usable() bool {
	return e.open() && e.worker.open() && e.peer.open() && e.Err() == nil
}

// lifetimes are of what a call on e needs.
func (e *endpoint) lifetimes() []*lifetime {
	return []*lifetime{&e.lifetime, &e.worker.lifetime}
}

func (p *program) newProcess(h *host) *process {
	name := fmt.Sprint(h.name, len(p.processes))
	in := &process{Context: must(ucp.NewContext(p.options(h))), lifetime: newLifetime(name), host: h}
	p.processes = append(p.processes, in)
	return in
}

func (p *program) newWorker(in *process) {
	name := fmt.Sprintf("%v.w%d", in, len(p.workers))
	in.host.worker = &worker{Worker: must(in.NewWorker(ucp.WorkerOptions{})), lifetime: newLifetime(name), process: in}
	p.workers = append(p.workers, in.host.worker)
}

func (p *program) addEndpoint(ep *ucp.Endpoint, w, peer *worker) *endpoint {
	name := fmt.Sprintf("%v.e%d", w, len(p.endpoints))
	e := &endpoint{Endpoint: ep, lifetime: newLifetime(name), worker: w, peer: peer}
	e.stream.data = p.payload(len(payloads) / 2)
	p.trace.logf("%v leads to %v", e, peer)
	p.endpoints = append(p.endpoints, e)
	p.learnThreshold(e)
	return e
}

// checkFrom checks the endpoint that m came on, which is how the accepting side learns of it.
func (p *program) checkFrom(m *message, from *ucp.Endpoint) {
	e := m.endpoint
	known := slices.ContainsFunc(p.endpoints, func(e *endpoint) bool { return e.Endpoint == from })
	switch {
	case e.other == nil && from != nil && !known:
		e.other = p.addEndpoint(from, e.peer, e.worker)
		e.other.other = e
	case e.other == nil || e.other.Endpoint != from:
		p.failf("%v came on the wrong endpoint", m)
	}
}

// pickEndpoint now and then returns one that has ended.
func (p *program) pickEndpoint() *endpoint {
	ended := p.oneIn(30)
	return pick(p, p.endpoints, func(e *endpoint) bool { return ended || e.usable() })
}

// stayConnected replaces the last endpoint when that has ended.
func (p *program) stayConnected() {
	if slices.ContainsFunc(p.endpoints, (*endpoint).usable) {
		return
	}
	p.heal()
	if c := p.beginConnect(); !c.done() {
		p.await(c)
		p.sleepUntil(time.Second, c.done)
	}
}

// allowWireupError is for a call that makes an endpoint, which no repair helps.
func (p *program) allowWireupError(err error) bool {
	return p.pathsBroken && isAny(err, ucs.ErrUnreachable, ucs.ErrPeerFailed)
}

// cutShort reports whether a Shutdown of e may have been given up, with work undelivered.
func (e *endpoint) cutShort() bool {
	return slices.ContainsFunc(e.shutdowns, func(c *call) bool { return c.limited })
}

// checkSurvival checks that no endpoint has ended, unless one of its ends was closed.
func (p *program) checkSurvival() {
	for _, e := range p.endpoints {
		closed := !e.open() || e.other != nil && !e.other.open()
		if err := e.Err(); err != nil && !closed && !p.deadly {
			p.failf("%v has ended, though nobody closed it: %v", e, err)
		}
	}
}

func (p *program) pickWorkers() (w, peer *worker) {
	i := p.random.IntN(len(p.hosts))
	return p.hosts[i].worker, p.hosts[len(p.hosts)-1-i].worker
}

func (p *program) wantsEndpoints() bool {
	return len(filter(p.endpoints, (*endpoint).usable)) < maxEndpoints
}

func (p *program) connect() {
	if p.wantsEndpoints() {
		p.beginConnect()
	}
}

func (p *program) beginConnect() *call {
	w, peer := p.pickWorkers()
	address := peer.Address()
	return p.beginEndpoint("Connect", w, peer, nil,
		func(ctx context.Context) (*ucp.Endpoint, error) { return w.Connect(ctx, address) },
		func() (ucp.Future[*ucp.Endpoint], error) { return w.StartConnect(address) })
}

func (p *program) beginEndpoint(name string, w, peer *worker, dialed *listener,
	block func(context.Context) (*ucp.Endpoint, error), start func() (ucp.Future[*ucp.Endpoint], error),
) *call {
	var ep *ucp.Endpoint
	c := &call{name: name, details: fmt.Sprintf("%v to %v", w, peer), needs: []*lifetime{&w.lifetime}}
	withResult(c, &ep, block, start)
	c.allowed, c.stranded = p.allowWireupError, func() bool { return p.pathsBroken }
	c.check = func(err error) {
		if err == nil {
			p.addEndpoint(ep, w, peer).dialed = dialed
		}
	}
	p.begin(c)
	return c
}
