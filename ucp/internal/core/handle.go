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

// Handle returns the handle for a caller who will wait later.
func (r *Request) Handle() Handle { return Handle{r, r.generation} }

// unclaimed reports whether h names a request that nobody has begun to wait for.
func (h Handle) unclaimed() bool {
	return h.request.generation == h.id && h.request.holder == unclaimed
}

// Redeem is all of Wait for a ticket, while no send is held back. It reports whether it
// has used the handle up.
func (h Handle) Redeem() bool {
	return h.id&ticketBit != 0 && !h.request.worker.HeldBack() && h.request.worker.tickets.redeem(h.id)
}

// Wait is [Request.Await], and uses the handle up. Unless the operation had succeeded at
// its start, it is passed to collect, if that is not nil, for reading the result.
func (h Handle) Wait(ctx context.Context, collect func(Operation)) error {
	r := h.request
	if r == nil {
		return ErrStale
	}
	w := r.worker
	if h.id&ticketBit != 0 {
		if w.HeldBack() {
			w.endBurst()
		}
		if !w.tickets.redeem(h.id) {
			return ErrStale
		}
		return nil
	}

	w.Lock()
	if w.HeldBack() {
		w.Progress()
		w.poller.disarm()
	}
	if !h.unclaimed() {
		w.UnlockUnchanged()
		return ErrStale
	}
	var err error
	if r.state != requestRetired || r.err != nil {
		err = r.Await(ctx)
	}
	race.Sync()
	if collect != nil {
		if _, trivial := r.operation.(*instant); !trivial {
			collect(r.operation)
		}
	}
	r.Release()
	w.UnlockUnchanged()
	return err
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
