package ucp

import (
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/uct"
)

// The part of a rendezvous that no native path moves travels as Data messages.

// postData sends a part as messages.
func (o *op) postData(budget *int) error {
	e, w := o.endpoint, o.worker
	room := e.messages.conn.MaxMessage() - wire.PartHeader
	for first := o.sent == 0; first || o.sent < int(o.Length); first = false {
		offset, n := o.offset+o.sent, min(int(o.Length)-o.sent, room)
		header := wire.Part{Of: o.peerRequest, Offset: uint64(offset)}.Append(w.header[:0])
		if *budget <= 0 || !e.messages.send(wire.IDData, header, o.parent.data.view(offset, n, &w.scratch), 0) {
			return uct.ErrBusy
		}
		o.sent += n
		*budget -= max(n, minCharge)
	}
	return nil
}

// dataTarget finds the receive of an [wire.IDData], which is nil if it has ended.
func (e *Endpoint) dataTarget(m wire.Part, length int) (o *op, ok bool) {
	o = e.exchange(m.Of, kindReceive)
	return o, o == nil || m.Offset <= o.Length && uint64(length) <= o.Length-m.Offset
}

func (e *Endpoint) receiveData(message []byte) bool {
	m, data, valid := wire.ParsePart(wire.IDData, message)
	o, ok := e.dataTarget(m, len(data))
	if valid && ok && o != nil {
		o.data.write(int(m.Offset), data)
		o.moved(len(data))
	}
	return valid && ok
}

// Place implements [uct.Placer].
func (l *lane) Place(id uint8, head []byte, length int) (skip int, buf []byte) {
	e := l.endpoint
	m, _, valid := wire.ParsePart(wire.IDData, head)
	if id != wire.IDData || !valid || !e.listening() || l != e.messages && !e.foreign {
		return 0, nil
	}
	length -= wire.PartHeader
	if o, ok := e.dataTarget(m, length); ok && o != nil {
		if buf = o.data.run(int(m.Offset), length); len(buf) == length {
			e.heard = true
			return wire.PartHeader, buf
		}
	}
	return 0, nil
}

// Placed implements [uct.Placer].
func (l *lane) Placed(head []byte, length int) {
	m, _, _ := wire.ParsePart(wire.IDData, head)
	if o := l.endpoint.exchange(m.Of, kindReceive); o != nil {
		o.moved(length - wire.PartHeader)
	}
}
