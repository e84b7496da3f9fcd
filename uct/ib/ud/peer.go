package ud

import (
	"time"

	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/uct/ib/internal/adapter"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

type peerKey struct {
	address adapter.Address
	qpn     uint32
	local   verbs.GID // by which it knows us
}

// peer is a remote interface, which all endpoints to it share.
type peer struct {
	peerKey
	iface *iface
	mtu   int
	users int    // endpoints, places in the send queue, and the resolver
	fault *fault // since the last ack

	path    adapter.Path    // of the newest handle, which may be yet to come
	handle  *adapter.Handle // nil until the first has come
	retired *adapter.Handle // the one before, until a send has named the new one

	resolving bool
	parked    []*endpoint // those that have something to send meanwhile
}

// fault is why a send failed. An error breaks the QP and so loses other peers'
// packets too, so we send no more until some time has passed or the port changes.
type fault struct {
	err   error
	until time.Time
	port  *adapter.State
}

// findPeer returns a peer that the caller must release.
func (i *iface) findPeer(device []byte, qpn uint32, local verbs.GID) (*peer, error) {
	address, _, err := adapter.ParseAddress(device)
	if err != nil {
		return nil, err
	}
	if !i.roce {
		local = verbs.GID{} // a request does not tell it
	}
	key := peerKey{address, qpn, local}
	p := i.peers[key]
	if p == nil {
		p = &peer{peerKey: key, iface: i, mtu: min(address.MTU, i.queue.mtu).Bytes()}
		i.peers[key] = p
	}
	p.users++
	return p, nil
}

// prepare sees to a new peer's address handle.
func (p *peer) prepare() error {
	if p.handle != nil || p.resolving {
		return nil
	}
	return p.resolve()
}

// resolve gets a handle for the port as it is now, at once or through resolved.
func (p *peer) resolve() error {
	path, err := p.iface.view.PathFrom(p.local, p.address)
	if err != nil {
		return err
	}
	p.path = path
	h := path.Shared()
	if h == nil {
		done, err := p.iface.resolver.Start(&path, 0,
			func() (err error) { h, err = p.iface.resolver.Acquire(&path); return err },
			func(err error) { p.resolved(h, err) })
		if !done {
			p.resolving = true
			p.users++
			return nil
		} else if err != nil {
			return path.NoHandle(err)
		}
	}
	p.adopt(h)
	return nil
}

func (p *peer) resolved(h *adapter.Handle, err error) {
	defer p.release()
	if err == nil {
		p.adopt(h)
	} else {
		err = p.path.NoHandle(err)
		p.blame(err)
	}
	parked := p.parked
	p.resolving, p.parked = false, nil
	for _, e := range parked {
		switch e.ready = false; {
		case p.handle != nil || e.state == ended:
			e.schedule()
		case e.state == answering:
			p.iface.counts[rxRefused]++
			fallthrough
		default:
			e.fail(err)
		}
	}
}

func (p *peer) adopt(h *adapter.Handle) {
	if p.retired == nil {
		p.retired = p.handle
	} else {
		p.iface.releaseHandle(p.handle) // no send has named it
	}
	p.handle, p.fault = h, nil
}

func (p *peer) release() {
	if p.users--; p.users == 0 {
		delete(p.iface.peers, p.peerKey)
		p.iface.releaseHandle(p.handle)
		p.iface.releaseHandle(p.retired)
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
	switch {
	case (from.qpn^p.qpn)&^p.iface.badSourceQP != 0:
		return false
	case from.hasGID && (p.iface.roce || p.address.FLID() != 0): // a router replaces the LID
		return from.gid == p.address.GID
	}
	return p.address.LID == 0 || from.lid == p.address.LID
}

// awaited reports whether packets must wait for a handle. It asks for another if
// the port has changed.
func (p *peer) awaited() bool {
	if !p.resolving && !p.current() && !p.resting() {
		if err := p.resolve(); err != nil {
			p.blame(err)
		}
	}
	return p.resolving
}

func (p *peer) current() bool { return p.handle != nil && !p.handle.Stale() }

func (p *peer) resting() bool {
	f := p.fault
	return f != nil && f.port == p.iface.view.Port.State() && p.iface.clock.Now().Before(f.until)
}

func (p *peer) blame(err error) {
	i := p.iface
	p.fault = &fault{err, i.clock.Now().Add(i.longestWait), i.view.Port.State()}
}
