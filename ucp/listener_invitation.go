package ucp

import (
	"crypto/rand"
	"fmt"

	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
)

// invitation admits one client of a listener.
type invitation struct {
	ticket wire.Token
	guest  *Endpoint // who has used it
	void   bool
}

// invite returns an address that is good for the one wireup with that nonce, or nil.
func (w *Worker) invite(nonce wire.Nonce) (address []byte, closing bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closing || w.invitations[nonce] != nil {
		return nil, w.closing
	}
	inv := new(invitation)
	rand.Read(inv.ticket[:])
	w.invitations[nonce] = inv
	return w.addressWith(inv.ticket), false
}

// uninvite returns the endpoint that an invitation has led to, if its wireup has ended.
func (w *Worker) uninvite(nonce wire.Nonce) *Endpoint {
	w.mu.Lock()
	defer w.unlock()
	inv := w.invitations[nonce]
	delete(w.invitations, nonce)
	if inv.void = true; inv.guest != nil && inv.guest.wiring != nil {
		inv.guest.fail(fmt.Errorf("%w: the client gave up the wireup", ucs.ErrPeerFailed))
		return nil
	}
	return inv.guest
}

// redeem uses the ticket up. Without an invitation, the token was proved.
func (inv *invitation) redeem(e *Endpoint) bool {
	if inv == nil {
		return true
	}
	if inv.void {
		return false
	}
	inv.guest, inv.void = e, true
	return true
}
