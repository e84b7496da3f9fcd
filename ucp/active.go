package ucp

import (
	"context"

	"github.com/ucxgo/ucxgo/ucp/internal/wire"
)

// SendActive sends an active message, which the peer takes with
// [Worker.RecvActive] for the same id. The header arrives ahead of the payload, and
// must fit one packet: 199 bytes always do. Otherwise it is like [Endpoint.SendTag].
func (e *Endpoint) SendActive(ctx context.Context, id uint16, header, payload []byte) error {
	if len(header) == 0 {
		return e.sendShort(ctx, wire.IDActive, uint64(id), payload)
	}
	l := active(id, header, payload)
	return e.send(ctx, &l)
}

// StartSendActive starts an [Endpoint.SendActive].
func (e *Endpoint) StartSendActive(id uint16, header, payload []byte) (Request, error) {
	if len(header) == 0 {
		return e.startShort(wire.IDActive, uint64(id), payload)
	}
	l := active(id, header, payload)
	return e.startSend(&l)
}

func active(id uint16, header, payload []byte) letter {
	return letter{Envelope: wire.Envelope{Active: true, Tag: uint64(id), Header: header}, data: whole(payload)}
}

// RecvActive returns the oldest active message or [Notice] with the given id. Its
// header is appended to header[:0]. A payload that fits buf is in it on return, as
// after [Worker.RecvTag]; a longer one is left for [Message.Read]. Both buffers may
// be nil.
func (w *Worker) RecvActive(ctx context.Context, id uint16, header, buf []byte) (m Message, _ error) {
	if err := ctx.Err(); err != nil {
		return Message{}, w.wrap("receive", err)
	}
	if w.mu.Lock(); w.awaitHot(&w.active) {
		// Field by field, as a copy of the struct would stall on these very stores.
		if m.Length, m.Header, m.From = w.recvActiveDirect(id, header, buf); m.From != nil {
			w.unlock()
			m.Tag = uint64(id)
			return m, nil
		}
	}
	res, err := w.receiveLocked(ctx, &w.active, uint64(id), ExactMask, &destination{whole(buf), true, header})
	return res.message, err
}

// StartRecvActive starts a [Worker.RecvActive].
func (w *Worker) StartRecvActive(id uint16, header, buf []byte) (Future[Message], error) {
	req, err := w.startReceive(&w.active, uint64(id), ExactMask, &destination{whole(buf), true, header})
	return Future[Message]{request: req}, err
}

// Notice is an active message with no payload, which the peer gets only if and
// when all of a [Batch] has landed.
type Notice struct {
	ID     uint16 // as for [Worker.RecvActive]
	Header []byte // the library's until the batch has ended
}
