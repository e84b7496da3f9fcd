package msg

import (
	"math"

	"github.com/ucxgo/ucxgo/internal/cpu/fault"
	"github.com/ucxgo/ucxgo/internal/cpu/memcopy"
	"github.com/ucxgo/ucxgo/internal/cpu/race"
	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/match"
	"github.com/ucxgo/ucxgo/ucp/internal/spin"
	"github.com/ucxgo/ucxgo/ucp/internal/stats"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
)

// A receive first looks at the next message in the ring that brought the last ones. If that
// is its match, it goes straight to the caller's buffer, with no request, no table and no
// poll of other transports. Anything else stays in the ring for the next poll.

// direct is a worker's state for such receives.
type direct struct {
	// hot is the endpoint whose ring that is, or nil.
	hot *endpoint
	// streak rises with each message in a row from hot, and falls with each wait in vain.
	// From minStreak on, a blocking receive waits for that ring alone at first.
	streak int
	// justSent is set from a blocking send until the next receive, which is then likely to
	// be for the answer.
	justSent bool
	// streaming is set if the last blocking receive did not have to wait.
	streaming bool
	answer    spin.Lead
}

const (
	minStreak   = 4
	maxStreak   = 24
	missPenalty = 8
	// hotPolls take about a microsecond.
	hotPolls = 48
	// A receiver that has caught up with a stream pauses to let it get ahead again.
	// Otherwise each poll would take the cache line that the sender is writing.
	streamPauses = 12
)

// noteMessage follows a message that a poll has brought from e.
func (d *direct) noteMessage(e *endpoint) {
	if d.hot == e {
		d.streak = min(d.streak+1, maxStreak)
		return
	}
	d.streak = 0
	if e.rings != nil {
		d.hot = e
	}
}

func (d *direct) isHot(ce *core.Endpoint) bool { return d.hot != nil && d.hot.core == ce }

// awaitHot comes before a blocking receive looks at the hot ring, and reports whether it
// may. It polls that ring for a moment, unless others rely on this worker's polling.
func (w *Worker) awaitHot(box *inbox) bool {
	d := &w.direct
	answer := d.justSent
	d.justSent = false
	if w.core.HeldBack() {
		return false
	}
	r := d.hot.rings
	if !answer && r.Rx.Ready() {
		d.streaming = true
		return true
	}
	if d.streak < minStreak || !w.core.MaySpin() || !box.messages.Empty() {
		return true
	}

	if answer {
		d.answer.Wait()
	} else if d.streaming {
		for range streamPauses {
			spin.Pause()
		}
	}
	d.streaming = false
	polls := 0
	for ; !r.Rx.Ready(); polls++ {
		if polls == hotPolls || w.core.LockWanted() {
			d.streak -= missPenalty
			break
		}
		spin.Pause()
	}
	d.streak = min(d.streak+1, maxStreak)
	if polls < hotPolls {
		w.core.SpinPaid()
	}
	if answer {
		r.Tx.Expect()
		d.answer.Learn(polls)
	}
	return true
}

// next is what a receive has found at the head of the hot ring.
type next uint8

const (
	nextOther  next = iota // nothing that it can take
	nextCopied             // its message, which is now in its buffer too
	nextOlder              // the message of an older receive
)

// copyTag looks at the hot ring, and leaves it as it is. The guard begins ahead of the wait,
// where its cost delays no answer.
func (w *Worker) copyTag(tag, mask uint64, buf []byte, blocking bool) (info Info, found next) {
	guard := fault.Begin()
	defer func() {
		if guard.End() {
			_ = fault.Of(recover()) // the general path finds it again, and reports it
		}
	}()
	box := &w.tagged
	mayPeek := !blocking || w.awaitHot(box)
	if mayPeek && (box.messages.Empty() || box.messages.Find(match.Pattern{Tag: tag, Mask: mask}) == nil) {
		message := w.direct.hot.rings.Rx.Peek(wire.IDTag)
		race.Sync()
		got, data, ok := wire.ParseTag(message)
		switch {
		case !ok:
		case box.receives.Wants(got, w.direct.hot.core.ID()):
			found = nextOlder
		case (got^tag)&mask == 0 && len(data) <= len(buf):
			memcopy.Copy(buf[:len(data)], data)
			info, found = Info{Tag: got, Length: len(data)}, nextCopied
		}
	}
	guard.Passed()
	return info, found
}

// recvTagDirect reports whether it has received a message. There is a hot ring.
func (w *Worker) recvTagDirect(tag, mask uint64, buf []byte, blocking bool) (Info, bool) {
	info, found := w.copyTag(tag, mask, buf, blocking)
	switch found {
	case nextOther:
		return Info{}, false
	case nextOlder:
		return w.recvTagBehind(tag, mask, buf)
	case nextCopied:
	}
	e := w.direct.hot
	rx := &e.rings.Rx
	rx.Skip(wire.TagHeader + info.Length)
	e.core.Heard()
	e.core.Traffic(stats.Received).Count(info.Length)
	grantDue, pollDue := e.window.passThrough(info.Length), w.core.CountShortcut()
	if grantDue || pollDue || rx.Due() {
		e.catchUp(pollDue)
	}
	return info, true
}

// recvTagBehind serves older receives first. Queuing behind them instead would keep a
// receiver that has fallen behind on the slow path.
func (w *Worker) recvTagBehind(tag, mask uint64, buf []byte) (Info, bool) {
	e := w.direct.hot
	r := e.rings
	for range core.PollEvery {
		got, _, ok := wire.ParseTag(r.Rx.Peek(wire.IDTag))
		if !ok || w.direct.hot != e {
			break
		}
		if !w.tagged.receives.Wants(got, e.core.ID()) {
			return w.recvTagDirect(tag, mask, buf, false)
		}
		wake, err := r.Rx.Read(e.core.Messages(), 1)
		if wake {
			r.Bell()
		}
		if err != nil { // the transport will find it too, and report it
			break
		}
	}
	return Info{}, false
}

// copyActive is copyTag for an active message. size is that of the whole message, or 0.
func (w *Worker) copyActive(id uint16, header, buf []byte) (size int, copiedHeader []byte) {
	guard := fault.Begin()
	defer func() {
		if guard.End() {
			_ = fault.Of(recover())
		}
	}()
	box := &w.active
	mayPeek := w.awaitHot(box)
	if mayPeek && (box.messages.Empty() || box.messages.Find(match.Pattern{Tag: uint64(id), Mask: math.MaxUint64}) == nil) {
		message := w.direct.hot.rings.Rx.Peek(wire.IDActive)
		race.Sync()
		got, sent, data, ok := wire.ParseActive(message)
		if ok && got == id && len(data) <= len(buf) && !box.receives.Wants(uint64(id), w.direct.hot.core.ID()) {
			memcopy.Copy(buf[:len(data)], data)
			copiedHeader = header[:0]
			if len(sent) > 0 {
				copiedHeader = append(copiedHeader, sent...)
			}
			size = len(message)
		}
	}
	guard.Passed()
	return size, copiedHeader
}

// recvActiveDirect is recvTagDirect for an active message. from is nil if it has received none.
func (w *Worker) recvActiveDirect(id uint16, header, buf []byte) (length int, _ []byte, from *core.Endpoint) {
	size, header := w.copyActive(id, header, buf)
	if size == 0 {
		return 0, nil, nil
	}
	e := w.direct.hot
	rx := &e.rings.Rx
	rx.Skip(size)
	length = size - wire.TagHeader - len(header)
	e.core.Heard()
	e.core.Traffic(stats.Received).Count(length)
	grantDue, pollDue := e.window.passThrough(size-wire.TagHeader), w.core.CountShortcut()
	if grantDue || pollDue || rx.Due() {
		e.catchUp(pollDue)
	}
	return length, header, e.core
}

// catchUp does what direct receives have put off: it grants credit, gives the ring's room
// back to the sender, and polls.
func (e *endpoint) catchUp(pollDue bool) {
	r := e.rings
	e.window.grant()
	if r.Rx.Due() {
		wake, _ := r.Rx.Read(nil, 0) // it reads no message, so it cannot fail
		if wake {
			r.Bell()
		}
	}
	if pollDue || e.core.Scheduled() {
		e.worker.core.Progress()
	}
}
