package ibmock

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"syscall"

	"github.com/ucxgo/ucxgo/internal/seal"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// Host is a machine on a fabric, and the [verbs.Provider] of its devices.
type Host struct {
	sealed   //nolint:unused // verbs.Provider needs its method
	fabric   *Fabric
	number   int // from 0, in the order of adding
	desc     Description
	adapters []*adapter
	locked   int64
	dead     bool
}

var _ verbs.Provider = (*Host)(nil)

// sealed keeps the field of Host unexported.
type sealed = seal.Mark //nolint:unused // Host embeds it

// adapter is the hardware behind each opening of a device.
type adapter struct {
	host    *Host
	desc    *Device
	limits  Limits
	traits  traits
	ports   []*port
	open    []*device
	objects census
	qps     map[uint32]*queuePair
	lastQP  uint32
	pending pendingAtomic
}

// AddHost adds a machine. It fails if another has one of its GIDs or LIDs.
func (f *Fabric) AddHost(d Description) (*Host, error) { return f.add(d, false) }

// AddPeer adds a twin of d that has other addresses, LIDs and GUIDs, and can
// reach d and its other twins.
func (f *Fabric) AddPeer(d Description) (*Host, error) { return f.add(d, true) }

func (f *Fabric) add(d Description, twin bool) (*Host, error) {
	if err := d.validate(); err != nil {
		return nil, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return nil, fmt.Errorf("ibmock: add a host: the fabric is %w", ucs.ErrClosed)
	}
	h := &Host{fabric: f, number: len(f.hosts), desc: d.clone()}
	if twin {
		f.readdress(&h.desc)
	}
	if err := f.checkUnique(&h.desc); err != nil {
		return nil, err
	}
	for i := range h.desc.Devices {
		dev := &h.desc.Devices[i]
		dev.Driver = strings.ToLower(strings.Trim(dev.Driver, " \t.")) // or a slip would silently lose its traits
		f.serial++
		dev.GUID = cmp.Or(dev.GUID, 0x0002c903<<32|Hex(f.serial))
		a := &adapter{host: h, desc: dev, limits: withDefaults(dev.Limits), traits: traitsOf(dev.Driver), qps: map[uint32]*queuePair{}}
		a.lastQP = a.traits.qpBase + 0xff
		for j := range dev.Ports {
			a.ports = append(a.ports, newPort(a, j+1))
		}
		h.adapters = append(h.adapters, a)
	}
	f.hosts = append(f.hosts, h)
	f.wakeAll()
	return h, nil
}

// Description returns the host as it is now, with what the mock assigned.
func (h *Host) Description() Description {
	h.fabric.mu.Lock()
	defer h.fabric.mu.Unlock()
	return h.desc.clone()
}

// Devices lists the names, those that fail to open included.
func (h *Host) Devices() ([]string, error) {
	var names []string
	for _, a := range h.adapters {
		names = append(names, a.desc.Name)
	}
	return names, nil
}

// Open opens a device with a protection domain of its own.
func (h *Host) Open(name string, onEvent func(verbs.Event)) (verbs.Device, error) {
	h.fabric.mu.Lock()
	defer h.fabric.mu.Unlock()
	a := h.adapter(name)
	switch {
	case h.fabric.closed:
		return nil, refuse(syscall.ENODEV, "open %s: the fabric is closed", name)
	case a == nil:
		return nil, refuse(syscall.ENODEV, "open %s", name)
	case a.desc.OpenErrno != 0:
		return nil, refuse(syscall.Errno(a.desc.OpenErrno), "open %s", name)
	}
	d := &device{fabric: h.fabric, adapter: a, onEvent: onEvent, regions: map[uint32]*region{}}
	a.open = append(a.open, d)
	return d, nil
}

// Netdevs lists the links of the description.
func (h *Host) Netdevs() ([]verbs.Netdev, error) {
	h.fabric.mu.Lock()
	defer h.fabric.mu.Unlock()
	var links []verbs.Netdev
	for _, link := range h.desc.Netdevs {
		links = append(links, verbs.Netdev{
			Name: link.Name, Addresses: slices.Clone(link.Addresses), VLAN: link.VLAN, BondPorts: link.BondPorts,
		})
	}
	return links, nil
}

// HasRoute reports whether an address is in a link's subnets or routes, is a twin
// of one of its addresses, or belongs to this host.
func (h *Host) HasRoute(netdev string, to netip.Addr) (bool, error) {
	f := h.fabric
	f.mu.Lock()
	defer f.mu.Unlock()
	link := h.netdev(netdev)
	if link == nil {
		return false, refuse(syscall.ENODEV, "find a route from %q", netdev)
	}
	to = to.Unmap().WithZone("")
	for _, own := range h.desc.Netdevs {
		if slices.ContainsFunc(own.Addresses, func(p netip.Prefix) bool { return p.Addr() == to }) {
			return true, nil
		}
	}
	origin, known := f.origins[to]
	return slices.ContainsFunc(slices.Concat(link.Addresses, link.Routes), func(p netip.Prefix) bool {
		return p.Contains(to) || known && f.origins[p.Addr()] == origin
	}), nil
}

func (h *Host) adapter(name string) *adapter {
	for _, a := range h.adapters {
		if a.desc.Name == name {
			return a
		}
	}
	return nil
}

func (h *Host) netdev(name string) *Netdev {
	for i := range h.desc.Netdevs {
		if link := &h.desc.Netdevs[i]; link.Name == name {
			return link
		}
	}
	return nil
}

// refuse is the error of a verb.
func refuse(errno syscall.Errno, what string, args ...any) error {
	return fmt.Errorf("ibmock: %s: %w", fmt.Sprintf(what, args...), errno)
}
