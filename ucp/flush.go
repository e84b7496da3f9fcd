package ucp

import "context"

// Fence makes puts, gets and atomics that start later wait for those that started earlier.
// Without one, outstanding operations are unordered.
func (e *Endpoint) Fence() {
	e.worker.mu.Lock()
	defer e.worker.mu.Unlock()
	if !e.started.empty() {
		e.fence = true
		e.slow.Store(true)
	}
}

// Flush returns when the puts, gets and atomics that started earlier have ended and the
// target's CPU can see their effect. Call it before telling the target by other
// means. It does not report their errors, and they must still be waited for.
func (e *Endpoint) Flush(ctx context.Context) error {
	req, err := e.StartFlush()
	if err != nil {
		return err
	}
	return req.Wait(ctx)
}

// StartFlush starts an [Endpoint.Flush].
func (e *Endpoint) StartFlush() (Request, error) {
	e.worker.mu.Lock()
	defer e.worker.unlock()
	if err := e.usable(); err != nil {
		return Request{}, e.wrap("flush", err)
	}
	return e.startFlush(false).request(), nil
}

func (e *Endpoint) startFlush(closing bool) *op {
	o := e.worker.newOp(e, kindFlush, "flush")
	if o.drains = closing; closing {
		o.name, o.uncounted = "close", true
	}
	e.started.push(&o.order, o)
	// It waits in no queue, as later operations need not wait for it.
	if o.fenced = true; e.started.front() != o {
		e.watch() // what it waits for may be emulated, and given up
	}
	e.advance()
	e.pumpNow()
	return o
}
