package ibmock

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

func (h *Host) findPort(device string, number int) (*port, error) {
	a := h.adapter(device)
	if a == nil || number < 1 || number > len(a.ports) {
		return nil, fmt.Errorf("ibmock: host %d has no port %s:%d: %w", h.number, device, number, ucs.ErrInvalid)
	}
	return a.ports[number-1], nil
}

// editPort applies edit, and raises the event unless it fails.
func (h *Host) editPort(device string, number int, event verbs.EventType, edit func(*port) error) error {
	p, err := h.findPort(device, number)
	if err != nil {
		return err
	}
	h.fabric.change(func() {
		if err = edit(p); err == nil {
			for _, d := range p.adapter.open {
				d.raise(verbs.Event{Type: event, Port: number})
			}
		}
	})
	return err
}

// PortDown takes a port's link down, and raises an event on this host only.
// Ports count from 1.
func (h *Host) PortDown(device string, port int) error {
	return h.setState(device, port, verbs.PortDown, verbs.EventPortError)
}

// PortUp makes a port active, and raises an event. A failed QP stays failed.
func (h *Host) PortUp(device string, port int) error {
	return h.setState(device, port, verbs.PortActive, verbs.EventPortActive)
}

// BreakQueuePairs puts the connected RC QPs of a port in the error state, and raises
// [verbs.EventQPFatal] for each on this host only. The port goes on working.
func (h *Host) BreakQueuePairs(device string, port int) error {
	p, err := h.findPort(device, port)
	if err != nil {
		return err
	}
	h.fabric.change(func() {
		for _, q := range p.adapter.qps {
			if q.port == p && q.kind == verbs.RC && q.attr.State == verbs.StateRTS {
				q.device.raise(verbs.Event{Type: verbs.EventQPFatal, QP: q.number})
				q.enterError()
			}
		}
	})
	return nil
}

func (h *Host) setState(device string, number int, state verbs.PortState, event verbs.EventType) error {
	return h.editPort(device, number, event, func(p *port) error {
		p.attr.State, p.desc.State = state, portStates[state]
		return nil
	})
}

// SetGID fills or replaces an entry. If its Netdev is one of the host's, that link
// gains the address. Paths that were made from a replaced entry stay broken.
func (h *Host) SetGID(device string, number int, g GID) error {
	return h.editPort(device, number, verbs.EventGIDChange, func(p *port) error {
		var c checker
		if c.gid("", p.desc, g); c.err != nil {
			return c.err
		}
		old := p.gids[g.Index]
		if old != nil {
			p.removeGID(old)
		}
		p.desc.GIDs = append(p.desc.GIDs, g)
		p.addGID(g)
		if link := h.netdev(g.Netdev); link != nil {
			link.assign(g.GID.Unmap())
		}
		if old != nil {
			h.dropAddress(old)
		}
		return nil
	})
}

// RemoveGID empties an entry. With an address's last entry, its link loses it.
func (h *Host) RemoveGID(device string, number, index int) error {
	return h.editPort(device, number, verbs.EventGIDChange, func(p *port) error {
		e := p.gids[index]
		if e == nil {
			return fmt.Errorf("ibmock: GID %d of %s:%d is empty: %w", index, device, number, ucs.ErrInvalid)
		}
		p.removeGID(e)
		h.dropAddress(e)
		return nil
	})
}

// assign adds an address, in a subnet that the link has or else a usual one.
func (n *Netdev) assign(a netip.Addr) {
	bits := 64
	if a.Is4() {
		bits = 24
	}
	for _, p := range n.Addresses {
		if p.Addr() == a {
			return
		} else if p.Contains(a) {
			bits = p.Bits()
		}
	}
	n.Addresses = append(n.Addresses, netip.PrefixFrom(a, bits))
}

func (h *Host) dropAddress(e *gidEntry) {
	if link := h.netdev(e.desc.Netdev); link != nil && len(h.fabric.byGID[e.gid]) == 0 {
		link.Addresses = slices.DeleteFunc(link.Addresses, func(p netip.Prefix) bool { return p.Addr() == e.gid.Addr() })
	}
}
