package ibmock

import (
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// Faults are what happens to packets. UD shows them; RC hides all but the delay
// and a Loss of 1.
type Faults struct {
	// Loss, Duplicate and Reorder are each packet's chances, from 0 to 1.
	Loss, Duplicate, Reorder float64
	// Delay passes between posting a request and the device reading its buffers.
	Delay time.Duration
}

// change runs edit under the lock, and lets waiting QPs see the result.
func (f *Fabric) change(edit func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	edit()
	f.wakeAll()
}

// SetFaults replaces the faults, for the packets that follow.
func (f *Fabric) SetFaults(faults Faults) { f.change(func() { f.faults = faults }) }

// Tap shows every packet to see, one at a time, until it is replaced or nil.
// The fabric stands still meanwhile, so see must not call it or its devices.
func (f *Fabric) Tap(see func(Packet)) { f.change(func() { f.tap = see }) }

// DropIf drops the packets that match picks, under the rules of [Fabric.Tap].
func (f *Fabric) DropIf(match func(Packet) bool) { f.change(func() { f.drop = match }) }

// Pause stops all devices until Resume. They still take requests.
func (f *Fabric) Pause() { f.change(func() { f.paused = true }) }

// Resume undoes Pause.
func (f *Fabric) Resume() {
	f.change(func() {
		f.paused = false
		f.busy.Store(true)
		f.signal()
	})
}

// Drain returns once every packet that can move now has moved. It does not wait
// for a delay, a retry, a receive buffer or Resume.
func (f *Fabric) Drain() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.wakeStarved()
	for f.busy.Load() {
		f.round()
	}
}

// Kill cuts the host off for good, with no event on either side. Its objects
// still have to be closed.
func (h *Host) Kill() { h.fabric.change(func() { h.dead = true }) }

// BlockSLs makes the fabric drop these service levels, and no others, to and from
// all of the host's ports.
func (h *Host) BlockSLs(sls ...int) error {
	if slices.ContainsFunc(sls, func(sl int) bool { return sl < 0 || sl >= serviceLevels }) {
		return fmt.Errorf("ibmock: block SLs %v: an SL is from 0 to 15: %w", sls, ucs.ErrInvalid)
	}
	h.fabric.change(func() {
		for _, a := range h.adapters {
			for _, p := range a.ports {
				p.desc.BlockedSLs, p.blocked = slices.Clone(sls), slMask(sls)
			}
		}
	})
	return nil
}

// editPort applies edit, and raises the event unless it fails.
func (h *Host) editPort(device string, number int, event verbs.EventType, edit func(*port) error) (err error) {
	a := h.adapter(device)
	if a == nil || number < 1 || number > len(a.ports) {
		return fmt.Errorf("ibmock: host %d has no port %s:%d: %w", h.number, device, number, ucs.ErrInvalid)
	}
	h.fabric.change(func() {
		if err = edit(a.ports[number-1]); err == nil {
			for _, d := range a.open {
				d.raise(verbs.Event{Type: event, Port: number})
			}
		}
	})
	return err
}

// PortDown takes a port's link down.
func (h *Host) PortDown(device string, port int) error {
	return h.setState(device, port, verbs.PortDown, verbs.EventPortError)
}

// PortUp makes a port active.
func (h *Host) PortUp(device string, port int) error {
	return h.setState(device, port, verbs.PortActive, verbs.EventPortActive)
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
