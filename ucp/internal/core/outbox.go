package core

import (
	"bytes"
	"encoding/binary"

	"github.com/ucxgo/ucxgo/internal/cpu/race"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
)

// outbox holds copies of a lane's small messages that wait for no data and no credit,
// such as acknowledgements. They leave in order, ahead of all queues.
type outbox struct {
	// records has, for each message, its id, its length in 4 bytes, and its bytes.
	records bytes.Buffer
}

const (
	recordHeader = 5
	// maxOutbox is more than a peer that keeps to its windows can make us owe it.
	maxOutbox = 1 << 30
	// maxKeptOutbox bounds the memory of an empty one.
	maxKeptOutbox = 32 << 10
)

func (o *outbox) empty() bool { return o.records.Len() == 0 }

func (o *outbox) add(id uint8, data []byte) {
	header := [recordHeader]byte{id}
	binary.LittleEndian.PutUint32(header[1:], uint32(len(data)))
	o.records.Write(header[:])
	o.records.Write(data)
}

// front returns the oldest message, and whether another follows it.
func (o *outbox) front() (id uint8, data []byte, more bool) {
	b := o.records.Bytes()
	end := recordHeader + int(binary.LittleEndian.Uint32(b[1:]))
	return b[0], b[recordHeader:end], end < len(b)
}

func (o *outbox) takeOver(other *outbox) { o.records.Write(other.records.Bytes()) }

// Queue copies a message into the lane's outbox. It may be called from a handler.
func (l *Lane) Queue(id uint8, data []byte) {
	if l.conn == nil {
		return
	}
	e := l.endpoint
	l.outbox.add(id, data)
	e.schedule()
	if l.outbox.records.Len() > maxOutbox || l.log != nil && l.log.sent.Size() > maxOutbox {
		e.Violation("requests without reading the answers")
	}
}

// QueueControl is Queue for a control message.
func (l *Lane) QueueControl(m wire.Control) {
	l.Queue(wire.IDControl, m.Append(l.endpoint.worker.Header()))
}

// signal sends a sign of life, unless a message is waiting to leave anyway.
func (l *Lane) signal(kind wire.Kind) {
	if l.outbox.empty() {
		l.QueueControl(wire.Control{Kind: kind})
	}
}

// SendQueued sends what the transport takes of the outbox, and reports whether that is empty.
func (l *Lane) SendQueued() bool {
	for l.caughtUp() {
		if l.outbox.empty() {
			return true
		}
		id, data, more := l.outbox.front()
		race.Sync()
		err := l.conn.Send(id, nil, data, MoreIf(more)) // even if the log is full
		if l.log != nil && err == nil {
			l.logSent(id, nil, data)
		}
		if sent := l.sent(id, err); !sent {
			return l.outbox.empty()
		}
		l.outbox.records.Next(recordHeader + len(data))
		if l.outbox.empty() && l.outbox.records.Cap() > maxKeptOutbox {
			l.outbox = outbox{}
		}
	}
	return false
}
