package wireup

import (
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
)

// invitation admits one client of a listener, which is not told the worker's token.
type invitation struct {
	socket *Socket
	ticket wire.Token
	guest  *core.Endpoint // who has used it
	void   bool
}

func (inv *invitation) spent() bool { return inv.void || inv.guest != nil && inv.guest.WiredUp() }

// giveTo ends an earlier wireup of the client, which has begun anew.
func (inv *invitation) giveTo(e *core.Endpoint) {
	if inv.guest != nil {
		inv.guest.Fail(core.ErrGoodbye)
	}
	inv.guest = e
	inv.socket.Label(e)
}

// ErrBadNonce turns away a client whose nonce is short, or has an invitation already.
var ErrBadNonce = errors.New("the nonce is short or in use")

// Invite returns an address that is good for the one handshake with this nonce. It takes
// the lock.
func (w *Worker) Invite(s *Socket, nonce wire.Nonce) (*wire.Invitation, error) {
	w.core.Lock()
	defer w.core.UnlockUnchanged()
	switch {
	case w.core.Closing():
		return nil, ucs.ErrClosed
	case w.invitations[nonce] != nil:
		return nil, ErrBadNonce
	}
	inv := &invitation{socket: s}
	rand.Read(inv.ticket[:])
	w.invitations[nonce] = inv
	return &wire.Invitation{Address: w.addressWith(inv.ticket), Current: true, Passes: s.IsUnix(), Carries: s.carrier() != nil}, nil
}

// Used reports whether a wireup has begun with an invitation that is open. It takes the lock.
func (w *Worker) Used(nonce wire.Nonce) bool {
	w.core.Lock()
	defer w.core.UnlockUnchanged()
	return w.invitations[nonce].guest != nil
}

// Uninvite ends an invitation. It returns the endpoint that this has led to, if its handshake
// has succeeded, and fails one that is not that far. It takes the lock.
func (w *Worker) Uninvite(nonce wire.Nonce) *core.Endpoint {
	w.core.Lock()
	defer w.core.Unlock()
	inv := w.invitations[nonce]
	delete(w.invitations, nonce)
	inv.void = true
	if inv.guest != nil && !inv.guest.WiredUp() {
		inv.guest.Fail(fmt.Errorf("%w: the client gave up the wireup", ucs.ErrPeerFailed))
		return nil
	}
	return inv.guest
}
