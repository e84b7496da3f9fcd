package rma

import (
	"context"

	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/list"
)

// operation is what a transfer, an atomic and a flush have in common.
type operation struct {
	core.Request
	endpoint *Endpoint
	self     concrete

	order list.Link[*operation] // in the endpoint's sequence or parts, until it retires
	entry core.Entry            // in a queue, or held behind a fence, while more is to be posted

	// fenced is set if it waits for all earlier operations to retire.
	fenced bool
	// emulated is set if any of it needs the target's software.
	emulated bool
	// abandoned is set if it finishes without waiting for that software.
	abandoned bool

	// stamp orders it among the endpoint's operations and posts, should they have to be repeated.
	stamp uint64
	// replay is nil unless a lane has been lost under it.
	replay *replay
}

// concrete is the type that an operation is embedded in.
type concrete interface {
	core.Operation
	// stop starts nothing further.
	stop()
	// forget lets go of what transports had, when the lanes are closed.
	forget()
	// step moves the operation on after a change, by calling its settle.
	step()
}

func (o *operation) start(e *Endpoint, self concrete, name string) {
	e.worker.core.Start(&o.Request, self, name, e.core)
	o.endpoint, o.self = e, self
	o.fenced, o.emulated, o.abandoned = false, false, false
	e.stamp++
	o.stamp = e.stamp
}

func (o *operation) queue() *core.Queue {
	if o.emulated {
		return &o.endpoint.emulated
	}
	return &o.endpoint.native
}

// fail posts no more of o. The first error stands.
func (o *operation) fail(err error) {
	o.Fail(err)
	o.endpoint.sequence.leaveQueue(o)
	o.self.stop()
}

// abandon ends o without waiting for the target's software. A transport that has the
// caller's buffer is still waited for.
func (o *operation) abandon(err error) {
	if o.Active() {
		o.abandoned = true
		o.fail(err)
		o.self.step()
	}
}

// drop ends o when the lanes are closed.
func (o *operation) drop(err error) {
	o.fail(err)
	o.self.forget()
	o.self.step()
}

// GiveUp implements [core.Operation], for an operation that lends no buffer to a transport.
func (o *operation) GiveUp(ctx context.Context) { o.abandon(ctx.Err()) }

// settle finishes and retires o if it can. inFlight says whether any of it is on the wire.
// No transport has the caller's buffer. It may recycle o.
func (o *operation) settle(inFlight bool) {
	if o.entry.Listed() {
		return
	}
	if o.Active() && (!inFlight || o.abandoned) {
		o.Finish()
	}
	if inFlight {
		return
	}
	if o.replay != nil {
		o.endReplay()
	}
	s := &o.endpoint.sequence
	ordered := o.order.In(&s.started)
	o.order.Leave()
	o.Retire()
	if ordered {
		s.advance()
	}
}
