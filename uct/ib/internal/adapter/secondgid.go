package adapter

import (
	"slices"

	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// A port may have a second GID, for the peers that its first cannot reach. On RoCE that is
// a routed IPv6 address beside an IPv4 one. On InfiniBand it is the one that routers know.
// A RoCE port may also have a link-local GID, for the peers that have no routed one.

// routableIndex is where the subnet manager puts the GID with a FLID, and routableOUI
// begins that GID's low half.
const routableIndex = 1

var routableOUI = [3]byte{0x00, 0x14, 0x05}

// chooseSecond returns nil if the port has none. s still has the last choice.
func (p *Port) chooseSecond(s *State) *Entry {
	cfg := p.Device.env.Config
	switch {
	case !gidIndexKey.Get(cfg).Auto:
	case !s.RoCE():
		i := slices.IndexFunc(s.Table, func(e Entry) bool {
			return e.Index == routableIndex && flidOf(e.GID) != 0 && [3]byte(e.GID[8:]) == routableOUI
		})
		if i >= 0 && flidKey.Get(cfg) {
			return &s.Table[i]
		}
	case s.GID.Type == verbs.RoCEv2 && s.GID.GID.Addr().Is4():
		if s.second != nil {
			if kept := s.find(s.second); kept != nil && kept.Skipped == "" {
				return kept
			}
		}
		others := slices.DeleteFunc(slices.Clone(s.Table), func(e Entry) bool { return !routedIPv6(e.Type, e.GID) })
		second, _ := p.best(s, others) // it is no fault to have none
		return second
	}
	return nil
}

// chooseLinkLocal returns the link-local IPv6 entry beside the chosen one, or nil.
func (p *Port) chooseLinkLocal(s *State) *Entry {
	cfg := p.Device.env.Config
	if !gidIndexKey.Get(cfg).Auto || s.GID.Type != verbs.RoCEv2 || linkLocalIPv6(s.GID.Type, s.GID.GID) {
		return nil
	}
	for i := range s.Table {
		e := &s.Table[i]
		if linkLocalIPv6(e.Type, e.GID) && e.Skipped == "" && e.Netdev == s.GID.Netdev && subnetsKey.Get(cfg).Allows(e.GID.Addr()) {
			return e
		}
	}
	return nil
}

func linkLocalIPv6(kind verbs.GIDType, gid verbs.GID) bool {
	return kind == verbs.RoCEv2 && !gid.Addr().Is4() && gid.Addr().IsLinkLocalUnicast()
}

func routedIPv6(kind verbs.GIDType, gid verbs.GID) bool {
	return kind == verbs.RoCEv2 && !gid.Addr().Is4() && !gid.Addr().IsLinkLocalUnicast()
}

// sourceFor returns the entry that a peer is reached from.
func (s *State) sourceFor(peer Address) *Entry {
	switch {
	case s.linkLocal != nil && linkLocalIPv6(peer.Type, peer.GID):
		return s.linkLocal
	case s.second == nil:
	case s.RoCE() && routedIPv6(peer.Type, peer.GID),
		!s.RoCE() && peer.FLID() != 0 && peer.subnet() != prefixOf(s.GID.GID):
		return s.second
	}
	return &s.GID
}

// SecondAddress is [topology.Multihomed.SecondDevice].
func (v *View) SecondAddress() []byte {
	s := v.Port.State()
	return v.encodeIfAny(s, s.second)
}

// LinkLocalAddress is [topology.Multihomed.LinkLocalDevice].
func (v *View) LinkLocalAddress() []byte {
	s := v.Port.State()
	return v.encodeIfAny(s, s.linkLocal)
}

func (v *View) encodeIfAny(s *State, source *Entry) []byte {
	if source == nil {
		return nil
	}
	return v.address(s, source).Encode()
}

// NeedsLinkLocal is [topology.Multihomed.NeedsLinkLocal]. No router passes a link-local address
// on, so a route does not help if either side has no other. Two ports with routed addresses
// never need it: their routes say whether they are meant to reach each other.
func (v *View) NeedsLinkLocal(device []byte) bool {
	peer, _, _ := ParseAddress(device) // Reachable reports a damaged one
	ours, theirs := v.Port.State().GID.GID.Addr(), peer.GID.Addr()
	if ours.IsLinkLocalUnicast() && theirs.IsLinkLocalUnicast() {
		return ours.Is4() != theirs.Is4()
	}
	return ours.IsLinkLocalUnicast() || theirs.IsLinkLocalUnicast()
}

// AddressFor is [topology.Multihomed.DeviceFor].
func (v *View) AddressFor(device []byte) []byte {
	peer, _, _ := ParseAddress(device) // a damaged one gets our first
	s := v.Port.State()
	return v.address(s, s.sourceFor(peer)).Encode()
}
