package core

import (
	"context"
	"errors"

	"github.com/ucxgo/ucxgo/ucp/internal/list"
)

// drain is the request of a shutdown. It waits until all protocols are idle, and then
// flushes the lanes. An endpoint's drains run one after the other.
type drain struct {
	Request
	link  list.Link[*drain]
	flush LaneFlush
}

func (e *Endpoint) startDrain() *drain {
	d := new(drain)
	e.worker.Start(&d.Request, d, "close", e)
	d.Uncounted()
	e.drains.Push(&d.link, d)
	e.Watch()
	e.advanceDrain()
	e.PostPending()
	return d
}

// BecameIdle is called by a protocol whose [Status.Busy] has changed to false.
func (e *Endpoint) BecameIdle() {
	if !e.drains.Empty() {
		// Not at once, as the operation may be passing on to another protocol.
		e.worker.Later(e.advanceDrain)
	}
}

func (e *Endpoint) advanceDrain() {
	d := e.drains.Front()
	if d != nil && e.err == nil && !d.flush.Running() && !e.Status().Busy {
		d.flush.Start(e, flushWithOutbox, e.unflushed, d)
	}
}

// Continue implements [Continuation], for the flush.
func (d *drain) Continue(err error) {
	e := d.endpoint
	if d.Active() && errors.Is(err, ErrStartOver) {
		e.advanceDrain()
		return
	}
	if d.Active() {
		d.Fail(err)
		d.Finish()
	}
	d.link.Leave()
	d.Retire()
	e.advanceDrain()
}

// GiveUp implements [Operation].
func (d *drain) GiveUp(ctx context.Context) { d.abandon(ctx.Err()) }

// abandon finishes the request at once. A flush that is in flight keeps it from retiring.
func (d *drain) abandon(err error) {
	if d.Active() {
		d.Fail(err)
		d.Finish()
	}
	d.flush.Stop()
	if !d.flush.Running() {
		d.Continue(nil)
	}
}

func (d *drain) drop(err error) {
	d.flush.Drop()
	d.Continue(err)
}

// Recycle implements [Operation].
func (*drain) Recycle() {}

// draining reports whether a shutdown is waiting for a drain.
func (e *Endpoint) draining() bool {
	for d := range e.drains.All() {
		if d.Active() {
			return true
		}
	}
	return false
}
