package ucp

import (
	"cmp"

	"github.com/ucxgo/ucxgo/internal/cpu/fault"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/uct"
)

// The part of a rendezvous that no native path moves travels as Data messages.

// postData sends a part as messages.
func (o *op) postData(budget *int) error {
	for first := o.sent == 0; first || o.sent < int(o.Length); first = false {
		if *budget <= 0 {
			return uct.ErrBusy
		}
		n, ok := o.endpoint.messages.sendPart(wire.IDData, o.peerRequest, &o.parent.data, o.offset+o.sent, int(o.Length)-o.sent, *budget)
		if !ok {
			return uct.ErrBusy
		}
		o.sent += n
		*budget -= max(n, minCharge)
	}
	return nil
}

// dataTarget finds the receive of an [wire.IDData], which is nil if it has ended.
func (e *Endpoint) dataTarget(m wire.Part, length int) (o *op, ok bool) {
	o = e.exchange(e.maskID(m.Of), kindReceive)
	return o, o == nil || m.Offset <= o.Length && uint64(length) <= o.Length-m.Offset
}

func (e *Endpoint) receiveData(message []byte) bool {
	m, data, valid := wire.ParsePart(wire.IDData, message)
	o, ok := e.dataTarget(m, len(data))
	if valid && ok && o != nil {
		o.write(int(m.Offset), data)
		o.moved(len(data))
	}
	return valid && ok
}

func (e *Endpoint) placeData(head []byte, length int) []byte {
	m, _, _ := wire.ParsePart(wire.IDData, head)
	if o, ok := e.dataTarget(m, length); ok && o != nil && o.err == nil {
		if buf := o.data.run(int(m.Offset), length); len(buf) == length {
			return buf
		}
	}
	return nil
}

func (e *Endpoint) placedData(head []byte, length int, whole bool) {
	m, _, _ := wire.ParsePart(wire.IDData, head)
	if o := e.exchange(e.maskID(m.Of), kindReceive); o != nil {
		if !whole {
			o.err = cmp.Or(o.err, fault.Err)
		}
		o.moved(length)
	}
}
