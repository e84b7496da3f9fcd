package model_test

import (
	"context"
)

// lifetime is the name of an object, and how far its closing has come.
type lifetime struct {
	name string
	// closing is when Close was first called, and closed when it first took effect.
	closing, closed moment
}

func newLifetime(name string) lifetime { return lifetime{name, never, never} }

func (l *lifetime) String() string { return l.name }

func (l *lifetime) open() bool { return l.closing == never }

// closeCall is for an object that is closed whatever the result.
func (p *program) closeCall(name string, l *lifetime, closeIt func() error) *call {
	l.closing = min(l.closing, p.now())
	return &call{
		name: name, details: l.name,
		block: func(context.Context) error { return closeIt() },
		check: func(error) { l.closed = min(l.closed, p.now()) },
	}
}

func (p *program) shutdown() {
	if e := p.pickEndpoint(); e != nil {
		p.beginShutdown(e)
	}
}

func (p *program) beginShutdown(e *endpoint) *call {
	c := p.closeCall("Shutdown", &e.lifetime, nil)
	c.block, c.allowed = e.Shutdown, p.allowPostError(e, nil)
	e.shutdowns = append(e.shutdowns, c)
	c.start = func() (request, error) { return e.StartShutdown() }
	p.begin(c)
	return c
}

// closeOther closes a remote, an endpoint, a listener, a worker or a context, whatever is pending
// on it. The last two are replaced. Only a deadly program closes the last three.
func (p *program) closeOther() {
	w, e, r := oneOf(p, p.hosts...).worker, p.pickEndpoint(), p.pickRemote()
	switch n := p.random.IntN(9); {
	case n < 3 && r != nil:
		p.closeRemote(r)
	case n < 6 && e != nil:
		p.closeEndpoint(e)
	case !p.deadly:
	case n == 6:
		p.restorePorts() // or no transport may be usable
		p.newWorker(w.process)
		p.closeWorker(w)
	case n == 7:
		p.restorePorts()
		p.newWorker(p.newProcess(w.process.host))
		p.closeProcess(w.process)
	case n == 8 && w.listener != nil:
		p.closeListener(w)
	}
}

func (p *program) closeListener(w *worker) {
	p.begin(p.closeCall("Listener.Close", &w.listener.lifetime, w.listener.Close))
	w.listener = nil
}

func (p *program) closeRemote(r *remote) { p.begin(p.closeCall("Remote.Close", &r.lifetime, r.Close)) }

func (p *program) closeEndpoint(e *endpoint) {
	closeIt := e.Close
	if p.oneIn(4) {
		closeIt = e.Stream().Close
	}
	p.begin(p.closeCall("Endpoint.Close", &e.lifetime, closeIt))
}

func (p *program) closeWorker(w *worker) { p.begin(p.closeCall("Worker.Close", &w.lifetime, w.Close)) }

func (p *program) closeProcess(in *process) {
	c := p.closeCall("Context.Close", &in.lifetime, in.Close)
	for _, m := range in.memories {
		if !p.endBlockingCalls(m) {
			return
		}
	}
	for _, m := range in.memories {
		p.memoryClosing(m)
	}
	workers := filter(p.workers, func(w *worker) bool { return w.process == in })
	for _, w := range workers {
		w.closing = min(w.closing, p.now())
	}
	c.check = func(err error) {
		for _, w := range workers {
			w.closed = min(w.closed, p.now())
		}
		for _, m := range in.memories {
			if err == nil {
				p.memoryClosed(m)
			}
		}
	}
	p.begin(c)
}

func (p *program) endBlockingCalls(m *memory) bool {
	calls := m.blockingCalls()
	for _, c := range calls {
		p.giveUp(c)
	}
	return p.mustReturn(calls...)
}
