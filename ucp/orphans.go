package ucp

import (
	"slices"

	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/ucp/internal/orphans"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
)

// backlog bounds the unreceived messages of endpoints that have ended. While they exceed
// the limit, new peers get no window, or each could leave another behind.
type backlog struct {
	orphans *orphans.Ledger
	waiting []*Endpoint // for their windows
	retry   ucs.Timer
}

const (
	orphanWindows = 4
	// endpointWeight is about what an endpoint that has ended holds.
	endpointWeight = 4 << 10
)

func (a *arrival) group() orphans.Group {
	return orphans.Group{Sender: a.from.mail.sender, Kind: orphans.Kind{Active: a.Active, Tag: a.Tag}}
}

func (a *arrival) weight() int { return max(a.charge, messageWeight) }

// orphan hands the unmatched messages of an endpoint that has ended to the worker.
func (e *Endpoint) orphan() {
	m, ledger := e.mail, e.worker.backlog.orphans
	m.sender = ledger.NewSender(endpointWeight + m.stream.buffer.Cap())
	for n := m.unmatched.head; n != nil; n = n.next {
		ledger.Add(n.item.group(), n.item.weight())
	}
}

// dequeue takes a message out of the inbox, and reports whether it was there.
func (a *arrival) dequeue() bool {
	if !a.place.Remove() {
		return false
	}
	a.unmatched.leave()
	if b := &a.from.worker.backlog; a.from.mail.sender != nil {
		b.orphans.Remove(a.group(), a.weight())
		b.openWindows()
	}
	return true
}

// offerWindow returns the window of a peer that has just connected to us.
func (e *Endpoint) offerWindow() int {
	w := e.worker
	if w.backlog.orphans.Excess() <= 0 {
		return w.context.window.bytes
	}
	e.windowless = true
	w.backlog.waiting = append(w.backlog.waiting, e)
	w.later(w.makeRoom)
	return 0
}

func (e *Endpoint) window() quota {
	if e.windowless {
		return quota{}
	}
	return e.worker.context.window
}

// makeRoom discards what the program does not receive, if that keeps a peer waiting.
func (w *Worker) makeRoom() {
	b := &w.backlog
	b.waiting = slices.DeleteFunc(b.waiting, func(e *Endpoint) bool { return e.err != nil })
	if len(b.waiting) > 0 && b.orphans.Excess() > 0 {
		w.discard(b.orphans.ChooseDiscards())
	}
	b.openWindows()
	switch pause := b.orphans.Patience() / 2; {
	case len(b.waiting) == 0:
	case b.retry != nil:
		b.retry.Reset(pause)
	default:
		b.retry = w.context.clock.AfterFunc(pause, func() {
			w.mu.Lock()
			defer w.unlock()
			w.makeRoom()
		})
	}
}

func (w *Worker) discard(groups map[orphans.Group]bool) {
	if len(groups) == 0 {
		return
	}
	var lost Traffic
	var example orphans.Kind
	for _, a := range append(w.tagged.messages.All(), w.active.messages.All()...) {
		if g := a.group(); groups[g] {
			lost.add(int(a.Length))
			example = g.Kind
			a.dequeue()
			a.release()
		}
	}
	w.ended.add(Stats{Discarded: lost})
	name := "tag"
	if example.Active {
		name = "active_id"
	}
	w.context.log.Warn("discarded messages of closed endpoints that the program does not receive; see "+unexpectedKey.Name(),
		zap.Uint64("messages", lost.Ops), zap.Uint64("bytes", lost.Bytes), zap.Uint64(name, example.Tag))
}

// openWindows lets the waiting peers send, if there is room. One that is still in its
// wireup waits for the next call.
func (b *backlog) openWindows() {
	if b.orphans.Excess() > 0 {
		return
	}
	b.waiting = slices.DeleteFunc(b.waiting, func(e *Endpoint) bool {
		switch window := e.worker.context.window; {
		case e.err != nil:
		case e.foreign:
			e.windowless = false
			e.throttle()
		case e.wiring != nil:
			return false
		default:
			e.windowless = false
			e.messages.control(wire.Control{Kind: wire.Credit, Messages: uint64(window.messages), Bytes: uint64(window.bytes)})
		}
		return true
	})
}

// overfull says why a worker takes no new C peers, or is empty. One that has no window
// is paused, but only after its first messages.
func (w *Worker) overfull() string {
	if b := &w.backlog; b.orphans.Excess() > maxOverrun {
		w.discard(b.orphans.ChooseDiscards())
	}
	if w.backlog.orphans.Excess() <= maxOverrun {
		return ""
	}
	return "too many messages of closed endpoints have not been received; see " + unexpectedKey.Name()
}
