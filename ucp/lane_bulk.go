package ucp

import (
	"github.com/ucxgo/ucxgo/internal/cpu/fault"
	"github.com/ucxgo/ucxgo/internal/cpu/race"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/uct"
)

// A transport over a stream moves long payloads with no buffer of its own: it
// splits them on the way out, and places them on the way in.

// sendSplit sends the start of payload, as [bulk.Splitter] does, and returns how
// much that was.
func (l *lane) sendSplit(id uint8, header []byte, counter int, payload []byte) (int, bool) {
	n := min(len(payload), l.conn.MaxMessage()-len(header))
	if n == len(payload) || l.splitter == nil {
		return n, l.send(id, header, payload[:n], 0)
	}
	race.Sync()
	room := l.conn.MaxMessage() - len(header)
	payload = payload[:min(len(payload), maxDelayed*room)]
	fault.Touch(payload)
	l.endpoint.worker.calling = l
	n, err := l.splitter.SendSplit(id, header, counter, payload)
	return n, l.sent(id, err)
}

// sendPart sends the start of the rest of data as one or more [wire.Part]s, and
// returns how much that was: a packet, or up to about budget bytes.
func (l *lane) sendPart(id uint8, of uint64, data *vector, offset, rest, budget int) (int, bool) {
	w, room := l.endpoint.worker, l.conn.MaxMessage()-wire.PartHeader
	payload := data.run(offset, min(rest, max(budget, room)))
	if len(payload) < min(rest, room) {
		payload = data.view(offset, min(rest, room), &w.scratch)
	}
	return l.sendSplit(id, wire.Part{Of: of, Offset: uint64(offset)}.Append(w.header[:0]), wire.PartCounter, payload)
}

// moreIf is for a message that has another right behind it. Should that one be
// refused, its endpoint stays busy, so a poll follows.
func moreIf(follows bool) uct.Flags {
	if follows {
		return uct.More
	}
	return 0
}

// Place implements [bulk.Placer]. Whatever is wrong with a message shows in Receive.
func (l *lane) Place(id uint8, head []byte, length int) (skip int, buf []byte) {
	e := l.endpoint
	race.Sync()
	switch {
	case !e.listening() || l != e.messages && !e.foreign:
	case id == wire.IDData:
		skip, buf = wire.PartHeader, e.placeData(head, length-wire.PartHeader)
	case e.foreign:
	case id == wire.IDPut:
		skip, buf = wire.PutHeader, e.placePut(head, length-wire.PutHeader)
	case id == wire.IDGetReply:
		skip, buf = wire.PartHeader, e.placeGet(head, length-wire.PartHeader)
	}
	if buf != nil {
		e.hear(id)
	}
	return skip, buf
}

// Release implements [bulk.Placer].
func (l *lane) Release() {
	if e := l.endpoint; e.placing {
		e.placing = false
		e.worker.context.endServing()
	}
}

// Placed implements [bulk.Placer].
func (l *lane) Placed(id uint8, head []byte, length int, whole bool) {
	e, ok := l.endpoint, true
	race.Sync()
	switch {
	case !e.listening():
		return
	case id == wire.IDPut:
		ok = e.placedPut(head, whole, length)
	case id == wire.IDGetReply:
		ok = e.placedGet(head, length-wire.PartHeader, whole)
	default:
		e.placedData(head, length-wire.PartHeader, whole)
	}
	if e.heard = true; !ok {
		e.violation("a bad put or answer to a get")
	}
}
