package ibmock

import "github.com/ucxgo/ucxgo/uct/ib/verbs"

// An InfiniBand port with a GID of the form fec0:0:FLID:subnet::/64 is in that subnet, and
// routers join all such subnets.

// flid is 0 for a GID of any other form.
func flid(g verbs.GID) uint16 {
	if be.Uint32(g[:]) != 0xfec0<<16 {
		return 0
	}
	return be.Uint16(g[4:])
}

// apartFrom reports whether a router lies between two ports.
func (p *port) apartFrom(other *port) bool {
	return p.routable != nil && other.routable != nil && be.Uint16(p.routable.gid[6:]) != be.Uint16(other.routable.gid[6:])
}

// routedTo returns the port of another subnet that a router takes the path to, or nil.
func (p *path) routedTo() *port {
	if !p.Global || p.HopLimit < 2 || flid(p.source.gid) == 0 || p.LID == 0 || p.LID != flid(p.GID) {
		return nil
	}
	for _, e := range p.port.adapter.host.fabric.byGID[p.GID] {
		if e.port.apartFrom(p.port) {
			return e.port
		}
	}
	return nil
}

// sourceLID is what the packets of the path have when they arrive at a port.
func (p *path) sourceLID(at *port) uint16 {
	if p.port.apartFrom(at) {
		return flid(p.source.gid)
	}
	return p.port.attr.LID
}
