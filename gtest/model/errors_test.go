package model_test

import (
	"context"
	"errors"
	"os"
	"slices"

	"github.com/ucxgo/ucxgo/ucs"
)

func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}

// checkError checks that a call had a reason to fail, or no duty to.
func (p *program) checkError(c *call, contextEnded bool) {
	switch err := c.err; {
	case err == nil:
		p.checkSuccess(c)
	case contextEnded && isAny(err, context.Canceled, context.DeadlineExceeded, os.ErrDeadlineExceeded):
		p.count("given up")
	case c.refusal != nil && errors.Is(err, c.refusal):
		p.count("refused")
	case c.allowed != nil && c.allowed(err):
	case isAny(err, ucs.ErrPeerFailed, ucs.ErrClosed) && (p.deadly || p.closingAll || p.overlapsShutdown(c)):
	case isAny(err, ucs.ErrTimeout, ucs.ErrUnreachable, ucs.ErrRejected) && (p.deadly || p.closingAll):
	default:
		p.failf("%v had no reason to give: %v", c, err)
	}
}

func (p *program) checkSuccess(c *call) {
	if c.refusal != nil {
		p.failf("%v succeeded, and should give %q", c, c.refusal)
	}
	for _, l := range c.needs {
		if l.closed < c.began {
			p.failf("%v succeeded after %v was closed", c, l)
		}
	}
	p.count(c.name)
	if c.request != nil {
		p.count("Start form")
	} else {
		p.count("blocking form")
	}
}

// overlapsShutdown reports whether an orderly end of an endpoint can have failed c.
// It lets only what its own side had started before end.
func (p *program) overlapsShutdown(c *call) bool {
	e := c.endpoint
	if e == nil {
		return slices.ContainsFunc(p.endpoints, func(e *endpoint) bool { return !e.open() })
	}
	return e.closing < c.started || e.cutShort() || e.other != nil && !e.other.open()
}
