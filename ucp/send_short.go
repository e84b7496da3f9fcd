package ucp

import (
	"context"
	"encoding/binary"

	"github.com/ucxgo/ucxgo/internal/cpu/fault"
	"github.com/ucxgo/ucxgo/internal/cpu/race"
	"github.com/ucxgo/ucxgo/internal/cpu/word"
	"github.com/ucxgo/ucxgo/internal/ring"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/uct"
)

// The short way for a message that can leave at once in one packet. It makes no op,
// and writes to a ring itself where the transport lends one. At these sizes each
// call costs a tenth of the time, which is why the functions are flat.

// ready reports whether a message is eager, fits one packet and need not queue.
func (e *Endpoint) ready(size int) bool {
	m := e.mail
	return m != nil && size <= m.quick && m.outgoing.head == nil && m.credit.covers(size) && e.err == nil && !e.closing
}

// sendShort sends a message that has one word ahead of its data.
func (e *Endpoint) sendShort(ctx context.Context, id uint8, head uint64, data []byte) error {
	w, sent := e.worker, false
	if ctx.Err() != nil {
		return e.send(ctx, short(id, head, data))
	}
	w.mu.Lock()
	if e.ready(len(data)) {
		race.Sync()
		if r := e.messages.rings; r == nil || !r.Polled {
			sent = e.postShort(id, head, data, 0)
		} else if sent = writeShort(r, id, head, data); sent && r.Tx.Flush() {
			r.Bell()
		}
	}
	if !sent {
		w.unlock()
		return e.send(ctx, short(id, head, data))
	}
	e.spend(len(data))
	w.spoke = true
	w.keepUp()
	w.unlock()
	return nil
}

// startShort is sendShort for a non-blocking send.
func (e *Endpoint) startShort(id uint8, head uint64, data []byte) (Request, error) {
	w, sent := e.worker, false
	w.mu.Lock()
	ticket := w.tickets.next()
	if ticket != 0 && e.ready(len(data)) {
		race.Sync()
		if r := e.messages.rings; r != nil && r.Polled && w.tickets.open(w.lastSend) {
			word.Release(&w.gathered, 1)
			sent = writeShort(r, id, head, data)
		} else {
			sent = e.postShort(id, head, data, w.gather())
		}
	}
	if !sent {
		w.unlock()
		return e.startSend(short(id, head, data))
	}
	e.spend(len(data))
	w.tickets.take(ticket)
	w.lastSend = ticket
	w.keepUp()
	w.unlock()
	return Request{w, ticket}, nil
}

func short(id uint8, head uint64, data []byte) *letter {
	return &letter{Envelope: wire.Envelope{Active: id == wire.IDActive, Tag: head}, data: whole(data)}
}

func (e *Endpoint) postShort(id uint8, head uint64, data []byte, flags uct.Flags) (sent bool) {
	header := binary.LittleEndian.AppendUint64(e.worker.header[:0], head)
	if !e.foreign {
		_ = e.worker.guard(func() { sent = e.messages.send(id, header, data, flags) }) // the long way reports it
	}
	return sent
}

// writeShort leaves the ring as it was if data faults, and the long way then reports that.
func writeShort(r *ring.Duplex, id uint8, head uint64, data []byte) (sent bool) {
	_ = fault.Catch(func() { sent = r.Tx.WriteShort(id, head, data) })
	return sent
}

func (e *Endpoint) spend(size int) {
	m := e.mail
	m.credit.add(-1, -size)
	e.unseen |= m.lane
	e.stats.Eager.add(size)
}
