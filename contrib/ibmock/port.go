package ibmock

import (
	"cmp"
	"slices"
	"syscall"

	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

type port struct {
	adapter *adapter
	number  int
	desc    *Port
	attr    verbs.PortAttr
	pkeys   []Hex
	blocked uint16 // a bit for each SL
	gids    map[int]*gidEntry
	// routable is the last GID with a FLID that it has had, or nil.
	routable *gidEntry
}

// gidEntry is a slot of the hardware's table. Paths keep it after its removal.
type gidEntry struct {
	desc GID
	port *port
	gid  verbs.GID
	kind verbs.GIDType
	vlan int
	gone bool
}

func newPort(a *adapter, number int) *port {
	d := &a.desc.Ports[number-1]
	p := &port{adapter: a, number: number, desc: d, pkeys: d.PKeys, blocked: slMask(d.BlockedSLs), gids: map[int]*gidEntry{}}
	if len(p.pkeys) == 0 {
		p.pkeys = []Hex{0xffff}
	}
	p.attr = verbs.PortAttr{
		State:       verbs.PortState(slices.Index(portStates, cmp.Or(d.State, "active"))),
		LinkLayer:   verbs.LinkLayer(slices.Index(linkLayers, d.LinkLayer)),
		MTU:         verbs.MTU(slices.Index(mtus, cmp.Or(d.MTU, 4096))),
		LID:         uint16(d.LID),
		GIDTableLen: cmp.Or(d.GIDTableLen, defaultTableLen), PKeyTableLen: len(p.pkeys),
		MaxMessage: cmp.Or(d.MaxMessage, 1<<30),
		Bandwidth:  cmp.Or(d.Gbps, 100) * bytesPerGigabit,
		NeedsGRH:   d.NeedsGRH || d.LinkLayer == "ethernet",
	}
	if p.attr.LinkLayer == verbs.InfiniBand {
		a.host.fabric.byLID[p.attr.LID] = p
	}
	for _, g := range d.GIDs {
		p.addGID(g)
	}
	return p
}

const bytesPerGigabit = 1e9 / 8

func slMask(sls []int) (mask uint16) {
	for _, sl := range sls {
		mask |= 1 << sl
	}
	return mask
}

func (a *adapter) port(number int) (*port, error) {
	if number < 1 || number > len(a.ports) {
		return nil, refuse(syscall.EINVAL, "%s has no port %d", a.desc.Name, number)
	}
	return a.ports[number-1], nil
}

func (p *port) addGID(g GID) {
	h := p.adapter.host
	e := &gidEntry{desc: g, port: p, gid: g.GID.As16(), kind: verbs.RoCEv1}
	if p.attr.LinkLayer != verbs.Ethernet {
		e.kind = verbs.IB
	} else if g.Type == TypeV2 {
		e.kind = verbs.RoCEv2
	}
	if link := h.netdev(g.Netdev); link != nil {
		e.vlan = link.VLAN
	}
	if p.attr.LinkLayer == verbs.InfiniBand && flid(e.gid) != 0 {
		p.routable = e
	}
	p.gids[g.Index] = e
	h.fabric.byGID[e.gid] = append(h.fabric.byGID[e.gid], e)
	h.fabric.claim(g.GID.Unmap())
}

func (p *port) removeGID(e *gidEntry) {
	f := p.adapter.host.fabric
	e.gone = true
	delete(p.gids, e.desc.Index)
	f.byGID[e.gid] = slices.DeleteFunc(f.byGID[e.gid], func(other *gidEntry) bool { return other == e })
	p.desc.GIDs = slices.DeleteFunc(p.desc.GIDs, func(g GID) bool { return g.Index == e.desc.Index })
}

func (p *port) up() bool { return p.attr.State == verbs.PortActive && !p.adapter.host.dead }

// path is a checked address vector.
type path struct {
	verbs.AHAttr
	port   *port
	source *gidEntry // nil without a GRH
}

func (a *adapter) resolve(attr verbs.AHAttr) (path, error) {
	p, err := a.port(attr.Port)
	switch {
	case err != nil:
		return path{}, err
	case attr.SL >= serviceLevels || attr.FlowLabel >= 1<<20:
		return path{}, refuse(syscall.EINVAL, "SL %d or flow label %#x is out of range", attr.SL, attr.FlowLabel)
	case !attr.Global && (p.attr.NeedsGRH || p.attr.LinkLayer != verbs.InfiniBand):
		return path{}, refuse(syscall.EINVAL, "a path from %s:%d needs a GRH", a.desc.Name, p.number)
	case !attr.Global:
		return path{AHAttr: attr, port: p}, nil
	}
	e := p.gids[attr.GIDIndex]
	switch {
	case attr.GIDIndex < 0 || attr.GIDIndex >= p.attr.GIDTableLen:
		return path{}, refuse(syscall.EINVAL, "GID index %d is outside the table", attr.GIDIndex)
	case e == nil:
		return path{}, refuse(syscall.ENODATA, "GID %d is empty", attr.GIDIndex)
	case e.desc.AHErrno != 0:
		return path{}, refuse(syscall.Errno(e.desc.AHErrno), "make a path from GID %d", attr.GIDIndex)
	case e.kind == verbs.RoCEv2 && e.gid.Addr().Is4() != attr.GID.Addr().Is4():
		return path{}, refuse(syscall.EINVAL, "%v and %v are of different address families", e.gid, attr.GID)
	}
	return path{AHAttr: attr, port: p, source: e}, nil
}

// destination returns the port that answers to the path's address, or nil.
func (p *path) destination() *port {
	f, link := p.port.adapter.host.fabric, p.port.attr.LinkLayer
	var byLID *port
	if link == verbs.InfiniBand {
		if far := p.routedTo(); far != nil {
			return far
		}
		if byLID = f.byLID[p.LID]; byLID == nil || byLID.apartFrom(p.port) {
			return nil
		} else if !p.Global {
			return byLID
		}
	}
	var found *port
	for _, e := range f.byGID[p.GID] {
		switch {
		case e.port.attr.LinkLayer != link, byLID != nil && e.port != byLID:
		case e.kind != p.source.kind && e.desc.TypeErrno == 0: // a hidden entry may be of either version
		case p.source.kind == verbs.RoCEv1 && e.vlan != p.source.vlan: // nothing routes v1
		case found == nil || e.port == p.port:
			found = e.port
		}
	}
	return found
}
