package wireup

import (
	"context"
	"fmt"

	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
)

// Connect starts a handshake with a ucxgo worker.
// The caller holds the lock, and has checked that the worker is not closing.
func (w *Worker) Connect(peer *wire.WorkerAddress) *core.Connect {
	return w.newInitiator(peer, nil).connect()
}

func (h *initiator) connect() *core.Connect {
	request := h.Endpoint.StartConnect()
	h.start()
	return request
}

// ConnectLoopback makes a hidden endpoint to this very worker. It takes the lock.
func (w *Worker) ConnectLoopback(ctx context.Context) (*core.Endpoint, error) {
	return w.connectAsStep(ctx, w.Address(), nil, func(h *initiator) {
		h.disposable = true
		h.Endpoint.Hide(true)
	})
}

// ConnectInvited connects to the address that a listener has given for a nonce. It takes the lock.
func (w *Worker) ConnectInvited(s *Socket, invitation wire.Invitation, nonce wire.Nonce) (*core.Endpoint, error) {
	s.invitation = invitation
	e, err := w.connectAsStep(s.Context, invitation.Address, &nonce, func(h *initiator) {
		h.socket = s
		s.Label(h.Endpoint)
	})
	return e, s.explainUncarried(err)
}

// connectAsStep is a whole connect that is a step of something else, so that its error is not counted.
func (w *Worker) connectAsStep(ctx context.Context, address []byte, nonce *wire.Nonce, prepare func(*initiator)) (*core.Endpoint, error) {
	peer, err := wire.ParseCopy(address, wire.ParseWorkerAddress)
	if err != nil {
		return nil, err
	}
	if !peer.Native {
		return nil, fmt.Errorf("%w: not the address of a ucxgo worker", ucs.ErrInvalid)
	}
	w.core.Lock()
	defer w.core.Unlock()
	if w.core.Closing() {
		return nil, ucs.ErrClosed
	}
	h := w.newInitiator(peer, nonce)
	prepare(h)
	request := h.connect()
	e := request.Made()
	request.Uncounted()
	if err := request.Consume(ctx); err != nil {
		return nil, err
	}
	return e, nil
}
