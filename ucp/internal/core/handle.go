package core

import (
	"context"
	"fmt"

	"github.com/ucxgo/ucxgo/internal/cpu/race"
	"github.com/ucxgo/ucxgo/ucs"
)

// Handle names one use of a [Request], or a ticket. It is ucp.Request. Its methods take
// the lock where they need it.
type Handle struct {
	request *Request
	id      uint64 // the request's generation, or a ticket
}

// ErrStale is the error of waiting for a handle that names nothing.
var ErrStale error = &ucs.OpError{
	Op:  "wait",
	Err: fmt.Errorf("%w: the request was never started, or has been waited for", ucs.ErrInvalid),
}

// Handle returns the handle for a caller who will wait later. That caller's Unlock, which
// must follow, runs the jobs that the request has so far.
func (r *Request) Handle() Handle {
	if r.takesJobs && len(r.worker.jobs.pending) > 0 {
		r.worker.jobs.starter = r
	}
	return Handle{r, r.generation}
}

// unclaimed reports whether h names a request that nobody has begun to wait for.
func (h Handle) unclaimed() bool {
	return h.request.generation == h.id && h.request.holder == unclaimed
}

// succeeded reports whether Wait has nothing to do but to release the request.
func (h Handle) succeeded() bool {
	r := h.request
	return h.unclaimed() && r.state == requestRetired && r.plain() && !r.worker.HeldBack()
}

// Redeem is all of Wait for a ticket, while no send is held back. It reports whether it
// has used the handle up.
func (h Handle) Redeem() bool {
	return h.id&ticketBit != 0 && !h.request.worker.HeldBack() && h.request.worker.tickets.redeem(h.id)
}

// Wait is [Request.Await] for an operation that has no result, and uses the handle up.
func (h Handle) Wait(ctx context.Context) error {
	r := h.request
	if h.id&ticketBit != 0 || r == nil {
		if redeemed := h.Redeem(); redeemed {
			return nil
		}
		return h.redeemSlowly()
	}
	w := r.worker
	w.Lock()
	if !h.succeeded() {
		return h.waitAndUnlock(ctx)
	}
	race.Sync()
	requestStates.Move(&r.state, requestFree)
	r.reset()
	r.operation.Recycle()
	w.UnlockUnchanged()
	return nil
}

func (h Handle) waitAndUnlock(ctx context.Context) error {
	w := h.request.worker
	stale, err := h.await(ctx)
	if !stale {
		h.request.Release()
	}
	w.UnlockUnchanged()
	return err
}

// Claim is Wait for an operation that has a result. If it returns that operation, the lock is
// held: read the result, and call [Handle.ReleaseAndUnlock]. If it returns neither an operation nor an
// error, the operation had succeeded at its start.
func (h Handle) Claim(ctx context.Context) (op Operation, err error) {
	r := h.request
	if h.id&ticketBit != 0 || r == nil {
		return nil, h.redeemSlowly()
	}
	r.worker.Lock()
	if !h.succeeded() {
		var stale bool
		stale, err = h.await(ctx)
		if stale {
			r.worker.UnlockUnchanged()
			return nil, err
		}
	}
	race.Sync()
	if _, isInstant := r.operation.(*instant); isInstant {
		h.ReleaseAndUnlock()
		return nil, nil
	}
	return r.operation, err
}

// ReleaseAndUnlock follows Claim.
func (h Handle) ReleaseAndUnlock() {
	r, w := h.request, h.request.worker
	if r.state == requestRetired && r.plain() {
		requestStates.Move(&r.state, requestFree)
		r.reset()
		r.operation.Recycle()
	} else {
		r.Release()
	}
	w.UnlockUnchanged()
}

// await is what a wait does under the lock unless the request has succeeded.
func (h Handle) await(ctx context.Context) (stale bool, err error) {
	r, w := h.request, h.request.worker
	if w.HeldBack() {
		w.Progress()
		w.poller.disarm()
	}
	if !h.unclaimed() {
		return true, ErrStale
	}
	err = r.Await(ctx)
	race.Sync()
	return false, err
}

// redeemSlowly is a wait for a handle that is a ticket, or zero.
func (h Handle) redeemSlowly() error {
	if h.request == nil {
		return ErrStale
	}
	w := h.request.worker
	if w.HeldBack() {
		w.endBurst()
	}
	if redeemed := w.tickets.redeem(h.id); !redeemed {
		return ErrStale
	}
	return nil
}

// Ready reports whether Wait would return at once. It polls if not.
func (h Handle) Ready() bool {
	r := h.request
	if r == nil || h.id&ticketBit != 0 {
		return true
	}
	w := r.worker
	w.Lock()
	if r.generation == h.id && r.Active() {
		w.poller.visits++ // the caller polls, so the background goroutine need not
		w.Progress()
		if r.Active() && w.claimJobs(r) {
			w.runJobsFor(context.Background(), r)
		}
	}
	ready := r.generation != h.id || !r.Active()
	w.Unlock()
	return ready
}

// Succeeded returns a handle for an operation that has succeeded at its start. It is for
// a caller that does not hold the lock.
func (w *Worker) Succeeded() Handle {
	if id := w.tickets.issue(); id != 0 {
		return Handle{&w.requests.ticketed, id}
	}
	w.Lock()
	h := w.newInstant()
	w.UnlockUnchanged()
	return h
}

// SucceededLocked is Succeeded for a caller that holds the lock.
func (w *Worker) SucceededLocked() Handle {
	if id := w.NextTicket(); id != 0 {
		return w.TakeTicket(id)
	}
	return w.newInstant()
}

// NextTicket returns the ticket that the lock's holder may take, or 0 if there is none.
func (w *Worker) NextTicket() uint64 { return w.tickets.next() }

// TakeTicket takes the ticket that NextTicket has just returned.
func (w *Worker) TakeTicket(id uint64) Handle {
	w.tickets.take(id)
	return Handle{&w.requests.ticketed, id}
}

// instant stands in for a ticket when all are out.
type instant struct{ Request }

func (w *Worker) newInstant() Handle {
	op := w.requests.instant.Get()
	w.Start(&op.Request, op, "", nil)
	op.Complete(nil)
	return op.Handle()
}

// GiveUp implements [Operation]. The request is never active.
func (*instant) GiveUp(context.Context) {}

// Recycle implements [Operation].
func (op *instant) Recycle() { op.worker.requests.instant.Put(op) }
