package ucp

import (
	"context"
	"encoding/binary"

	"github.com/ucxgo/ucxgo/internal/memcopy"
	"github.com/ucxgo/ucxgo/internal/race"
	"github.com/ucxgo/ucxgo/internal/word"
	"github.com/ucxgo/ucxgo/ucp/internal/spin"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/uct"
)

// The short ways for messages that fit one packet. They need no op, and do nothing
// at all if anything is unusual, so that the general way can follow. At these sizes
// each call costs a tenth of the time, which is why the functions are flat.
//
// A receive looks at the next message in the ring that brought the last ones. If
// that is its match, it goes straight to the caller's buffer.

// direct is a worker's state for such receives.
type direct struct {
	hot *Endpoint // one with rings, or nil
	// streak rises with each message in a row from hot, and falls with each wait in
	// vain. From hotStreak on, a receive waits for that ring alone at first.
	streak int
	// spoke is set from a blocking send until the next receive, which is then likely
	// to be answered too.
	spoke  bool
	answer spin.Lead
}

const (
	hotStreak   = 4
	maxStreak   = 24
	missPenalty = 8
	// hotPolls take about a microsecond.
	hotPolls = 48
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

// ready reports whether a message is eager, fits one packet and need not queue.
func (e *Endpoint) ready(size int) bool {
	m := e.mail
	return m != nil && size <= m.quick && m.outgoing.head == nil && m.credit.covers(size) && e.err == nil && !e.closing
}

// sendShort sends a message that has one word ahead of its data, or reports false.
func (e *Endpoint) sendShort(ctx context.Context, id uint8, head uint64, data []byte) (sent bool) {
	if ctx.Err() != nil {
		return false
	}
	w := e.worker
	w.mu.Lock()
	if e.ready(len(data)) {
		race.Sync()
		if r := e.messages.rings; r == nil || !r.Polled {
			sent = e.postShort(id, head, data, 0)
		} else if sent = r.Tx.WriteShort(id, head, data); sent && r.Tx.Flush() {
			r.Bell()
		}
	}
	if sent {
		e.spend(len(data))
		w.spoke = true
		w.keepUp()
	}
	w.unlock()
	return sent
}

// startShort is sendShort for a non-blocking send. It returns the request's id, or 0.
func (e *Endpoint) startShort(id uint8, head uint64, data []byte) (request uint64) {
	w := e.worker
	w.mu.Lock()
	if ticket := w.tickets.next(); ticket != 0 && e.ready(len(data)) {
		race.Sync()
		var sent bool
		if r := e.messages.rings; r != nil && r.Polled && w.tickets.open(w.lastSend) {
			word.Release(&w.gathered, 1)
			sent = r.Tx.WriteShort(id, head, data)
		} else {
			sent = e.postShort(id, head, data, w.gather())
		}
		if sent {
			e.spend(len(data))
			w.tickets.take(ticket)
			w.lastSend, request = ticket, ticket
			w.keepUp()
		}
	}
	if w.armed || len(w.chores) > 0 {
		w.unlock()
	} else {
		w.mu.Unlock()
	}
	return request
}

func (e *Endpoint) postShort(id uint8, head uint64, data []byte, flags uct.Flags) bool {
	header := binary.LittleEndian.AppendUint64(e.worker.header[:0], head)
	return !e.foreign && e.messages.send(id, header, data, flags)
}

func (e *Endpoint) spend(size int) {
	e.unseen |= 1 << (e.messages.index & 31)
	e.mail.credit.add(-1, -size)
}

// peek returns the hot ring's next message, if that has this id.
func (w *Worker) peek(id uint8) []byte {
	if e := w.hot; e != nil && e.err == nil {
		return e.messages.rings.Rx.Peek(id)
	}
	return nil
}

// awaitHot comes before the peek of a blocking receive. It polls the hot ring for a
// moment, unless others rely on this worker's progress.
func (w *Worker) awaitHot() {
	e, spoke := w.hot, w.spoke
	w.spoke = false
	if e == nil || w.streak < hotStreak || w.driving || w.parked+len(w.busy)+len(w.owing) > 0 || w.context.job.crowded {
		return
	}
	r, polls := e.messages.rings, 0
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
}

// take uses up the message of that length which peek has returned.
func (w *Worker) take(length int) {
	e := w.hot
	m, rx := e.mail, &e.messages.rings.Rx
	rx.Skip(length)
	e.heard = true
	m.held.add(1, length-wire.TagHeader)
	m.freed.add(1, length-wire.TagHeader)
	if w.shortcuts++; w.shortcuts >= pollEvery || rx.Due() || m.held.exceeds(w.context.grantAt) {
		w.catchBreath(e)
	}
}

// catchBreath does what take has put off.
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
func (w *Worker) recvTagDirect(tag, mask uint64, buf []byte, blocking bool) (TagInfo, bool) {
	box := &w.tagged
	if !box.messages.Empty() && box.messages.Find(tag, mask) != nil {
		return TagInfo{}, false
	}
	if blocking {
		if w.gathered.Load() != 0 {
			return TagInfo{}, false
		}
		w.awaitHot()
	}
	message := w.peek(wire.IDTag)
	race.Sync()
	got, data, ok := wire.ParseTag(message)
	if !ok || (got^tag)&mask != 0 || len(data) > len(buf) || box.receives.Wants(got) {
		return TagInfo{}, false
	}
	memcopy.Copy(buf[:len(data)], data)
	w.take(len(message))
	return TagInfo{Tag: got, Length: len(data)}, true
}

// recvActiveDirect is recvTagDirect for an active message.
func (w *Worker) recvActiveDirect(id uint16, header, buf []byte) (length int, _ []byte, from *Endpoint) {
	box := &w.active
	if !box.messages.Empty() && box.messages.Find(uint64(id), ExactMask) != nil || box.receives.Wants(uint64(id)) {
		return 0, nil, nil
	}
	if w.gathered.Load() != 0 {
		return 0, nil, nil
	}
	w.awaitHot()
	message := w.peek(wire.IDActive)
	race.Sync()
	got, sent, data, ok := wire.ParseActive(message)
	if !ok || got != id || len(data) > len(buf) {
		return 0, nil, nil
	}
	memcopy.Copy(buf[:len(data)], data)
	if header, from = header[:0], w.hot; len(sent) > 0 {
		header = append(header, sent...)
	}
	w.take(len(message))
	return len(data), header, from
}
