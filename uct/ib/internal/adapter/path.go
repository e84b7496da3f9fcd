package adapter

import (
	"fmt"

	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// roceSourcePort is the lowest UDP source port of RoCE v2.
const roceSourcePort = 0xc000

// Path is the way from our port to a peer's, as of one [State].
type Path struct {
	// Attr is for an address handle, and for an RC QP's step to RTR.
	Attr verbs.AHAttr
	// MTU is the smaller of the two sides'.
	MTU         verbs.MTU
	PKeyIndex   int
	Local, Peer Address

	view       *View
	generation uint64
}

// Path returns the path to a peer's device address. It checks all that
// [View.Reachable] does except the route.
func (v *View) Path(device []byte) (Path, error) {
	peer, _, err := ParseAddress(device)
	if err != nil {
		return Path{}, err
	}
	s := v.Port.State()
	return v.path(s, s.sourceFor(peer), peer)
}

// PathFrom is Path for a connection that a peer knows by one of our GIDs. It
// sends from that, if it was ever the chosen one and is still valid.
func (v *View) PathFrom(local verbs.GID, peer Address) (Path, error) {
	s := v.Port.State()
	for i := range s.former {
		if e := &s.former[i]; e.GID == local && e.Type == peer.Type {
			return v.path(s, e, peer)
		}
	}
	// A peer with a link-local GID may have dialed a routed one of ours.
	for _, e := range []*Entry{&s.GID, s.second} {
		if e != nil && e.GID == local && linkLocalIPv6(peer.Type, peer.GID) {
			return v.path(s, e, peer)
		}
	}
	return v.path(s, s.sourceFor(peer), peer)
}

func (v *View) path(s *State, source *Entry, peer Address) (Path, error) {
	p := Path{Local: v.address(s, source), Peer: peer, view: v, generation: s.Generation}
	p.MTU = min(p.Local.MTU, peer.MTU)
	_, p.PKeyIndex = v.pkey(s)
	p.Attr = verbs.AHAttr{Port: v.Port.Number, LID: peer.LID, SL: v.SL}
	if s.RoCE() {
		p.Attr.LID = roceSourcePort
	} else if p.Local.beyondRouter(peer) {
		p.Attr.LID = peer.FLID()
	}
	if p.Attr.Global = s.RoCE() || v.global || s.Attr.NeedsGRH || s.Attr.LID == 0 || p.routable(); p.Attr.Global {
		p.Attr.GID, p.Attr.GIDIndex, p.Attr.HopLimit = peer.GID, source.Index, v.hopLimit
		p.Attr.TrafficClass = uint8(v.trafficClass.Value)
		if v.trafficClass.Auto && source.Type == verbs.RoCEv2 {
			p.Attr.TrafficClass = s.trafficClass
		}
	}
	if s.Err != nil {
		return Path{}, fmt.Errorf("our own port %s cannot be used: %s%.0w", v.Port.Name, s.Err.Error(), ucs.ErrUnreachable)
	} else if why, fix := p.mismatch(); why != "" {
		return Path{}, p.refuse(why, fix)
	}
	return p, nil
}

// routable reports whether both ports have a FLID, and so need not share a prefix.
func (p *Path) routable() bool { return p.view.routers && p.Local.FLID() != 0 && p.Peer.FLID() != 0 }

// Stale reports whether the port has changed since the path was made, which may
// have moved our GID to another index. It costs one atomic load.
func (p *Path) Stale() bool { return p.generation != p.view.Port.State().Generation }

// String gives the device, the SL and both GIDs.
func (p *Path) String() string {
	text := fmt.Sprintf("%s, SL %d, GID %v to %v", p.view.Port.Name, p.Attr.SL, p.Local.GID, p.Peer.GID)
	if p.Local.LID != 0 {
		text += fmt.Sprintf(", LID %d to %d", p.Local.LID, p.Peer.LID)
	}
	return text
}

// Failure describes a failed completion on the path. It wraps [ucs.ErrPeerFailed],
// and [ucs.ErrAccess] if either adapter refused a key, range or right.
func (p *Path) Failure(c verbs.Completion) error {
	err := fmt.Errorf("%w: %v (vendor code %#x) on QP %#x of %v", ucs.ErrPeerFailed, c.Status, c.Vendor, c.QP, p)
	switch s := p.view.Port.State(); {
	case c.Status == verbs.RemoteAccessError, c.Status == verbs.LocalProtectionError:
		return fmt.Errorf("%w: %w", err, ucs.ErrAccess)
	case s.Err != nil:
		return fmt.Errorf("%w; our port has failed: %s", err, s.Err.Error())
	case c.Status == verbs.RetryExceeded:
		return fmt.Errorf("%w; the peer is gone, or the fabric drops this SL or traffic class", err)
	}
	return err
}
