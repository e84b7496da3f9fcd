package ucp

import (
	"context"
	"fmt"

	"github.com/ucxgo/ucxgo/internal/cpu/fault"
	"github.com/ucxgo/ucxgo/ucs"
)

// Message is a message that has matched. Unless the receive had room for all of
// its payload, call Read or Close, or it counts against its sender for good.
type Message struct {
	Tag    uint64 // or the id of an active message
	Length int    // of the payload
	Header []byte // of an active message
	// From is the endpoint that it came on, and on which a reply reaches the sender.
	From *Endpoint

	id uint64 // of the arrival; 0 if there is nothing to read
}

// Read fills the first Length bytes of buf, and uses the message up. A large
// payload goes there directly. Otherwise it is like [Worker.RecvTag].
func (m Message) Read(ctx context.Context, buf []byte) error {
	req, err := m.StartRead(buf)
	if err != nil {
		return err
	}
	return req.Wait(ctx)
}

// StartRead starts a [Message.Read]. If buf is too short, the error is
// ucs.ErrTruncated and the message can still be read.
func (m Message) StartRead(buf []byte) (Request, error) {
	if m.From == nil {
		return Request{}, errStale
	}
	w := m.From.worker
	w.mu.Lock()
	defer w.unlock()
	a := w.arrivals.find(m.id)
	switch {
	case m.Length == 0:
		return w.finishedLocked(), nil
	case a == nil:
		return Request{}, m.From.wrap("read", fmt.Errorf("%w: the message was received whole, read or closed before", ucs.ErrInvalid))
	case uint64(len(buf)) < a.Length:
		return Request{}, m.From.wrap("read", truncated(a.Length, len(buf)))
	case a.err == nil && a.complete():
		if err := fault.Copy(buf[:len(a.data)], a.data); err != nil {
			return Request{}, m.From.wrap("read", err)
		}
		a.release()
		return w.finishedLocked(), nil
	}
	o := w.newOp(nil, kindReceive, "read")
	o.data = whole(buf)
	o.leaseData()
	a.deliver(o)
	m.From.pumpNow()
	return o.request(), nil
}

// Close drops the payload, unless it was read. The send still succeeds.
func (m Message) Close() error {
	if m.id == 0 {
		return nil
	}
	w := m.From.worker
	w.mu.Lock()
	defer w.unlock()
	if a := w.arrivals.find(m.id); a != nil {
		o := w.newOp(nil, kindReceive, "read")
		o.consumed = true // nobody minds that it is truncated
		a.deliver(o)
		m.From.pumpNow()
	}
	return nil
}

func truncated(length uint64, room int) error {
	return fmt.Errorf("%w: %d bytes do not fit a buffer of %d", ucs.ErrTruncated, length, room)
}
