package core

import (
	"encoding/binary"

	"github.com/ucxgo/ucxgo/internal/cpu/memcopy"
	"github.com/ucxgo/ucxgo/internal/uctext/recovery"
	"github.com/ucxgo/ucxgo/ucp/internal/journal"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
)

// messageLog carries an endpoint's messages over from one message lane to the next. Each side
// counts what it has received, and keeps what it has sent until the other's count covers that.
// No message has a number on the wire: a lane delivers in order, and loses only its tail.
type messageLog struct {
	sent journal.Journal
	// retained counts the messages behind those, which only the transport has.
	retained uint64
	// held is set while a new message must wait for something below, or for older messages.
	held bool
	// awaitsResume is set until the peer's Resume has come, and resume is ours until it has left.
	awaitsResume bool
	resume       []byte
	// piecesSent is how much has left of an unsent message that is too long for the lane.
	piecesSent int

	received uint64
	// unreported is the charge of the messages that the peer has not been told of.
	unreported, reportAt int
	pieces               []byte
}

const (
	// The peer is told the count after reportAt bytes, for which each message counts as
	// messageCharge more. An endpoint that has fallen quiet tells it from reportQuietAt on.
	reportAt, reportQuietAt, messageCharge = 256 << 10, 32 << 10, 1 << 10
	// maxLogged is more than a path holds. Beyond it only the outbox is sent.
	maxLogged = 128 << 20
	// maxPieced bounds a message that comes in pieces.
	maxPieced = 16 << 20
)

// add notes a message that has left. It needs [Worker.Guard] for a caller's payload.
func (g *messageLog) add(id uint8, header, payload []byte) {
	record := g.sent.Reserve(len(header) + len(payload))
	memcopy.Copy(record[:len(header)], header)
	memcopy.Copy(record[len(header):], payload)
	g.sent.Commit(id, len(record))
}

// addSplit is add for the messages of [bulk.Splitter].
func (g *messageLog) addSplit(id uint8, header []byte, counter int, payload []byte, room int) {
	first := binary.LittleEndian.Uint64(header[counter:])
	for offset := 0; offset < len(payload); offset += room {
		part := payload[offset:min(offset+room, len(payload))]
		record := g.sent.Reserve(len(header) + len(part))
		memcopy.Copy(record[copy(record, header):], part)
		binary.LittleEndian.PutUint64(record[counter:], first+uint64(offset))
		g.sent.Commit(id, len(record))
	}
}

// logSent follows a message that the transport has taken.
func (l *Lane) logSent(id uint8, header, payload []byte) {
	if l.copies {
		l.log.add(id, header, payload)
	} else {
		l.log.retained++
	}
}

// carryLog makes l the lane of a log.
func (l *Lane) carryLog(g *messageLog) {
	_, retains := l.conn.(recovery.Retainer)
	l.log, l.copies, l.rings = g, !retains, nil
	g.reportAt = reportAt
	if retains { // the peer's log then holds only what it has sent again
		g.reportAt *= 16
	}
}

// takeBack adds what a [recovery.Retainer] has kept. Its oldest may be from the log itself.
func (g *messageLog) takeBack(last []recovery.Message) {
	kept := min(uint64(len(last)), g.retained)
	if kept < g.retained {
		g.sent.Skip(g.retained - kept)
	}
	for _, m := range last[len(last)-int(kept):] {
		g.add(m.ID, nil, m.Data)
	}
	g.retained = 0
}

// takeOver adds the messages of an outbox, which the next lane may be too small for.
func (g *messageLog) takeOver(o *outbox) {
	for !o.empty() {
		id, data, _ := o.front()
		g.add(id, nil, data)
		o.records.Next(recordHeader + len(data))
	}
}

// logAdmits reports whether a new message may go to the transport.
func (l *Lane) logAdmits() bool {
	g := l.log
	return g == nil || !g.held && g.sent.Size() < maxLogged
}

// caughtUp sends what must precede all new messages, and reports whether nothing of that is left.
func (l *Lane) caughtUp() bool { return l.log == nil || !l.log.held || l.resend() }

func (l *Lane) resend() (done bool) {
	g := l.log
	if g.resume != nil {
		if sent := l.sent(wire.IDControl, l.conn.Send(wire.IDControl, g.resume, nil, 0)); !sent {
			return false
		}
		g.resume = nil
	}
	for budget := Budget(turnBytes); !g.awaitsResume && g.sent.Behind() && !budget.Spent(); {
		id, data := g.sent.Unsent()
		if sent := l.resendOne(id, data); !sent {
			return false
		}
		budget.Charge(len(data))
		g.sent.Advance()
	}
	g.held = g.awaitsResume || g.sent.Behind()
	return !g.held
}

// resendOne cuts a message that is too long for the lane into pieces. The last ends with its id.
func (l *Lane) resendOne(id uint8, data []byte) (sent bool) {
	g := l.log
	if g.piecesSent == 0 && len(data) <= l.MaxMessage() {
		return l.sent(id, l.conn.Send(id, nil, data, 0))
	}
	for {
		piece := data[g.piecesSent:min(g.piecesSent+l.MaxMessage()-wire.PieceHeader, len(data))]
		m := wire.Control{Kind: wire.Piece, Last: len(piece) == 0}
		if m.Last {
			piece = []byte{id}
		}
		var header [wire.PieceHeader]byte // the worker's may be in use
		if sent := l.sent(id, l.conn.Send(wire.IDControl, m.Append(header[:0]), piece, 0)); !sent {
			return false
		}
		if m.Last {
			g.piecesSent = 0
			return true
		}
		g.piecesSent += len(piece)
	}
}

// count notes a whole message, and reports whether the peer should be told. g may be nil.
func (g *messageLog) count(length int) (reportDue bool) {
	if g == nil {
		return false
	}
	g.received++
	g.unreported += length + messageCharge
	return g.unreported >= g.reportAt
}

func (l *Lane) countReceived(length int) {
	if reportDue := l.log.count(length); reportDue {
		l.reportReceived()
	}
}

func (l *Lane) reportReceived() {
	l.log.unreported = 0
	l.QueueControl(wire.Control{Kind: wire.Received, Messages: l.log.received})
}

// receiveLogged is [Lane.Receive] for all but the usual message. A Resume and a Piece belong to
// the lane, and do not count.
func (l *Lane) receiveLogged(id uint8, data []byte) {
	var kind wire.Kind
	if id == wire.IDControl && len(data) > 0 {
		kind = wire.Kind(data[0])
	}
	switch kind {
	case wire.Piece:
		l.receivePiece(data)
	case wire.Resume:
		l.endpoint.Dispatch(id, data)
	default:
		l.countReceived(len(data))
		l.endpoint.Dispatch(id, data)
	}
}

func (l *Lane) receivePiece(data []byte) {
	e, g := l.endpoint, l.log
	e.Heard()
	switch m, valid := wire.ParseControl(data); {
	case !valid || len(data) == wire.PieceHeader || len(g.pieces) > maxPieced:
		e.badMessage(wire.IDControl)
	case m.Last:
		whole := g.pieces
		g.pieces = nil
		l.countReceived(len(whole))
		e.Dispatch(data[wire.PieceHeader], whole)
	default:
		g.pieces = append(g.pieces, data[wire.PieceHeader:]...)
	}
}
