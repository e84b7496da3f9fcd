package ucp

import (
	"errors"
	"fmt"

	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
)

type cOffer struct{ wire.Greeting }

func (h *handshake) offerToC() *cOffer { return &cOffer{wire.Greeting{Endpoint: randomID()}} }

func (*cOffer) withdraw() {}

func (h *handshake) callC(*cOffer, wire.Frame) (*Endpoint, error) {
	return nil, fmt.Errorf("%w: the listener is one of C UCX, which needs Options.AllowCPeers", ucs.ErrRejected)
}

func (h *handshake) serveC(data []byte) (*Endpoint, error) {
	if _, err := wire.ParseGreeting(data); err != nil {
		return nil, err
	}
	return nil, h.reject(nil, errors.New("a client of C UCX needs Options.AllowCPeers"))
}

func (e *Endpoint) awaitHangUp() {}
