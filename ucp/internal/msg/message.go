package msg

import (
	"fmt"

	"github.com/ucxgo/ucxgo/internal/cpu/fault"
	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucs"
)

// Message is a message that has matched. ucp.Message documents it.
type Message struct {
	Info
	Header []byte
	From   *core.Endpoint
	// Payload is the id of the payload's descriptor, or 0 if there is nothing to read.
	Payload uint64
}

var errUsedUp = fmt.Errorf("%w: the message was received whole, read or closed before", ucs.ErrInvalid)

// claimed returns the message's descriptor, or nil if it has been used up.
func (m *Message) claimed() *recvDesc {
	if m.Payload == 0 {
		return nil
	}
	w := stateOf(m.From).worker
	if d := w.descs.Find(&w.descOwner, m.Payload); d != nil && d.state == descClaimed {
		return d
	}
	return nil
}

// StartRead starts to move the payload into buf.
func (m *Message) StartRead(buf []byte) (core.Handle, error) {
	if m.From == nil {
		return core.Handle{}, core.ErrStale
	}
	w := m.From.Worker()
	w.Lock()
	defer w.Unlock()
	d := m.claimed()
	switch {
	case m.Length == 0:
		return w.SucceededLocked(), nil
	case d == nil:
		return core.Handle{}, m.From.Wrap("read", errUsedUp)
	case uint64(len(buf)) < d.Length:
		return core.Handle{}, m.From.Wrap("read", truncated(d.Length, len(buf)))
	case d.lost == nil && d.complete():
		if err := fault.Copy(buf[:len(d.data)], d.data); err != nil {
			return core.Handle{}, m.From.Wrap("read", err)
		}
		d.release()
		return w.SucceededLocked(), nil
	}
	r := d.from.worker.newReceive("read")
	w.Leases.TakeContiguous(&r.Lease, buf)
	d.deliver(r)
	m.From.PostPending()
	return r.Handle(), nil
}

// Close drops the payload, unless it has been read.
func (m *Message) Close() {
	if m.Payload == 0 {
		return
	}
	w := m.From.Worker()
	w.Lock()
	defer w.Unlock()
	if d := m.claimed(); d != nil {
		d.deliver(d.from.worker.newDiscard())
		m.From.PostPending()
	}
}

func truncated(length uint64, room int) error {
	return fmt.Errorf("%w: %d bytes do not fit a buffer of %d", ucs.ErrTruncated, length, room)
}
