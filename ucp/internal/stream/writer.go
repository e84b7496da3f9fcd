package stream

import (
	"fmt"

	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/list"
	"github.com/ucxgo/ucxgo/ucp/internal/settings"
	"github.com/ucxgo/ucxgo/ucp/internal/stats"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// writer is the sending half of a stream.
type writer struct {
	endpoint *core.Endpoint
	queue    core.Queue
	writes   list.List[*op]
	credit   int // bytes that the peer has room for, if it grants credits
	shut     bool
}

func (w *writer) start(o *op) {
	err := w.endpoint.Usable()
	if err == nil && w.shut {
		err = fmt.Errorf("the stream was %w for writing", ucs.ErrClosed)
	}
	if err != nil {
		o.end(err)
		return
	}
	w.writes.Push(&o.link, o)
	w.endpoint.Watch()
	w.queue.Push(&o.entry, o)
}

// Post implements [core.Work], for a write.
func (o *op) Post(budget *core.Budget) error {
	ce, w := o.stream.core, &o.stream.writer
	lane, traffic := ce.Messages(), ce.Traffic(stats.Stream)
	room := lane.MaxMessage() - wire.StreamHeader
	for o.moved < o.Lease.Len() {
		if w.credit <= 0 {
			return core.ErrWait
		}
		if budget.Spent() {
			return uct.ErrBusy
		}
		piece := o.Lease.Run(o.moved, min(room, w.credit))
		if sent := lane.Send(wire.IDStream, wire.AppendStream(ce.Worker().Header(), ce.Peer().Endpoint), piece, 0); !sent {
			return uct.ErrBusy
		}
		if o.moved == 0 {
			traffic.Ops++
		}
		traffic.Bytes += uint64(len(piece))
		o.moved += len(piece)
		budget.Charge(len(piece))
		if ce.Can(core.Credits) {
			w.credit -= len(piece)
		}
	}
	return nil
}

// Posted implements [core.Work].
func (o *op) Posted(err error) { o.end(err) }

func (w *writer) failAll(err error) {
	for !w.writes.Empty() {
		w.writes.Front().end(err)
	}
}

// shutDown takes the lock, and makes the peer read [io.EOF] after all that was written.
// Writes that still wait fail.
func (w *writer) shutDown() error {
	ce := w.endpoint
	ce.Worker().Lock()
	defer ce.Worker().Unlock()
	if !ce.Can(core.HalfClose) {
		return fmt.Errorf("%w: C UCX has no half-close", ucs.ErrUnsupported)
	}
	if err := ce.Usable(); err != nil || w.shut {
		return err
	}
	w.shut = true
	w.failAll(ucs.ErrClosed)
	ce.Messages().QueueControl(wire.Control{Kind: wire.StreamEnd})
	ce.MarkUnflushed(ce.Messages().Set())
	ce.PostPending()
	return nil
}

func receiveCredit(ce *core.Endpoint, m wire.Control) bool {
	if m.Messages > settings.MaxWindow || m.Bytes > settings.MaxWindow {
		return false
	}
	w := &streamOf(ce).writer
	w.credit += int(m.Bytes)
	w.queue.Resume()
	return true
}
