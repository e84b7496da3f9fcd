package rc

import (
	"fmt"

	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

func (e *endpoint) MaxMessage() int { return e.maxMessage }

func (e *endpoint) Send(id uint8, header, payload []byte, flags uct.Flags) error {
	size := len(header) + len(payload)
	if err := e.admitMessage(id, size, e.copied(1+size)); err != nil {
		return err
	}
	r, w := e.begin(verbs.OpSend, nil)
	copy(e.frame(w, e.room(r, w, 1+size), id, header), payload)
	e.end(r, flags)
	return nil
}

func (e *endpoint) SendZeroCopy(m *uct.Message, c uct.Completion) (bool, error) {
	i := e.iface
	payload, err := i.view.Device.Segment(m.LocalKey, m.Payload, false)
	if err == nil {
		err = e.admitMessage(m.ID, len(m.Header)+len(m.Payload), 1+len(m.Header))
	}
	if err != nil {
		return false, err
	}
	r, w := e.begin(verbs.OpSend, c)
	e.frame(w, i.tx.scratch(r, w, 1+len(m.Header)), m.ID, m.Header)
	w.Local[1] = payload
	e.end(r, m.Flags)
	return false, nil
}

func (e *endpoint) admitMessage(id uint8, size, scratch int) error {
	switch {
	case e.err != nil:
		return e.err
	case id > uct.MaxMessageID || size > e.maxMessage:
		return fmt.Errorf("%w: a message with id %d and %d bytes; the limits are %d and %d",
			ucs.ErrInvalid, id, size, uct.MaxMessageID, e.maxMessage)
	case e.credits.exhausted():
		return e.iface.busy()
	}
	return e.admit(scratch)
}

// frame starts a message in b, and returns the rest of b.
func (e *endpoint) frame(w *verbs.SendRequest, b []byte, id uint8, header []byte) []byte {
	w.Flags |= verbs.Solicited // a sleeping C peer wakes for no other
	b[0] = id | e.credits.spend()
	return b[1+copy(b[1:], header):]
}

// copied returns how much registered memory room takes for n bytes.
func (e *endpoint) copied(n int) int {
	if n <= e.inline {
		return 0
	}
	return n
}

// room returns the place for n bytes that a request sends or writes.
func (e *endpoint) room(r *request, w *verbs.SendRequest, n int) []byte {
	if n <= e.inline {
		return e.iface.tx.inline(w, n)
	}
	return e.iface.tx.scratch(r, w, n)
}
