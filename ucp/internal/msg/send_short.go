package msg

import (
	"context"

	"github.com/ucxgo/ucxgo/internal/cpu/fault"
	"github.com/ucxgo/ucxgo/internal/cpu/race"
	"github.com/ucxgo/ucxgo/internal/ring"
	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/mem"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/uct"
)

// A message that can leave at once in one packet needs no request. It is written straight
// to the ring where the transport lends one. At these sizes each call costs a tenth of the
// time, which is why these functions are flat.

// canSendAtOnce reports whether a message is eager, fits one packet and need not queue.
func (e *endpoint) canSendAtOnce(size int) bool {
	return size <= e.maxShort && e.outgoing.Empty() && e.credit.covers(size)
}

// SendShort is Send for a message that has only one word ahead of its data: a tag if id is
// [wire.IDTag], and the id of an active message if it is [wire.IDActive].
func SendShort(ctx context.Context, ce *core.Endpoint, id uint8, head uint64, data []byte) error {
	if ctx.Err() != nil {
		return Send(ctx, ce, outgoing(id, head, data))
	}
	w, sent := ce.Worker(), false
	w.Lock()
	e, opened := ce.OpenedProtocol(slot).(*endpoint)
	if opened && e.canSendAtOnce(len(data)) {
		race.Sync()
		if r := e.rings; r != nil && r.Polled {
			sent = writeShort(r, id, head, data)
			if sent && r.Tx.Flush() {
				r.Bell()
			}
		} else if ce.Can(core.SingleLane) { // or else an active message needs a footer
			sent = ce.Messages().SendShort(id, head, data, 0)
		}
	}
	if !sent {
		w.Unlock()
		return Send(ctx, ce, outgoing(id, head, data))
	}
	ce.MarkUnflushed(ce.Messages().Set())
	e.countEager(len(data), 0)
	e.worker.direct.justSent = true
	w.PollIfDue()
	w.Unlock()
	return nil
}

// StartSendShort starts a SendShort.
func StartSendShort(ce *core.Endpoint, id uint8, head uint64, data []byte) (core.Handle, error) {
	w, sent := ce.Worker(), false
	w.Lock()
	e, opened := ce.OpenedProtocol(slot).(*endpoint)
	ticket := w.NextTicket()
	if opened && ticket != 0 && e.canSendAtOnce(len(data)) {
		race.Sync()
		if r := e.rings; r != nil && r.Polled && w.InTicketBurst() {
			w.HoldBack()
			sent = writeShort(r, id, head, data)
		} else if ce.Can(core.SingleLane) {
			var flags uct.Flags
			if w.InTicketBurst() || w.InRequestBurst() {
				flags = w.HoldBack()
			}
			sent = ce.Messages().SendShort(id, head, data, flags)
		}
	}
	if !sent {
		w.Unlock()
		return StartSend(ce, outgoing(id, head, data))
	}
	ce.MarkUnflushed(ce.Messages().Set())
	e.countEager(len(data), 0)
	h := w.TakeTicket(ticket)
	w.SetLastStarted(h)
	w.PollIfDue()
	w.Unlock()
	return h, nil
}

func outgoing(id uint8, head uint64, data []byte) *Outgoing {
	return &Outgoing{Active: id == wire.IDActive, Tag: head, Data: mem.Contiguous(data)}
}

// writeShort is [core.Lane.SendShort] for a ring, which it leaves as it was after a fault.
// Send then finds that again, and reports it.
func writeShort(r *ring.Duplex, id uint8, head uint64, data []byte) (sent bool) {
	guard := fault.Begin()
	defer func() {
		if guard.End() {
			_ = fault.Of(recover())
		}
	}()
	sent = r.Tx.WriteShort(id, head, data)
	guard.Passed()
	return sent
}
