package ucp

import (
	"context"
	"fmt"

	"github.com/ucxgo/ucxgo/ucp/internal/match"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
)

// inbox holds a worker's unmatched receives and messages of one kind.
type inbox struct {
	receives match.Receives[op]
	messages match.Messages[arrival]
}

// destination is what a receive brings: a buffer, and with claim the right to
// leave a message that does not fit for a later Read.
type destination struct {
	data   vector
	claim  bool
	header []byte
}

func (w *Worker) inboxOf(v *wire.Envelope) *inbox {
	if v.Active {
		return &w.active
	}
	return &w.tagged
}

func (w *Worker) receive(ctx context.Context, box *inbox, tag, mask uint64, d *destination) (result, error) {
	if err := ctx.Err(); err != nil {
		return result{}, w.wrap("receive", err)
	}
	w.mu.Lock()
	return w.receiveLocked(ctx, box, tag, mask, d)
}

// receiveLocked and startReceiveLocked give the lock up.
func (w *Worker) receiveLocked(ctx context.Context, box *inbox, tag, mask uint64, d *destination) (result, error) {
	defer w.unlock()
	o, err := w.newReceive(box, tag, mask, d)
	if err != nil {
		return result{}, err
	}
	return w.consume(ctx, o)
}

func (w *Worker) startReceive(box *inbox, tag, mask uint64, d *destination) (Request, error) {
	w.mu.Lock()
	return w.startReceiveLocked(box, tag, mask, d)
}

func (w *Worker) startReceiveLocked(box *inbox, tag, mask uint64, d *destination) (Request, error) {
	defer w.unlock()
	o, err := w.newReceive(box, tag, mask, d)
	if err != nil {
		return Request{}, err
	}
	return o.request(), nil
}

func (w *Worker) newReceive(box *inbox, tag, mask uint64, d *destination) (*op, error) {
	w.keepUp()
	if err := w.usable(); err != nil {
		return nil, w.wrap("receive", err)
	}
	o := w.newOp(nil, kindReceive, "receive")
	o.data, o.claim, o.Header = d.data, d.claim, d.header[:cap(d.header)]
	o.leaseData()
	if a := box.messages.Find(tag, mask); a != nil {
		e := a.from
		w.backlog.orphans.Taken(a.group(), mask)
		a.dequeue()
		a.match(o)
		e.pumpNow()
	} else {
		box.receives.Add(&o.place, o, tag, mask)
	}
	return o, nil
}

// closeInboxes fails the receives that nothing has matched.
func (w *Worker) closeInboxes() {
	for _, o := range append(w.tagged.receives.All(), w.active.receives.All()...) {
		o.abandon(fmt.Errorf("the worker was %w", ucs.ErrClosed))
	}
}
