package ucp

import (
	"context"
	"fmt"

	"github.com/ucxgo/ucxgo/ucp/internal/grace"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
)

// cancel gives o up, and returns once its buffers are the caller's again.
func (w *Worker) cancel(ctx context.Context, o *op) {
	cause, graces := ctx.Err(), w.context.graces
	await := func(grace context.Context) { w.await(grace, o) }
	if o.kind == kindTask {
		w.cancelTask(ctx, o)
		return
	}
	// A message that has matched is lost unless it moves on, so it gets a while.
	if o.offered {
		o.withdraw(wire.Withdraw, cause)
	}
	if o.offered || o.kind == kindReceive && o.endpoint != nil {
		graces.Wait(ctx, grace.Message, await)
	}
	if o.offered && o.keyed && !o.done && !o.endpoint.foreign {
		o.withdraw(wire.Recall, cause)
		graces.Wait(ctx, grace.Recall, await)
	}
	// Nothing else stops a sender that has the key to a receive's buffer.
	written := o.kind == kindReceive && o.keyed && !o.done
	if o.abandon(cause); !o.done && !written {
		graces.WaitForDevice(ctx, o.oldestEpoch(), await)
	}
	if !o.done || written {
		o.endpoint.fail(fmt.Errorf("%w: the endpoint was ended to take back the buffer of a %s that was given up",
			ucs.ErrPeerFailed, o.name))
	}
	w.settle()
	w.disarm()
}

// oldestEpoch says since when a device has had a part of o.
func (o *op) oldestEpoch() uint64 {
	oldest := o.worker.context.graces.Epoch()
	if f := o.fragments.front(); f != nil {
		oldest = f.epoch
	}
	for _, child := range o.children.items() {
		oldest = min(oldest, child.oldestEpoch())
	}
	return oldest
}

// abandon ends o without waiting for the target's software.
func (o *op) abandon(err error) {
	if o.done {
		return
	}
	switch o.kind {
	case kindConnect:
		o.endpoint.fail(err)
	case kindImport:
		o.result.remote.shut()
	case kindSend:
		if o.message != 0 && o.endpoint.err == nil {
			o.detach()
			return
		}
		if o.keyed && o.endpoint.foreign {
			o.endpoint.abort(0) // or C could read bytes from after the send
		} else if o.offered {
			o.withdraw(wire.Recall, err)
		}
	default:
	}
	o.place.Remove()
	o.abandoned = true
	o.stop(err)
	if o.children.empty() {
		o.step()
		return
	}
	for _, child := range o.children.items() { // the last to end moves o on
		child.abandon(err)
	}
}

// abandonSoon is abandon for a handler, which may run while a part of o is being posted.
func (o *op) abandonSoon(err error) {
	if o.err == nil && !o.done {
		o.err = err
	}
	w, id := o.worker, o.id
	w.later(func() {
		if same := w.ops.find(id); same != nil {
			same.abandon(err)
		}
	})
}
