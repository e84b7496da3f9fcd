package ucp

import (
	"context"

	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/mem"
	"github.com/ucxgo/ucxgo/ucp/internal/msg"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
)

// SendActive sends an active message, which the peer takes with
// [Worker.RecvActive] for the same id. The header arrives ahead of the payload, and
// must fit one packet: 199 bytes always do. Otherwise it is like [Endpoint.SendTag].
func (e *Endpoint) SendActive(ctx context.Context, id uint16, header, payload []byte) error {
	if len(header) == 0 {
		return msg.SendShort(ctx, e.core(), wire.IDActive, uint64(id), payload)
	}
	return msg.Send(ctx, e.core(), active(id, header, payload))
}

// StartSendActive starts an [Endpoint.SendActive].
func (e *Endpoint) StartSendActive(id uint16, header, payload []byte) (Request, error) {
	if len(header) == 0 {
		return request(msg.StartSendShort(e.core(), wire.IDActive, uint64(id), payload))
	}
	return request(msg.StartSend(e.core(), active(id, header, payload)))
}

func active(id uint16, header, payload []byte) *msg.Outgoing {
	return &msg.Outgoing{Active: true, Tag: uint64(id), Header: header, Data: mem.Contiguous(payload)}
}

// RecvActive returns the oldest active message or [Notice] with the given id. Its
// header is appended to header[:0]. A payload that fits buf is in it on return, as
// after [Worker.RecvTag]; a longer one is left for [Message.Read]. Both buffers may
// be nil.
func (w *Worker) RecvActive(ctx context.Context, id uint16, header, buf []byte) (m Message, err error) {
	var from *core.Endpoint
	m.Length, m.Header, from, m.payload, err = w.messages.RecvActive(ctx, id, header, buf)
	if err == nil {
		m.Tag, m.From = uint64(id), (*Endpoint)(from)
	}
	return m, err
}

// StartRecvActive starts a [Worker.RecvActive].
func (w *Worker) StartRecvActive(id uint16, header, buf []byte) (Future[Message], error) {
	return future[Message](w.messages.StartRecv(msg.ActiveDestination(id, header, buf)))
}

// RecvAnyActive is [Worker.RecvActive] for any id, which [Message.Tag] gives.
func (w *Worker) RecvAnyActive(ctx context.Context, header, buf []byte) (Message, error) {
	m, err := w.messages.Recv(ctx, msg.AnyActiveDestination(header, buf))
	return messageOf(m), err
}

// StartRecvAnyActive starts a [Worker.RecvAnyActive].
func (w *Worker) StartRecvAnyActive(header, buf []byte) (Future[Message], error) {
	return future[Message](w.messages.StartRecv(msg.AnyActiveDestination(header, buf)))
}

// RecvActive is [Worker.RecvActive] for this peer's messages alone, as in [Endpoint.RecvTag].
func (e *Endpoint) RecvActive(ctx context.Context, id uint16, header, buf []byte) (Message, error) {
	m, err := msg.RecvActiveFrom(ctx, e.core(), id, header, buf)
	return messageOf(m), err
}

// StartRecvActive starts an [Endpoint.RecvActive].
func (e *Endpoint) StartRecvActive(id uint16, header, buf []byte) (Future[Message], error) {
	return future[Message](msg.StartRecvFrom(e.core(), msg.ActiveDestination(id, header, buf)))
}

// RecvAnyActive is [Endpoint.RecvActive] for any id, which [Message.Tag] gives.
func (e *Endpoint) RecvAnyActive(ctx context.Context, header, buf []byte) (Message, error) {
	m, err := msg.RecvFrom(ctx, e.core(), msg.AnyActiveDestination(header, buf))
	return messageOf(m), err
}

// StartRecvAnyActive starts an [Endpoint.RecvAnyActive].
func (e *Endpoint) StartRecvAnyActive(header, buf []byte) (Future[Message], error) {
	return future[Message](msg.StartRecvFrom(e.core(), msg.AnyActiveDestination(header, buf)))
}
