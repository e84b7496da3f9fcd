package rc

import (
	"fmt"

	"github.com/ucxgo/ucxgo/internal/cpu/memcopy"
	"github.com/ucxgo/ucxgo/internal/uctext/backpressure"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/ib/internal/adapter"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

func (e *endpoint) MaxMessage() int { return e.maxMessage }

// Send sets the solicited bit, as a sleeping C peer wakes for no other message.
func (e *endpoint) Send(id uint8, header, payload []byte, flags uct.Flags) error {
	size := 1 + len(header) + len(payload)
	if size > e.inline || e.tagged || e.iface.tx.holder != e || !e.admits() || !e.admitsMessage(id, size) {
		return e.sendOther(id, header, payload, flags)
	}
	weight := e.weightOf(size)
	e.work.AddSend(e.nextID(weight), id|e.credits.spend(), header, payload)
	e.count(weight)
	e.postUnless(flags)
	return nil
}

// sendOther is Send for all but an untagged inline message of the batch's holder.
func (e *endpoint) sendOther(id uint8, header, payload []byte, flags uct.Flags) error {
	s, size := &e.iface.tx, e.framing()+len(header)+len(payload)
	if !e.admits() || !e.admitsMessage(id, size) || size > e.inline && !e.hasScratch(size) {
		return e.refuseMessage(id, size)
	}
	e.begin()
	if size <= e.inline && !e.tagged {
		return e.Send(id, header, payload, flags)
	}
	if size <= e.inline {
		weight := e.weightOf(size)
		e.addTagged(e.nextID(weight), id|e.credits.spend(), header, payload)
		e.count(weight)
		e.postUnless(flags)
		return nil
	}
	r := e.kept.push(e.added+1, nil)
	region, data := e.scratch(r, size)
	memcopy.Copy(e.frame(data, id|e.credits.spend(), header), payload)
	r.framed = int32(size)
	e.work.AddTransfer(e.nextID(1), adapter.Send, 0, 0, region, data)
	s.urgent = s.urgent || s.runningLow()
	e.count(1)
	e.postUnless(flags)
	return nil
}

func (e *endpoint) SendZeroCopy(m *uct.Message, c uct.Completion) (bool, error) {
	device, size := e.iface.view.Device, e.framing()+len(m.Header)+len(m.Payload)
	local := device.Covering(m.LocalKey, m.Payload)
	if local == nil {
		return false, device.NotRegistered()
	}
	if !e.admits() || !e.hasScratch(e.framing()+len(m.Header)) || !e.admitsMessage(m.ID, size) {
		return false, e.refuseMessage(m.ID, size)
	}
	e.begin()
	r := e.keep(1, c)
	head := segmentIn(e.scratch(r, e.framing()+len(m.Header)))
	r.framed, r.payload = int32(len(head.Data)), m.Payload
	e.frame(head.Data, m.ID|e.credits.spend(), m.Header)
	e.add(verbs.SendRequest{Op: verbs.OpSend, Flags: verbs.Solicited, Local: [2]verbs.Segment{head, segmentIn(local.Region(), m.Payload)}})
	e.count(1)
	e.postUnless(m.Flags)
	return false, nil
}

// AwaitRoom implements [backpressure.Endpoint].
func (e *endpoint) AwaitRoom(r backpressure.Resumer) bool {
	return e.stalled.KeepIf(e.err == nil && e.credits.exhausted(), r)
}

// admitsMessage takes a size that includes the framing, as refuseMessage does.
func (e *endpoint) admitsMessage(id uint8, size int) bool {
	return id <= uct.MaxMessageID && size-e.framing() <= e.maxMessage && !e.credits.exhausted()
}

func (e *endpoint) refuseMessage(id uint8, size int) error {
	if e.err == nil && (id > uct.MaxMessageID || size-e.framing() > e.maxMessage) {
		return fmt.Errorf("%w: a message with id %d and %d bytes; the limits are %d and %d",
			ucs.ErrInvalid, id, size-e.framing(), uct.MaxMessageID, e.maxMessage)
	}
	return e.refusal()
}

// frame starts a message in b, and returns the rest of b.
func (e *endpoint) frame(b []byte, first byte, header []byte) []byte {
	if e.tagged {
		b[0], b = noTag, b[1:]
	}
	b[0] = first
	memcopy.Copy(b[1:][:len(header)], header)
	return b[1+len(header):]
}

// sendGrant sends a pure grant, for which the endpoint has room.
func (e *endpoint) sendGrant() {
	e.begin()
	if e.narrow > 0 && !e.tagged {
		e.work.AddSend(e.nextID(1), pureGrant, nil, nil)
	} else {
		region, data := e.scratch(e.keep(1, nil), e.framing())
		e.frame(data, pureGrant, nil)
		e.work.AddTransfer(e.nextID(1), adapter.Send, 0, 0, region, data)
	}
	e.count(1)
	e.post()
}
