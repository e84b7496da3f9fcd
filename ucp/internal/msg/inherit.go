package msg

import (
	"github.com/ucxgo/ucxgo/ucp/internal/core"
)

// Inherit gives heir the unmatched messages of an endpoint that stood in for it while their
// sender was unknown. They are all eager and whole, and neither endpoint has failed. The
// caller holds the lock.
func (w *Worker) Inherit(heir, standIn *core.Endpoint) {
	e := stateOf(heir)
	// The heir's own are queued again too, so that they stay behind the older ones.
	for _, d := range append(stateOf(standIn).unmatched.Snapshot(), e.unmatched.Snapshot()...) {
		d.dequeue()
		if d.from != e {
			d.moveTo(e)
		}
		d.matchOrQueue(w.inboxOf(d.Active).receives.Take(d.Tag, heir.ID()))
	}
}

// moveTo charges d to another endpoint's window.
func (d *recvDesc) moveTo(e *endpoint) {
	stored := len(d.Header) + len(d.data)
	d.from.window.stored -= stored
	d.from.window.refund(d.charge)
	d.from = e
	e.window.stored += stored
	e.window.charge(d.charge)
}
