package ibmock

import (
	"fmt"
	"net/netip"

	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// ports visits the ports of all devices.
func (d Description) ports(yield func(string, *Port) bool) {
	for _, dev := range d.Devices {
		for i := range dev.Ports {
			if !yield(fmt.Sprintf("%s:%d", dev.Name, i+1), &dev.Ports[i]) {
				return
			}
		}
	}
}

// hasInterfaceID is false for the bare prefix in InfiniBand's unused entries.
func hasInterfaceID(gid verbs.GID) bool { return [8]byte(gid[8:]) != [8]byte{} }

// checkUnique also assigns the missing LIDs.
func (f *Fabric) checkUnique(d *Description) error {
	taken := func(name, what string, owner *port) error {
		return fmt.Errorf("ibmock: %s has %s, as host %d does; AddPeer gives a host other addresses: %w",
			name, what, owner.adapter.host.number, ucs.ErrInvalid)
	}
	own := map[int]bool{}
	for name, p := range d.ports {
		own[p.LID] = true
		if owner := f.byLID[uint16(p.LID)]; owner != nil && p.LinkLayer == "infiniband" {
			return taken(name, fmt.Sprint("LID ", p.LID), owner)
		}
		for _, g := range p.GIDs {
			if owners := f.byGID[g.GID.As16()]; len(owners) > 0 && hasInterfaceID(g.GID.As16()) {
				return taken(name, "GID "+g.GID.String(), owners[0].port)
			}
		}
	}
	lid := 0x400 + len(f.byLID) // above those that people write by hand
	for name, p := range d.ports {
		for ; p.LID == 0 && p.LinkLayer == "infiniband"; lid++ {
			if lid > maxLID {
				return fmt.Errorf("ibmock: no LID is left for %s: %w", name, ucs.ErrLimit)
			}
			if f.byLID[uint16(lid)] == nil && !own[lid] {
				p.LID = lid
			}
		}
	}
	return nil
}

// readdress turns d into a twin of itself.
func (f *Fabric) readdress(d *Description) {
	subnets := map[netip.Addr]netip.Prefix{}
	var places []*netip.Addr
	for _, p := range d.ports {
		p.LID = 0
		for i := range p.GIDs {
			places = append(places, &p.GIDs[i].GID)
			f.claim(p.GIDs[i].GID.Unmap())
		}
	}
	for _, link := range d.Netdevs {
		for _, p := range link.Addresses {
			subnets[p.Addr()] = p
			f.claim(p.Addr())
		}
	}
	twins := map[netip.Addr]netip.Addr{}
	twin := func(a netip.Addr) netip.Addr {
		if a.IsLoopback() || !hasInterfaceID(a.As16()) {
			return a
		}
		if _, ok := twins[a]; !ok {
			twins[a] = f.freeAddress(a, subnets[a])
			f.origins[twins[a]] = f.origins[a]
		}
		return twins[a]
	}
	for _, link := range d.Netdevs {
		for i, p := range link.Addresses {
			link.Addresses[i] = netip.PrefixFrom(twin(p.Addr()), p.Bits())
		}
	}
	for _, gid := range places {
		*gid = netip.AddrFrom16(twin(gid.Unmap()).As16())
	}
	for i := range d.Devices {
		d.Devices[i].GUID = 0
	}
}

func (f *Fabric) claim(a netip.Addr) {
	if _, ok := f.origins[a]; !ok {
		f.origins[a] = a
	}
}

// freeAddress finds an unused address, in the subnet while that has room.
func (f *Fabric) freeAddress(near netip.Addr, subnet netip.Prefix) netip.Addr {
	firstFree := func(a netip.Addr) netip.Addr {
		for a = a.Next(); f.origins[a].IsValid(); {
			a = a.Next()
		}
		return a
	}
	// The gap leaves the neighbours to hosts that are described by hand.
	start := near
	for range 100 {
		start = start.Next()
	}
	for _, a := range []netip.Addr{firstFree(start), firstFree(subnet.Masked().Addr())} {
		if a.IsValid() && (!subnet.IsValid() || subnet.Contains(a.Next())) {
			return a
		}
	}
	if a := firstFree(near); a.IsValid() {
		return a
	}
	return firstFree(netip.PrefixFrom(near, 8).Masked().Addr())
}
