package core

import (
	"errors"
	"fmt"
	"time"

	"github.com/ucxgo/ucxgo/internal/cause"
	"github.com/ucxgo/ucxgo/internal/uctext/cform"
	"github.com/ucxgo/ucxgo/internal/uctext/topology"
	"github.com/ucxgo/ucxgo/ucp/internal/reasons"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// Iface is one of a worker's transport interfaces.
type Iface struct {
	*uct.Resource
	uct.Interface
	// DomainNumber is the number of its memory domain in addresses and keys.
	DomainNumber uint8
	// WireupOnly is set if the settings allow it to carry nothing else.
	WireupOnly bool
	// AtomicDomain is set if its adapter performs the atomics on our memory.
	AtomicDomain bool

	// connections counts those that are open; see [Iface.CountConnection].
	connections int
	// unused is set while it is an adapter's, and has none.
	unused bool
	// roundTrip is the most that a busy exchange of short messages should take on it.
	roundTrip time.Duration
}

// CountConnection is called with 1 for each connection on the interface that is opened, and
// with -1 when it is closed.
func (i *Iface) CountConnection(change int) {
	i.connections += change
	i.unused = i.connections == 0 && i.Caps.Adapter
}

// unusedPolls is how often an adapter's interface is polled while it has no connections. It
// then only waits for new peers, and a worker has several such beside the one in use.
const unusedPolls = 16

func (i *Iface) dueAt(poll uint64) bool {
	return !i.unused || poll%unusedPolls == 0
}

func (w *Worker) openIface(r *uct.Resource, accept func(*Iface, uct.Endpoint) uct.Handler) (*Iface, error) {
	iface := &Iface{Resource: r, DomainNumber: w.Resources.Domains.Number(r.Domain), WireupOnly: w.Resources.WireupOnly(r)}
	iface.AtomicDomain = r.Caps.DeviceAtomics && iface.DomainNumber == w.Resources.AtomicDomain
	iface.roundTrip = 10 * (r.Caps.Message.Overhead + r.Caps.Message.Latency)
	iface.CountConnection(0)
	var err error
	iface.Interface, err = r.Open(uct.Params{
		Accept: func(conn uct.Endpoint) uct.Handler { return accept(iface, conn) },
		Wake:   w.poller.wakeForTransport,
		Worker: w.ID,
	})
	if err != nil {
		return nil, err
	}
	if err := iface.validate(); err != nil {
		return nil, errors.Join(err, iface.Close())
	}
	return iface, nil
}

func (i *Iface) validate() error {
	_, dials := i.Interface.(uct.Dialer)
	_, pairs := i.Interface.(uct.Pairer)
	if i.Caps.Paired && !pairs || !i.Caps.Paired && !dials {
		return fmt.Errorf("%w: the interface does not connect in the way that its Caps say", ucs.ErrInvalid)
	}
	if a := i.Address(); len(a.Device) > uct.MaxDeviceAddress || len(a.Interface) > uct.MaxInterfaceAddress {
		return fmt.Errorf("%w: the interface's address is too long", ucs.ErrInvalid)
	}
	return nil
}

func (i *Iface) String() string { return i.Name + "/" + i.Device }

// Reason says why the interface gives an endpoint no lane.
func (i *Iface) Reason(weight reasons.Weight, why error) *reasons.Reason {
	if cause.Of(why) == cause.Inapplicable {
		weight = reasons.Evident
	}
	return &reasons.Reason{Name: i.Name, Device: i.Device, Err: why, Weight: weight, MessagesOnly: !i.Caps.HasRMA()}
}

// WireName is the transport's name in addresses. Unless it speaks UCX's format, it
// differs from that of C's transport of the same name.
func (i *Iface) WireName() uint16 {
	if i.Caps.UCXWire {
		return wire.NameChecksum(i.Name)
	}
	return wire.OwnNameChecksum(i.Name)
}

// Entry describes the interface to peers.
func (i *Iface) Entry() wire.Entry {
	caps, address := &i.Caps, i.Address()
	e := wire.Entry{
		Name: i.WireName(), Domain: i.DomainNumber, Device: address.Device, Interface: address.Interface,
		Overhead:  float32(caps.Message.Overhead.Seconds()),
		Latency:   float32(caps.Message.Latency.Seconds()),
		Bandwidth: float32(max(caps.Message.Bandwidth, 1)),
		Caps:      wire.CapMessages,
	}
	if port, ok := i.Interface.(topology.Multihomed); ok {
		e.SecondDevice, e.LinkLocalDevice = port.SecondDevice(), port.LinkLocalDevice()
	}
	if !caps.Paired {
		e.Caps |= wire.CapDial
	}
	if caps.Transfer.Max > 0 {
		e.Caps |= wire.CapPut | wire.CapGet
	}
	// C takes these to mean every operation.
	if caps.Atomic32 == uct.AllAtomics {
		e.Caps |= wire.CapAtomic32
	}
	if caps.Atomic64 == uct.AllAtomics {
		e.Caps |= wire.CapAtomic64
	}
	return e
}

// HasSecondForm reports whether C peers know the interface by another entry than ucxgo workers do.
func (i *Iface) HasSecondForm() bool {
	_, has := i.Interface.(cform.Interface)
	return has && !i.Caps.UCXWire
}

// WireNameForC is WireName for a C peer.
func (i *Iface) WireNameForC() uint16 {
	if i.HasSecondForm() {
		return wire.NameChecksum(i.Name)
	}
	return i.WireName()
}

// EntryForC is Entry for a C peer.
func (i *Iface) EntryForC() wire.Entry {
	e := i.Entry()
	if form, ok := i.Interface.(cform.Interface); ok {
		e.Name, e.Interface = i.WireNameForC(), form.AddressForC().Interface
	}
	return e
}

// DeviceFor returns the device address by which a peer's interface must know this one.
func (i *Iface) DeviceFor(peer *wire.Entry) []byte {
	if port, ok := i.Interface.(topology.Multihomed); ok {
		return port.DeviceFor(peer.Device)
	}
	return i.Address().Device
}
