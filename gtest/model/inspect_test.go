package model_test

import (
	"context"
	"errors"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

// inspect makes the calls that only ask, beside whatever is going on.
func (p *program) inspect() {
	oneOf(p, p.hosts...).worker.process.Usage()
	if e := p.pickEndpoint(); e != nil {
		p.checkEnded(e)
	}
	if r := p.pickRemote(); r != nil {
		op, n := oneOf(p, ucp.OpPut, ucp.OpGet), min(p.size(), int(r.Len()))
		plan, err := r.Explain(op, payloads[:n])
		if err == nil && plan.Emulated && !p.emulation || errors.Is(err, ucs.ErrNoZeroCopy) && p.emulation {
			p.failf("Explain of a %v of %d bytes on %v breaks the emulation rule: %v, %v", op, n, r, plan, err)
		}
	}
}

// checkEnded checks Done and Err against each other, and against what has been closed.
func (p *program) checkEnded(e *endpoint) {
	select {
	case <-e.Done():
		if e.Err() == nil {
			p.failf("%v is done and has no error", e)
		}
	default:
		if e.worker.closed != never {
			p.failf("%v is not done, though its worker has been closed", e)
		}
	}
}

// waitAgain waits for a request that is used up. Its place may be another's by now,
// which this wait would give up.
func (p *program) waitAgain() {
	c := pick(p, p.waited, func(*call) bool { return true })
	if c == nil {
		return
	}
	p.trace.logf("wait again for #%d", c.began)
	if err := c.request.Wait(endedContext()); !errors.Is(err, ucs.ErrInvalid) {
		p.failf("a second wait for %v gave: %v", c, err)
	}
	p.count("second wait")
}

func endedContext() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}
