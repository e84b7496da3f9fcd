package rndv

import (
	"github.com/ucxgo/ucxgo/internal/cpu/fault"
	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
)

// receiverOf returns the receive that a data message is for, which is nil if that has
// ended, and whether the message is valid.
func receiverOf(ce *core.Endpoint, message []byte, length int) (r *receiver, offset int, valid bool) {
	m, _, valid := wire.ParsePart(wire.IDData, message)
	r = stateOf(ce).receiver(m.Of)
	if !valid || r == nil {
		return nil, 0, valid
	}
	if m.Offset > uint64(r.length) || uint64(length) > uint64(r.length)-m.Offset {
		return nil, 0, false
	}
	return r, int(m.Offset), true
}

// receiveData goes on to the receive's end after a fault, as the sender has done nothing wrong.
func receiveData(ce *core.Endpoint, _ uint8, message []byte) bool {
	_, data, _ := wire.ParsePart(wire.IDData, message)
	r, offset, valid := receiverOf(ce, message, len(data))
	if r != nil {
		ce.CountDataReceived(len(data))
		r.request.Fail(r.request.Lease.Write(offset, data))
		r.moved(len(data))
	}
	return valid
}

// dataPlacer is the [core.Placer] of data messages.
type dataPlacer struct{}

func (dataPlacer) Place(ce *core.Endpoint, head []byte, length int) (skip int, buf []byte) {
	length -= wire.PartHeader
	if r, offset, _ := receiverOf(ce, head, length); r != nil && r.wanted() {
		if run := r.request.Lease.Run(offset, length); len(run) == length {
			buf = run
		}
	}
	return wire.PartHeader, buf
}

func (dataPlacer) Release(*core.Endpoint) {}

func (dataPlacer) Placed(ce *core.Endpoint, head []byte, length int, whole bool) bool {
	length -= wire.PartHeader
	r, _, valid := receiverOf(ce, head, length)
	if r != nil {
		ce.CountDataReceived(length)
		if !whole {
			r.request.Fail(fault.Err)
		}
		r.moved(length)
	}
	return valid
}
