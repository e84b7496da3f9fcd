package msg

import (
	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/settings"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
)

// quota is an amount of unmatched messages.
type quota struct{ messages, bytes int }

// messageWeight is about what holding a message costs beside its bytes.
const messageWeight = 256

func quotaOf(window int) quota { return quota{window / messageWeight, window} }

func (q *quota) add(messages, bytes int) { q.messages, q.bytes = q.messages+messages, q.bytes+bytes }

// quarters returns n/4 of q.
func (q *quota) quarters(n int) quota { return quota{q.messages * n / 4, q.bytes * n / 4} }

// covers reports whether q has room for one more message.
func (q *quota) covers(bytes int) bool { return q.messages > 0 && q.bytes >= bytes }

func (q *quota) exceeds(limit quota) bool {
	return q.messages > limit.messages || q.bytes > limit.bytes
}

func (q *quota) asCredit() wire.Control {
	return wire.Control{Kind: wire.Credit, Messages: uint64(q.messages), Bytes: uint64(q.bytes)}
}

func receiveCredit(ce *core.Endpoint, m wire.Control) bool {
	if m.Messages > settings.MaxWindow || m.Bytes > settings.MaxWindow {
		return false
	}
	e := stateOf(ce)
	e.credit.add(int(m.Messages), int(m.Bytes))
	e.outgoing.Resume()
	return true
}

// window bounds what an endpoint holds of its peer's messages. A peer that takes credits
// keeps to it by itself. Any other is paused while it is over the limit.
type window struct {
	endpoint *endpoint
	limit    quota // zero while the [backlog] withholds it
	held     quota // what the peer has sent, and has not been given back
	freed    quota // the part of that which we no longer hold
	// No credit is due until more than grantAbove is held.
	grantAbove quota
	// grantIn is after how many polls a peer that is running out gets its credit, or 0.
	grantIn int
	stored  int // bytes in the buffers of the endpoint's descriptors
}

func (w *window) withheld() bool { return w.limit == quota{} }

// admits reports whether the peer had the credit for a message that has come, or needs none.
func (w *window) admits(bytes int) bool {
	return w.held.messages < w.limit.messages && w.held.bytes+bytes <= w.limit.bytes || !w.endpoint.core.Can(core.Credits)
}

// charge notes that we hold such a message.
func (w *window) charge(bytes int) {
	w.held.add(1, bytes)
	if w.endpoint.core.Can(core.Credits) {
		w.grant()
	} else {
		w.checkOverrun()
	}
}

// refund notes that we no longer hold a message.
func (w *window) refund(bytes int) {
	switch e := w.endpoint; {
	case e.orphans != nil:
	case e.core.Can(core.Credits):
		w.freed.add(1, bytes)
		w.grant()
	default:
		w.held.add(-1, -bytes)
		w.pace()
	}
}

// passThrough is charge and refund for a message that was never held. It reports whether
// to call grant, which is left to the caller so that passThrough is inlined.
func (w *window) passThrough(bytes int) (grantDue bool) {
	w.held.add(1, bytes)
	w.freed.add(1, bytes)
	return w.held.exceeds(w.grantAbove)
}

// grantPolls is how long freeing must pause before a peer gets less than a quarter.
const grantPolls = 256

// grant gives back what was freed, a quarter of the window at a time. Old messages may keep
// a quarter from ever adding up, so a peer that is running out gets less. But it gets that
// only once freeing has paused: a grant for each message would slow down the very receiver
// that has fallen behind.
func (w *window) grant() {
	switch worker := w.endpoint.worker; {
	case w.freed.exceeds(w.grantAbove):
		w.sendCredit()
	case w.freed.messages > 0 && w.held.exceeds(worker.limit.quarters(3)):
		if w.grantIn == 0 {
			worker.core.AfterEachPoll(w)
		}
		w.grantIn = grantPolls
	}
}

// Polled implements [core.PollHook].
func (w *window) Polled(bool) (again bool) {
	w.grantIn--
	if w.grantIn == 0 {
		w.sendCredit()
	}
	return w.grantIn > 0
}

func (w *window) sendCredit() {
	if ce := w.endpoint.core; w.freed.messages > 0 && ce.Err() == nil {
		ce.Messages().QueueControl(w.freed.asCredit())
		w.held.add(-w.freed.messages, -w.freed.bytes)
		w.freed = quota{}
	}
}

// pace pauses a peer that takes no credits while it is over the limit.
func (w *window) pace() {
	if ce := w.endpoint.core; !ce.Can(core.Credits) {
		ce.SetCongested(slot, w.held.exceeds(w.limit))
	}
}

// checkOverrun fails such a peer if it has gone on in spite of that.
func (w *window) checkOverrun() {
	e := w.endpoint
	actual := quota{w.held.messages, w.stored}
	if !e.core.Can(core.Credits) && actual.exceeds(quotaOf(e.worker.limit.bytes+core.MaxOverrun)) {
		e.core.Overrun()
	}
}
