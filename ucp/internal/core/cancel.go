package core

import (
	"context"
	"fmt"

	"github.com/ucxgo/ucxgo/ucp/internal/grace"
	"github.com/ucxgo/ucxgo/ucs"
)

// Cancel gives up an active request whose caller's ctx has ended. It returns when the
// request has finished, and releases the lock meanwhile.
func (r *Request) Cancel(ctx context.Context) {
	if r.delegate != nil {
		r.delegate.GiveUp(ctx)
	} else {
		r.operation.GiveUp(ctx)
	}
	w := r.worker
	w.runPending() // tears the endpoint down, if that was the only way
	w.poller.disarm()
	if r.Active() {
		w.poller.wait(context.Background(), r) // for what runs outside the lock
	}
}

// WaitForGrace lets a request that is being given up go on for a grace, or until it has
// finished. It releases the lock meanwhile.
func (r *Request) WaitForGrace(ctx context.Context, kind grace.Kind) {
	w := r.worker
	w.Graces.Wait(ctx, kind, func(bounded context.Context) { w.poller.wait(bounded, r) })
}

// Lender is an operation that lends its caller's buffers to transports.
type Lender interface {
	// Lent reports whether a transport has any, and since which epoch of [grace.Budgets].
	Lent() (since uint64, lent bool)
}

// Epoch returns the current epoch, for a [Lender] to note.
func (w *Worker) Epoch() uint64 { return w.Graces.Epoch() }

// Reclaim takes back what a request that was given up has lent. If a device does not let go
// within its grace, its lane is closed. It releases the lock meanwhile.
func (r *Request) Reclaim(ctx context.Context, op Lender) {
	if !r.Active() {
		return
	}
	since, lent := op.Lent()
	if !lent {
		return
	}
	w := r.worker
	w.Graces.WaitForDevice(ctx, since, func(bounded context.Context) { w.poller.wait(bounded, r) })
	stillLent := func() bool {
		if !r.Active() { // op may have been recycled
			return false
		}
		_, lent := op.Lent()
		return lent
	}
	if e := r.endpoint; stillLent() && e.MayRepair() {
		e.breakLanes(fmt.Sprintf("take back the buffer of a %s that was given up", r.name))
	}
	if stillLent() {
		r.endEndpoint()
	}
}

// ReclaimByForce fails the request with err, and stops a peer that has the key to its buffer.
// It releases the lock meanwhile.
func (r *Request) ReclaimByForce(err error) {
	r.Fail(err)
	if r.endpoint.RevokesWrites() {
		r.revokeAndAwaitWrites()
	} else {
		r.endEndpoint()
	}
}

// endEndpoint is the one thing that always frees a buffer.
func (r *Request) endEndpoint() {
	r.endpoint.Fail(fmt.Errorf("%w: the endpoint was ended to take back the buffer of a %s that was given up",
		ucs.ErrPeerFailed, r.name))
}
