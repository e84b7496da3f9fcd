package ucp

import (
	"context"
	"fmt"
	"time"

	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
)

// cancelGrace is how long a device may keep the buffer of an operation that was
// given up, before the endpoint is failed to get it back.
const cancelGrace = 100 * time.Millisecond

// cancel gives o up, and returns once its buffers are the caller's again.
func (w *Worker) cancel(o *op, cause error) {
	if o.kind == kindTask {
		w.cancelTask(o, cause)
		return
	}
	// A message that has matched is lost unless it moves on, so it gets a while.
	if o.offered {
		o.withdraw(wire.Withdraw, cause)
	}
	if o.offered || o.kind == kindReceive && o.endpoint != nil {
		w.awaitBriefly(o)
	}
	if o.offered && o.keyed && !o.done && !o.endpoint.foreign {
		o.withdraw(wire.Recall, cause)
		w.awaitBriefly(o)
	}
	// Nothing else stops a sender that has the key to a receive's buffer.
	written := o.kind == kindReceive && o.keyed && !o.done
	if o.abandon(cause); !o.done && !written {
		w.awaitBriefly(o)
	}
	if !o.done || written {
		o.endpoint.fail(fmt.Errorf("%w: the endpoint was ended to take back the buffer of a %s that was given up",
			ucs.ErrPeerFailed, o.name))
	}
	w.settle()
	w.disarm()
}

func (w *Worker) awaitBriefly(o *op) {
	grace, stop := context.WithTimeout(context.Background(), cancelGrace)
	defer stop()
	w.await(grace, o)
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
