package core

import (
	"encoding/binary"
	"errors"

	"github.com/ucxgo/ucxgo/internal/cpu/fault"
	"github.com/ucxgo/ucxgo/internal/cpu/race"
	"github.com/ucxgo/ucxgo/internal/uctext/bulk"
	"github.com/ucxgo/ucxgo/ucp/internal/mem"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// headSize is the length of the header of [Lane.SendShort].
const headSize = 8

// MaxSplit is the most messages that one call of [Lane.SendSplit] makes.
const MaxSplit = 32

// MaxMessage is the most that one message on the lane holds, with its header.
func (l *Lane) MaxMessage() int { return l.conn.MaxMessage() }

// Splits reports whether [Lane.SendSplit] can send several messages in one call.
func (l *Lane) Splits() bool { return l.splitter != nil }

// Send reports whether a message has left. If the transport has done anything but ask us
// to try again, the lane fails. A payload of a caller's needs [Worker.Guard].
func (l *Lane) Send(id uint8, header, payload []byte, flags uct.Flags) bool {
	if !l.logAdmits() {
		return false
	}
	l.lend(payload)
	if l.copies {
		return l.sent(id, l.sendAndCopy(id, header, payload, flags))
	}
	err := l.conn.Send(id, header, payload, flags)
	if l.log != nil && err == nil {
		l.log.retained++
	}
	return l.sent(id, err)
}

// sendAndCopy is apart so that other lanes save no slices across the transport's call.
func (l *Lane) sendAndCopy(id uint8, header, payload []byte, flags uct.Flags) error {
	err := l.conn.Send(id, header, payload, flags)
	if l.log != nil && err == nil {
		l.log.add(id, header, payload)
	}
	return err
}

// SendShort is Send for a header of one word, and has its own guard. It reports false for a
// fault too. The caller marks the lane as unflushed.
func (l *Lane) SendShort(id uint8, head uint64, payload []byte, flags uct.Flags) (sent bool) {
	w := l.endpoint.worker
	header := w.header[:headSize]
	binary.LittleEndian.PutUint64(header, head)
	if len(payload) > len(w.header)-headSize {
		_ = w.Guard(func() { sent = l.Send(id, header, payload, flags) })
		return sent
	}
	if !l.logAdmits() {
		return false
	}
	// A copy of a few bytes costs less than guarding the transport's call.
	copied := w.header[headSize:][:len(payload)]
	if err := fault.Copy(copied, payload); err != nil {
		return false
	}
	race.Sync()
	if err := l.conn.Send(id, header, copied, flags); err != nil {
		return l.sent(id, err)
	}
	if l.log != nil {
		l.logSent(id, w.header[:headSize+len(payload)], nil)
	}
	w.scheduler.posts++
	return true
}

// lend comes before the transport gets a payload. Touching it finds a bad buffer while
// the transport can still be spared the fault.
func (l *Lane) lend(payload []byte) {
	race.Sync()
	fault.Touch(payload)
	l.endpoint.worker.calling = l
}

// sent takes a transport's answer to a message.
func (l *Lane) sent(id uint8, err error) bool {
	e := l.endpoint
	e.worker.calling = nil
	if err != nil {
		l.notSent(err)
		return false
	}
	e.worker.scheduler.posts++
	if wire.Delivers(id) {
		e.unflushed |= l.Set()
	}
	return true
}

func (l *Lane) notSent(err error) {
	if errors.Is(err, uct.ErrBusy) {
		l.full = true
	} else if repaired := l.repairAfter(err); !repaired {
		l.outbox = outbox{}
		l.fail(err)
	}
}

// SendSplit sends the start of payload in one message or, as [bulk.Splitter] does, in
// several. It returns how much that was.
func (l *Lane) SendSplit(id uint8, header []byte, counter int, payload []byte, flags uct.Flags) (n int, sent bool) {
	room := l.MaxMessage() - len(header)
	if len(payload) <= room || l.splitter == nil {
		n = min(len(payload), room)
		return n, l.Send(id, header, payload[:n], flags)
	}
	payload = payload[:min(len(payload), MaxSplit*room)]
	if !l.logAdmits() {
		return 0, false
	}
	l.lend(payload)
	n, err := l.splitter.SendSplit(id, header, counter, payload)
	if l.log != nil && err == nil {
		l.log.addSplit(id, header, counter, payload[:n], room)
	}
	return n, l.sent(id, err)
}

// SendPart sends the start of the rest bytes of data at offset, as [wire.Part]s of the
// peer's message or request of. It returns how much that was: a packet, or up to a whole
// turn's bytes, as cutting it to what is left of the budget would cost a second system call.
func (l *Lane) SendPart(id uint8, of uint64, data *mem.Buffer, offset, rest int, budget *Budget) (n int, sent bool) {
	w, room := l.endpoint.worker, l.MaxMessage()-wire.PartHeader
	payload := data.Run(offset, min(rest, max(turnBytes, room)))
	if len(payload) < min(rest, room) {
		payload = data.View(offset, min(rest, room), &w.Scratch)
	}
	header := wire.Part{Of: of, Offset: uint64(offset)}.Append(w.Header())
	n, sent = l.SendSplit(id, header, wire.PartCounter, payload, 0)
	if sent {
		budget.Charge(n)
	}
	return n, sent
}

// MoreIf returns the flags of a message that may have another right behind it. Should that
// one be refused, its endpoint stays scheduled, so the poll that [uct.More] needs follows.
func MoreIf(follows bool) uct.Flags {
	if follows {
		return uct.More
	}
	return 0
}

// SendsZeroCopy reports whether the lane has [Lane.SendZeroCopy].
func (l *Lane) SendsZeroCopy() bool {
	_, ok := l.conn.(uct.ZeroCopySender)
	return ok
}

// SendZeroCopy is [uct.ZeroCopySender.SendZeroCopy].
func (l *Lane) SendZeroCopy(m *uct.Message, c uct.Completion) (done bool, err error) {
	if !l.logAdmits() {
		return false, uct.ErrBusy
	}
	l.lend(m.Payload)
	l.endpoint.unflushed |= l.Set()
	done, err = l.conn.(uct.ZeroCopySender).SendZeroCopy(m, c)
	if l.log != nil && err == nil {
		l.logSent(m.ID, m.Header, m.Payload)
	}
	return l.posted(done, err)
}

// Put is [uct.TransferEndpoint.Put].
func (l *Lane) Put(t *uct.Transfer, c uct.Completion) (done bool, err error) {
	l.endpoint.worker.calling = l
	return l.posted(l.transfers.Put(t, c))
}

// Get is [uct.TransferEndpoint.Get].
func (l *Lane) Get(t *uct.Transfer, c uct.Completion) (done bool, err error) {
	l.endpoint.worker.calling = l
	return l.posted(l.transfers.Get(t, c))
}

// SafeTransfers returns the transport's own Put and Get if they are [uct.Caps.FaultSafe], and
// so need no guard. After an error from those, try [Lane.Put] or [Lane.Get], which handle it.
func (l *Lane) SafeTransfers() uct.TransferEndpoint {
	if !l.Iface.Caps.FaultSafe {
		return nil
	}
	return l.transfers
}

// Copier returns the transport as a [bulk.Copier], or nil.
func (l *Lane) Copier() bulk.Copier { return l.copier }

// Poster returns the transport as a [uct.Poster], or nil. A fault in it leaves the lane usable.
func (l *Lane) Poster() uct.Poster { return l.poster }

// Atomic is [uct.AtomicEndpoint.Atomic].
func (l *Lane) Atomic(a *uct.Atomic, c uct.Completion) (done bool, err error) {
	return l.posted(l.atomics.Atomic(a, c))
}

// Importer returns the lane's way to import keys, or nil if it carries only messages.
func (l *Lane) Importer() uct.Importer {
	if !l.Iface.Caps.HasRMA() {
		return nil
	}
	importer, _ := l.conn.(uct.Importer)
	return importer
}

// posted takes a transport's answer to an operation that has a completion.
func (l *Lane) posted(done bool, err error) (bool, error) {
	w := l.endpoint.worker
	w.calling = nil
	switch {
	case err == nil:
		w.scheduler.posts++
	case errors.Is(err, uct.ErrBusy):
		l.full = true
		err = uct.ErrBusy
	case errors.Is(err, ucs.ErrPeerFailed) || l.broken != nil:
		if repaired := l.repairAfter(err); repaired {
			return false, uct.ErrBusy
		}
		l.fail(err)
	}
	return done, err
}

// Guard runs f, which reads or writes a caller's buffers, and turns a fault into an error.
// A transport that the fault has left halfway through a call cannot be used again, so its
// lane is closed at once. That is rare, as payloads are touched beforehand.
func (w *Worker) Guard(f func()) error {
	err := fault.Catch(f)
	if w.calling != nil {
		w.abortCall(err)
	}
	return err
}

func (w *Worker) abortCall(err error) {
	l := w.calling
	w.calling = nil
	l.endpoint.Fail(l.PeerFailed(err))
	l.endpoint.notify(LanesClosing)
	l.Close()
}
