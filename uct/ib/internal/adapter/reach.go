package adapter

import (
	"encoding/binary"
	"fmt"

	"github.com/ucxgo/ucxgo/internal/uctext/topology"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// Reachable says why a peer's device address cannot be reached, with both sides'
// facts, or returns nil.
func (v *View) Reachable(device []byte) error {
	p, err := v.Path(device)
	if err != nil {
		return err
	}
	if why := v.unrouted(p.Peer); why != "" {
		return p.refuse(why, v.reachKey+"="+reachAll+" tries anyway")
	}
	return nil
}

// Locate is [topology.Locator.Locate].
func (v *View) Locate(device []byte) topology.Place {
	peer, _, _ := ParseAddress(device) // Reachable has checked it
	s := v.Port.State()
	source := s.sourceFor(peer)
	own := v.address(s, source)
	place := topology.Place{Port: string(binary.BigEndian.AppendUint16(peer.GID[:], peer.LID)), Distance: topology.Routed}
	switch {
	case source == s.linkLocal:
		place.Distance = topology.LastResort
	case own.GID == peer.GID && own.LID == peer.LID:
		place.Distance = topology.SamePort
	case source.subnet.Contains(peer.GID.Addr()), own.Type == verbs.IB && !own.beyondRouter(peer):
		place.Distance = topology.SameSubnet
	}
	return place
}

func (p *Path) refuse(why, fix string) error {
	return fmt.Errorf("%w: %s; %s (%s has %v, and the peer has %v)", ucs.ErrUnreachable, why, fix, p.view.Port.Name, p.Local, p.Peer)
}

// mismatch says why no packet can pass between the two ports and what to do, or is empty.
func (p *Path) mismatch() (why, fix string) {
	const otherGID = "choose GIDs of one kind with UCX_IB_GID_INDEX"
	ours, theirs := p.Local, p.Peer
	switch {
	case (ours.Type == verbs.IB) != (theirs.Type == verbs.IB), (ours.LID == 0) != (theirs.LID == 0):
		return "the link layers differ", "choose ports of one kind with UCX_NET_DEVICES"
	case ours.Type != theirs.Type:
		return "the RoCE versions differ", otherGID
	case ours.Type == verbs.RoCEv2 && ours.GID.Addr().Is4() != theirs.GID.Addr().Is4():
		return "the address families differ (IPv4 and IPv6)", otherGID
	case p.PKeyIndex < 0:
		return "our port has left its partition", "check the subnet manager"
	case (ours.PKey^theirs.PKey)&partitionMask != 0:
		return "the partitions differ", "set UCX_IB_PKEY to one that both have"
	case (ours.PKey|theirs.PKey)&fullMember == 0:
		return "both are limited members of the partition", "set UCX_IB_PKEY to one of which either is a full member"
	case ours.Type == verbs.IB && ours.subnet() != theirs.subnet() && !p.routable():
		return "the subnet prefixes differ", "a router needs a GID with a FLID on both sides and " + flidKey.Name() + "=y"
	case p.Attr.Global && !theirs.hasGID():
		return "we send a global header and the peer gave no GID", "set UCX_IB_IS_GLOBAL=y there"
	}
	return "", ""
}

// unrouted says why IP does not lead from our GID's link to a peer, or is empty.
func (v *View) unrouted(to Address) string {
	s := v.Port.State()
	e, peer := s.sourceFor(to), to.GID
	// The routes of a link in another namespace cannot be seen.
	if e.Type != verbs.RoCEv2 || v.reachability == reachAll || !e.subnet.IsValid() || s.Hash.Has(peer) {
		return ""
	}
	if v.reachability == reachBySubnet {
		if e.subnet.Contains(peer.Addr()) {
			return ""
		}
		return fmt.Sprintf("the peer is outside subnet %v of %s", e.subnet.Masked(), e.Netdev)
	}
	switch routed, err := v.Device.hasRoute(route{e.Netdev, peer, s.Generation}); {
	case err != nil:
		return fmt.Sprintf("cannot read the routes of %s: %v", e.Netdev, err)
	case !routed:
		return fmt.Sprintf("%s has no route to %v", e.Netdev, peer.Addr())
	}
	return ""
}

type route struct {
	netdev     string
	to         verbs.GID
	generation uint64 // routes come and go with a port's link and addresses
}

// hasRoute remembers its answers, since each may cost a search of all routes.
func (d *Device) hasRoute(r route) (bool, error) {
	now := d.env.Clock.Now()
	if routed, ok := d.routes.get(r, now); ok {
		return routed, nil
	}
	routed, err := d.provider.HasRoute(r.netdev, r.to.Addr())
	if err == nil {
		d.routes.put(r, routed, now)
	}
	return routed, err
}
