package model_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

// giveUpTime outlasts the graces of a call that is given up.
const giveUpTime = 400 * time.Millisecond

// call is one use of the API that may take a while. Waiting is done on a goroutine of
// the call's own, so that the program goes on.
type call struct {
	name, details string
	// block and start are the two forms. One may be nil.
	block func(context.Context) error
	start func() (request, error)
	// check runs when the call has returned and its buffers have been scribbled on.
	check func(err error)

	buffers  []*buffer
	endpoint *endpoint   // nil for a call on a worker or a memory
	needs    []*lifetime // it must fail if one of these was closed before
	refusal  error       // if not nil, it must fail with this
	allowed  func(error) bool
	stranded func() bool // if set and true, it may wait for the whole peer timeout
	exposes  bool        // it is a send, whose peer may read the buffers to no effect if it fails
	limited  bool        // it has a deadline, or has been given up
	passive  bool        // it need not return before the peer's program does something

	// The library saw it begin between began and started. A blocking call is known to
	// have started only once it has returned.
	began, started, returned moment
	request                  request
	cancel                   context.CancelFunc // nil until somebody waits
	err                      error
}

func (c *call) String() string { return fmt.Sprintf("#%d %s %s", c.began, c.name, c.details) }

func (c *call) done() bool { return c.returned != never }

func (c *call) succeeded() bool { return c.done() && c.err == nil }

func (c *call) before(other *call) bool { return c.started < other.began }

// request is a ucp.Request, or a ucp.Future that stores its result.
type request interface {
	Ready() bool
	Wait(ctx context.Context) error
}

type future[T any] struct {
	ucp.Future[T]
	result *T
}

func (f future[T]) Wait(ctx context.Context) error {
	result, err := f.Future.Wait(ctx)
	if !errors.Is(err, ucs.ErrInvalid) { // a second wait must leave the first's result
		*f.result = result
	}
	return err
}

// withResult sets both forms of a call that has a result.
func withResult[T any](c *call, result *T, block func(context.Context) (T, error), start func() (ucp.Future[T], error)) {
	c.block = func(ctx context.Context) (err error) {
		*result, err = block(ctx)
		return err
	}
	c.start = func() (request, error) {
		f, err := start()
		return future[T]{f, result}, err
	}
}

// begin makes a call in either form.
func (p *program) begin(c *call) {
	c.began, c.started, c.returned = p.now(), never, never
	p.pending = append(p.pending, c)
	for _, b := range c.buffers {
		b.call = c
	}
	if c.start == nil || c.block != nil && p.burstSize == 0 && p.oneIn(3) {
		p.trace.logf("%v", c)
		p.wait(c, c.block)
		if p.oneIn(2) {
			p.sleepUntil(time.Millisecond, c.done)
		}
		return
	}
	p.trace.logf("%v, Start form", c)
	request, err := c.start()
	c.started = c.began
	if err != nil {
		p.end(c, err, false)
		return
	}
	c.request = request
}

// wait runs the blocking form or the request's Wait, perhaps with a deadline.
func (p *program) wait(c *call, wait func(context.Context) error) {
	limit := time.Hour
	if p.rough && !p.draining && p.oneIn(10) {
		limit, c.limited = p.upTo(100*time.Millisecond), true
		p.trace.logf("#%d has a deadline of %v", c.began, limit)
	}
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	c.cancel = cancel
	go func() {
		defer p.failOnPanic()
		defer cancel()
		err := wait(ctx)
		deadline, _ := ctx.Deadline()
		ended := ctx.Err() != nil || time.Now().After(deadline)
		p.mu.Lock()
		defer p.mu.Unlock()
		p.end(c, err, ended)
	}()
}

// end takes a call's buffers back, and checks its outcome.
func (p *program) end(c *call, err error, contextEnded bool) {
	c.returned, c.err = p.now(), err
	c.started = min(c.started, c.returned)
	for _, b := range c.buffers {
		b.exposed = b.exposed || err != nil && c.exposes && b.hasRemoteRights()
		b.takeBack()
	}
	p.trace.logf("#%d returns %v", c.began, err)
	p.pending = slices.DeleteFunc(p.pending, func(other *call) bool { return other == c })
	if c.request != nil {
		p.waited = append(p.waited, c)
	}
	p.checkError(c, contextEnded)
	if c.check != nil {
		c.check(err)
	}
	p.wake()
}

// await has somebody wait for c, unless somebody does.
func (p *program) await(c *call) {
	if c.cancel == nil && !c.done() {
		p.wait(c, c.request.Wait)
	}
}

func (p *program) waitForOne() {
	c := pick(p, p.pending, func(c *call) bool { return c.cancel == nil })
	if c == nil {
		return
	}
	if p.oneIn(2) && c.request.Ready() {
		p.trace.logf("#%d is ready", c.began)
		p.end(c, c.request.Wait(endedContext()), false)
		return
	}
	p.trace.logf("wait for #%d", c.began)
	p.await(c)
	p.sleepUntil(p.upTo(5*time.Millisecond), c.done)
}

func (p *program) giveUp(c *call) {
	if !c.done() {
		p.trace.logf("give up #%d", c.began)
		c.limited = true
		p.await(c)
		c.cancel()
	}
}

// giveUpOne cancels a call that is under way, and mostly sees it return.
func (p *program) giveUpOne() {
	c := pick(p, p.pending, func(c *call) bool { return len(c.buffers) > 0 && (c.cancel != nil || !c.request.Ready()) })
	if c == nil || p.oneIn(5) {
		c = pick(p, p.pending, func(*call) bool { return true })
	}
	if c == nil {
		return
	}
	p.giveUp(c)
	if !p.oneIn(4) {
		p.sleepUntil(giveUpTime, c.done)
	}
}

// mustReturn waits for calls that nothing holds up.
func (p *program) mustReturn(calls ...*call) bool {
	for _, c := range calls {
		if !p.sleepUntil(hang, c.done) {
			p.hangf("%v does not return", c)
			return false
		}
		p.advance()
	}
	return true
}
