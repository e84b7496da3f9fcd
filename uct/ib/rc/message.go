package rc

import (
	"fmt"

	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

func (e *endpoint) MaxMessage() int { return e.maxMessage }

// Send sets the solicited bit, as a sleeping C peer wakes for no other message.
func (e *endpoint) Send(id uint8, header, payload []byte, flags uct.Flags) error {
	size := 1 + len(header) + len(payload)
	if size <= e.inline && e.admits() && e.admitsMessage(id, size) {
		e.begin()
		e.work.AddSend(e.countedID(), id|e.credits.spend(), header, payload)
		e.countInline(size)
		e.endCounted(flags)
		return nil
	}
	if size <= e.inline || !e.admitsCopy(size) || !e.admitsMessage(id, size) {
		return e.refuseMessage(id, size)
	}
	e.begin()
	r := e.keep(nil)
	local := e.iface.tx.scratch(r, size)
	copy(e.frame(local.Data, id, header), payload)
	e.work.AddTransfer(r.id, verbs.OpSend, 0, 0, local)
	e.iface.tx.urgent = e.iface.tx.urgent || r.buffer != noBuffer
	e.end(false, flags)
	return nil
}

func (e *endpoint) SendZeroCopy(m *uct.Message, c uct.Completion) (bool, error) {
	i, size := e.iface, 1+len(m.Header)+len(m.Payload)
	var payload verbs.Segment
	if err := i.view.Device.SetSegment(&payload, m.LocalKey, m.Payload, false); err != nil {
		return false, err
	}
	if !e.admitsCopy(1+len(m.Header)) || !e.admitsMessage(m.ID, size) {
		return false, e.refuseMessage(m.ID, size)
	}
	e.begin()
	r := e.keep(c)
	head := i.tx.scratch(r, 1+len(m.Header))
	e.frame(head.Data, m.ID, m.Header)
	e.add(verbs.SendRequest{ID: r.id, Op: verbs.OpSend, Flags: verbs.Solicited, Local: [2]verbs.Segment{*head, payload}})
	e.endKept(false, m.Flags)
	return false, nil
}

// admitsMessage takes a size that includes our own first byte, as refuseMessage does.
func (e *endpoint) admitsMessage(id uint8, size int) bool {
	return id <= uct.MaxMessageID && size-1 <= e.maxMessage && !e.credits.exhausted()
}

func (e *endpoint) refuseMessage(id uint8, size int) error {
	if e.err == nil && (id > uct.MaxMessageID || size-1 > e.maxMessage) {
		return fmt.Errorf("%w: a message with id %d and %d bytes; the limits are %d and %d",
			ucs.ErrInvalid, id, size-1, uct.MaxMessageID, e.maxMessage)
	}
	return e.refusal()
}

// frame starts a message in b, and returns the rest of b.
func (e *endpoint) frame(b []byte, id uint8, header []byte) []byte {
	b[0] = id | e.credits.spend()
	return b[1+copy(b[1:], header):]
}

// sendGrant sends a pure grant, for which the endpoint has room.
func (e *endpoint) sendGrant() {
	e.begin()
	if e.inline > 0 {
		e.work.AddSend(e.countedID(), pureGrant, nil, nil)
		e.endCounted(0)
		return
	}
	r := e.keep(nil)
	local := e.iface.tx.scratch(r, 1)
	local.Data[0] = pureGrant
	e.work.AddTransfer(r.id, verbs.OpSend, 0, 0, local)
	e.end(false, 0)
}
