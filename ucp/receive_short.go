package ucp

import (
	"github.com/ucxgo/ucxgo/internal/cpu/fault"
	"github.com/ucxgo/ucxgo/internal/cpu/memcopy"
	"github.com/ucxgo/ucxgo/internal/cpu/race"
	"github.com/ucxgo/ucxgo/ucp/internal/spin"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
)

// The short way for a receive: it looks at the next message in the ring that brought
// the last ones. If that is its match, it goes straight to the caller's buffer, with
// no op, no table and no poll of other transports. Anything else stays for Progress.

// direct is a worker's state for such receives.
type direct struct {
	hot *Endpoint // one with rings, or nil
	// streak rises with each message in a row from hot, and falls with each wait in
	// vain. From hotStreak on, a receive waits for that ring alone at first.
	streak int
	// spoke is set from a blocking send until the next receive, which is then likely
	// to be answered too.
	spoke bool
	// streaming is set if the last blocking receive did not have to wait.
	streaming bool
	answer    spin.Lead
}

const (
	hotStreak   = 4
	maxStreak   = 24
	missPenalty = 8
	// hotPolls take about a microsecond.
	hotPolls = 48
	// A receiver that has caught up with a stream lets it get ahead again, or each
	// poll would take the line that the sender is writing.
	streamPauses = 12
)

// heat follows a message that Progress has brought from e.
func (w *Worker) heat(e *Endpoint) {
	if w.hot == e {
		w.streak = min(w.streak+1, maxStreak)
		return
	}
	if w.streak = 0; e.messages.rings != nil {
		w.hot = e
	}
}

// awaitHot comes before a blocking receive looks at the hot ring, and reports whether
// it may. It polls the ring for a moment, unless others rely on this worker's progress.
func (w *Worker) awaitHot(box *inbox) bool {
	e, spoke := w.hot, w.spoke
	if w.spoke = false; e == nil || w.gathered.Load() != 0 {
		return false
	}
	r, polls := e.messages.rings, 0
	if !spoke && r.Rx.Ready() {
		w.streaming = true
		return true
	}
	needed := w.driving || w.parked+len(w.busy)+len(w.owing) > 0
	if w.streak < hotStreak || needed || w.core.Shared() || w.context.job.crowded || !box.messages.Empty() {
		return true
	}
	if w.streaming && !spoke {
		for range streamPauses {
			spin.Pause()
		}
	}
	w.streaming = false
	if spoke {
		w.answer.Wait()
	}
	for ; !r.Rx.Ready(); polls++ {
		if polls == hotPolls || w.mu.Wanted() {
			w.streak -= missPenalty
			break
		}
		spin.Pause()
	}
	if w.streak = min(w.streak+1, maxStreak); spoke {
		r.Tx.Expect()
		w.answer.Learn(polls)
	}
	return true
}

// took notes a message that was received from the ring, and reports whether credit
// may be due.
func (e *Endpoint) took(size int) bool {
	m := e.mail
	m.held.add(1, size)
	m.freed.add(1, size)
	e.heard = true
	return m.held.exceeds(m.grantAt)
}

// catchBreath does what a direct receive has put off.
func (w *Worker) catchBreath(e *Endpoint) {
	e.grant()
	if r := e.messages.rings; r.Rx.Due() {
		if wake, _ := r.Rx.Read(nil, 0); wake {
			r.Bell()
		}
	}
	if w.shortcuts >= pollEvery || e.scheduled {
		w.progress()
	}
}

// recvTagDirect reports whether it has received a message.
func (w *Worker) recvTagDirect(tag, mask uint64, buf []byte) (TagInfo, bool) {
	box, e := &w.tagged, w.hot
	if e == nil || e.err != nil || !box.messages.Empty() && box.messages.Find(tag, mask) != nil {
		return TagInfo{}, false
	}
	rx := &e.messages.rings.Rx
	message := rx.Peek(wire.IDTag)
	race.Sync()
	got, data, ok := wire.ParseTag(message)
	if ok && box.receives.Wants(got) {
		return w.recvTagBehind(tag, mask, buf)
	}
	if !ok || (got^tag)&mask != 0 || len(data) > len(buf) {
		return TagInfo{}, false
	}
	if fault.Copy(buf[:len(data)], data) != nil {
		return TagInfo{}, false
	}
	rx.Skip(len(message))
	e.stats.Received.add(len(data))
	if w.shortcuts++; e.took(len(data)) || rx.Due() || w.shortcuts >= pollEvery {
		w.catchBreath(e)
	}
	return TagInfo{Tag: got, Length: len(data)}, true
}

// recvTagBehind serves older receives first. Queuing behind them instead would keep
// a receiver that has fallen behind on the slow way.
func (w *Worker) recvTagBehind(tag, mask uint64, buf []byte) (TagInfo, bool) {
	e := w.hot
	r := e.messages.rings
	for range pollEvery {
		got, _, ok := wire.ParseTag(r.Rx.Peek(wire.IDTag))
		if !ok || e.err != nil {
			break
		}
		if !w.tagged.receives.Wants(got) {
			return w.recvTagDirect(tag, mask, buf)
		}
		wake, err := r.Rx.Read(e.messages, 1)
		if wake {
			r.Bell()
		}
		if err != nil { // for the transport to find
			break
		}
	}
	return TagInfo{}, false
}

// recvActiveDirect is recvTagDirect for an active message.
func (w *Worker) recvActiveDirect(id uint16, header, buf []byte) (length int, _ []byte, from *Endpoint) {
	box, e := &w.active, w.hot
	if e == nil || e.err != nil || !box.messages.Empty() && box.messages.Find(uint64(id), ExactMask) != nil {
		return 0, nil, nil
	}
	rx := &e.messages.rings.Rx
	message := rx.Peek(wire.IDActive)
	race.Sync()
	got, sent, data, ok := wire.ParseActive(message)
	if !ok || got != id || len(data) > len(buf) || box.receives.Wants(uint64(id)) {
		return 0, nil, nil
	}
	if fault.Catch(func() {
		memcopy.Copy(buf[:len(data)], data)
		if header = header[:0]; len(sent) > 0 {
			header = append(header, sent...)
		}
	}) != nil {
		return 0, nil, nil
	}
	rx.Skip(len(message))
	e.stats.Received.add(len(data))
	if w.shortcuts++; e.took(len(data)+len(sent)) || rx.Due() || w.shortcuts >= pollEvery {
		w.catchBreath(e)
	}
	return len(data), header, e
}
