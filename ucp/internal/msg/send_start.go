package msg

import (
	"context"
	"fmt"

	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/mem"
	"github.com/ucxgo/ucxgo/ucp/internal/settings"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// Outgoing is a message that a caller sends.
type Outgoing struct {
	Active bool
	// Sync makes the send wait until a receive has matched.
	Sync   bool
	Tag    uint64 // or the id of an active message
	Header []byte // of an active message
	Data   mem.Buffer
}

// Send returns when the message's buffers are free.
func Send(ctx context.Context, ce *core.Endpoint, m *Outgoing) error {
	if err := ctx.Err(); err != nil {
		return ce.Wrap("send", err)
	}
	w := ce.Worker()
	w.Lock()
	defer w.Unlock()
	w.PollIfDue()
	s, err := submit(ce, m, 0)
	switch {
	case err != nil:
		return ce.Wrap("send", err)
	case s == nil:
		return nil
	}
	return s.Consume(ctx)
}

// StartSend starts a Send.
func StartSend(ce *core.Endpoint, m *Outgoing) (core.Handle, error) {
	w := ce.Worker()
	w.Lock()
	defer w.Unlock()
	w.PollIfDue()
	s, err := submit(ce, m, w.BurstFlags())
	var h core.Handle
	switch {
	case err != nil:
		return h, ce.Wrap("send", err)
	case s == nil:
		h = w.SucceededLocked()
	default:
		h = s.Handle()
	}
	w.SetLastStarted(h)
	return h, nil
}

// submit returns no request if the message has left.
func submit(ce *core.Endpoint, m *Outgoing, flags uct.Flags) (*send, error) {
	if err := ce.Usable(); err != nil {
		return nil, err
	}
	if err := CheckHeader(ce, m.Header); err != nil {
		return nil, err
	}
	e := stateOf(ce)
	e.sendTables()
	if size := m.Data.Len() + len(m.Header); !m.Sync && e.canSendAtOnce(size) {
		v := wire.Envelope{Active: m.Active, Tag: m.Tag, Header: m.Header}
		var sent bool
		if err := ce.Worker().Guard(func() { sent = e.sendWhole(&v, &m.Data, flags) }); err != nil {
			return nil, err
		}
		if sent {
			e.countEager(m.Data.Len(), len(m.Header))
			return nil, nil
		}
	}
	s := e.newSend(m, "send")
	s.enqueue()
	ce.PostPending()
	return s, nil
}

// CheckHeader says why an active message cannot have this header. The caller holds the
// lock, and has found the endpoint usable.
func CheckHeader(ce *core.Endpoint, header []byte) error {
	if len(header) == 0 {
		return nil
	}
	lane := ce.Messages()
	if most := min(lane.MaxMessage()-wire.RTSOverhead, settings.MaxHeader); len(header) > most {
		return fmt.Errorf("%w: a header of %d bytes, where %s carries %d", ucs.ErrLimit, len(header), lane.Iface, most)
	}
	return nil
}

// SendAfter returns a request that is named name and stands for step, followed by m if step
// succeeds. It takes step over. The caller holds the lock, and has checked the header.
func SendAfter(ce *core.Endpoint, step *core.Request, name string, m *Outgoing) *core.Request {
	s := stateOf(ce).newSend(m, name)
	s.after = step
	step.Then(s)
	return &s.Request
}
