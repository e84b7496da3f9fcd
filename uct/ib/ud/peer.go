package ud

import (
	"time"

	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/uct/ib/internal/adapter"
)

type peerKey struct {
	address adapter.Address
	qpn     uint32
}

// peer is a remote interface, which all endpoints to it share.
type peer struct {
	peerKey
	iface  *iface
	handle *adapter.Handle
	mtu    int
	users  int    // endpoints, and places in the send queue
	fault  *fault // since the last ack
}

// fault is why a send failed. An error breaks the QP and so loses other peers'
// packets too, so we send no more until some time has passed or the port changes.
type fault struct {
	err   error
	until time.Time
	port  *adapter.State
}

// findPeer returns a peer that the caller must release.
func (i *iface) findPeer(device []byte, qpn uint32) (*peer, error) {
	address, _, err := adapter.ParseAddress(device)
	if err != nil {
		return nil, err
	}
	key := peerKey{address, qpn}
	p := i.peers[key]
	if p == nil {
		p = &peer{peerKey: key, iface: i, mtu: min(address.MTU, i.queue.mtu).Bytes()}
		i.peers[key] = p
	}
	p.users++
	return p, nil
}

// prepare gives a new peer its address handle.
func (p *peer) prepare() (err error) {
	if p.handle == nil {
		p.handle, err = p.iface.view.Acquire(p.address.Encode())
	}
	return err
}

func (p *peer) release() {
	if p.users--; p.users == 0 {
		delete(p.iface.peers, p.peerKey)
		p.iface.releaseHandle(p.handle)
	}
}

func (i *iface) releaseHandle(h *adapter.Handle) {
	if h == nil {
		return
	}
	if err := h.Release(); err != nil {
		i.log.Warn("closing an address handle", zap.Error(err))
	}
}

// sent reports whether a packet came from the peer. QP numbers repeat across hosts.
func (p *peer) sent(from *origin) bool {
	return from.qpn == p.qpn && (!from.hasGID || from.gid == p.address.GID)
}

// usable reports whether a packet may be sent now. If the port has changed, it
// renews the handle and returns the old one, which earlier sends may still name.
func (p *peer) usable() (ok bool, old *adapter.Handle) {
	if f := p.fault; f != nil && f.port == p.iface.view.Port.State() && p.iface.clock.Now().Before(f.until) {
		return false, nil
	}
	if !p.handle.Stale() {
		return true, nil
	}
	renewed, err := p.iface.view.Acquire(p.address.Encode())
	if err != nil {
		p.blame(err)
		return false, nil
	}
	old, p.handle, p.fault = p.handle, renewed, nil
	return true, old
}

func (p *peer) blame(err error) {
	i := p.iface
	p.fault = &fault{err, i.clock.Now().Add(i.longestWait), i.view.Port.State()}
}
