package msg

import (
	"errors"
	"slices"

	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/orphans"
	"github.com/ucxgo/ucxgo/ucp/internal/settings"
	"github.com/ucxgo/ucxgo/ucp/internal/stats"
	"github.com/ucxgo/ucxgo/ucs"
)

// backlog bounds the orphans: the unreceived messages of endpoints that have ended. While
// they exceed the limit, new peers get no window, or each could leave another behind.
type backlog struct {
	worker  *Worker
	ledger  *orphans.Ledger
	waiting []*endpoint // for their windows
	retry   ucs.Timer
}

const (
	// orphanWindows is the limit, in windows of one endpoint.
	orphanWindows = 4
	// endpointWeight is about what an endpoint that has ended holds.
	endpointWeight = 4 << 10
)

func (b *backlog) init(w *Worker) {
	b.worker = w
	b.ledger = orphans.NewLedger(w.core.Clock, orphanWindows*w.limit.bytes, w.core.Settings.PeerTimeout)
}

func (b *backlog) stop() {
	if b.retry != nil {
		b.retry.Stop()
	}
}

func (d *recvDesc) group() orphans.Group {
	return orphans.Group{Sender: d.from.orphans, Kind: orphans.Kind{Active: d.Active, Tag: d.Tag}}
}

func (d *recvDesc) weight() int { return max(d.charge, messageWeight) }

// adopt takes the unmatched messages of an endpoint that has ended.
func (b *backlog) adopt(e *endpoint) {
	e.orphans = b.ledger.NewSender(endpointWeight + e.core.Status().Buffered)
	for d := range e.unmatched.All() {
		b.ledger.Add(d.group(), d.weight())
	}
}

// remove follows an orphan's leaving the inbox.
func (b *backlog) remove(d *recvDesc) {
	b.ledger.Remove(d.group(), d.weight())
	b.openWindows()
}

// OfferWindow returns the window of a peer that has just connected to us. The caller holds
// the lock.
func (w *Worker) OfferWindow(ce *core.Endpoint) int {
	b := &w.backlog
	if b.ledger.Excess() <= 0 {
		return w.limit.bytes
	}
	e := stateOf(ce)
	e.window.limit = quota{}
	b.waiting = append(b.waiting, e)
	w.core.Later(b.makeRoom)
	return 0
}

// makeRoom discards what the program does not receive, if that keeps a peer waiting.
func (b *backlog) makeRoom() {
	b.waiting = slices.DeleteFunc(b.waiting, func(e *endpoint) bool { return e.core.Err() != nil })
	if len(b.waiting) > 0 && b.ledger.Excess() > 0 {
		b.discard()
	}
	b.openWindows()

	w := b.worker.core
	switch pause := b.ledger.Patience() / 2; {
	case len(b.waiting) == 0:
	case b.retry != nil:
		b.retry.Reset(pause)
	default:
		b.retry = w.Clock.AfterFunc(pause, func() {
			w.Lock()
			defer w.Unlock()
			b.makeRoom()
		})
	}
}

func (b *backlog) discard() {
	groups := b.ledger.ChooseDiscards()
	if len(groups) == 0 {
		return
	}
	w := b.worker
	var lost stats.Traffic
	var example orphans.Kind
	for _, d := range append(w.tagged.messages.All(), w.active.messages.All()...) {
		if g := d.group(); groups[g] {
			lost.Count(int(d.Length))
			example, d.from.lostOrphans = g.Kind, true
			d.dequeue()
			d.release()
		}
	}
	w.core.Counters.Traffic[stats.Discarded].Add(lost)
	name := "tag"
	if example.Active {
		name = "active_id"
	}
	w.core.Log.Warn("discarded messages of closed endpoints that the program does not receive; see "+settings.MaxUnexpected.Name(),
		zap.Uint64("messages", lost.Ops), zap.Uint64("bytes", lost.Bytes), zap.Uint64(name, example.Tag))
}

// openWindows lets the waiting peers send, if there is room. One that cannot be sent a
// credit yet waits for the end of its handshake.
func (b *backlog) openWindows() {
	if b.ledger.Excess() > 0 {
		return
	}
	limit := b.worker.limit
	b.waiting = slices.DeleteFunc(b.waiting, func(e *endpoint) bool {
		switch ce := e.core; {
		case ce.Err() != nil:
		case !ce.Can(core.Credits):
			e.window.limit = limit
			e.window.pace()
		case ce.Established():
			e.window.limit = limit
			ce.Messages().QueueControl(limit.asCredit())
		default:
			return false
		}
		return true
	})
}

// CheckRoom says why the worker takes no more peers that take no credits. Such a peer is
// paused if it gets no window, but only after its first messages. The caller holds the lock.
func (w *Worker) CheckRoom() error {
	b := &w.backlog
	if b.ledger.Excess() > core.MaxOverrun {
		b.discard()
	}
	if b.ledger.Excess() <= core.MaxOverrun {
		return nil
	}
	return errors.New("too many messages of closed endpoints have not been received; see " + settings.MaxUnexpected.Name())
}
