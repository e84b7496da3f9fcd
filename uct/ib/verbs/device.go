// Package verbs is the interface of an RDMA device, in pure Go. A program gets a
// [Provider] from ib.Machine or from contrib/ibmock. It needs this package only to
// post work requests itself, or to read what ibmock's tap shows.
//
// The interfaces are sealed: only ucxgo implements them, and any of them may gain
// methods. To wrap one, embed that one; the mlx5 transports do not run on a wrapped
// [Device]. Structs may gain fields, and sets of constants may gain values.
//
// Names and numbers are those of rdma-core's verbs.h. Errors wrap the
// [syscall.Errno] of the call. A [Provider], a [Device] and its constructors are
// safe for concurrent use; each queue takes one call at a time. Objects are
// closed before those that they were made with, and a second Close returns nil.
package verbs

import (
	"net/netip"

	"github.com/ucxgo/ucxgo/internal/seal"
	"github.com/ucxgo/ucxgo/ucs/sysfs"
)

// Provider is one machine's RDMA devices, as one process sees them.
type Provider interface {
	seal.Interface
	// Devices lists the names. It fails if the machine cannot have any, saying why.
	Devices() ([]string, error)
	// Open opens a device with one protection domain. Until it is closed,
	// onEvent gets its events one by one, on a goroutine of the provider.
	Open(name string, onEvent func(Event)) (Device, error)
	// Sysfs holds sys/class/infiniband.
	Sysfs() sysfs.FS
	// Netdevs lists the links of our network namespace.
	Netdevs() ([]Netdev, error)
	// HasRoute reports whether a link has a route to an address, or the address is this host's.
	HasRoute(netdev string, to netip.Addr) (bool, error)
}

// Netdev is a network link.
type Netdev struct {
	Name      string
	Addresses []netip.Prefix // each address with its prefix length
	VLAN      int            // 0 if untagged
	// BondPorts is over how many ports a bond, or a VLAN on one, spreads its traffic, or 0.
	BondPorts int
}

// Device is an open adapter. Ports count from 1.
type Device interface {
	Queues
	Query() (DeviceAttr, error)
	QueryPort(port int) (PortAttr, error)
	// QueryGID gives zeros for an empty entry.
	QueryGID(port, index int) (GID, error)
	// QueryGIDType asks the kernel, not sysfs. Old ones and old libraries fail,
	// or answer [RoCEv1] for whatever they cannot read.
	QueryGIDType(port, index int) (GIDType, error)
	QueryPKey(port, index int) (uint16, error)
	// Register makes buf, which the caller keeps pinned, known to the device as
	// the addresses from iova on, locally and remotely. iova has buf's page offset.
	// It should have the low 31 bits of buf's address: without them mlx4 and old mlx5
	// drivers may reach other bytes, and others use no huge pages. The drivers hfi1 and
	// qib name local buffers by their real addresses, whatever the iova.
	Register(buf []byte, iova uint64, access Access) (MR, error)
	// Close fails with EBUSY while an object of the device is open.
	Close() error
}

// DeviceAttr is a device's identity and limits.
type DeviceAttr struct {
	// Driver is the kernel driver's family, such as "mlx5", "rxe" or "efa".
	Driver string
	GUID   uint64
	Ports  int

	MaxQP, MaxCQ, MaxSRQ, MaxMR, MaxAH int
	MaxQPWR, MaxSRQWR, MaxCQE, MaxSGE  int
	// MaxMRSize is the size of the largest region, or 0 if the device states none.
	MaxMRSize uint64
	// MaxReadsIn and MaxReadsOut bound a QP's outstanding reads and atomics, as
	// their target and as their initiator.
	MaxReadsIn, MaxReadsOut int
	// Atomics is set if the device has 8-byte fetch-add and compare-swap.
	Atomics bool
}

// PortAttr is the state of a port.
type PortAttr struct {
	State                     PortState
	LinkLayer                 LinkLayer
	MTU                       MTU // the active one
	LID                       uint16
	GIDTableLen, PKeyTableLen int
	MaxMessage                uint32
	Bandwidth                 float64 // bytes a second
	NeedsGRH                  bool    // every [AHAttr] must be Global
}

// PortState is ibv_port_state.
type PortState uint8

// The port states.
const (
	PortDown PortState = iota + 1
	PortInit
	PortArmed
	PortActive
)

// LinkLayer is what a port is attached to.
type LinkLayer uint8

// The link layers.
const (
	Unspecified LinkLayer = iota
	InfiniBand
	Ethernet
)

// MTU is ibv_mtu.
type MTU uint8

// The MTUs.
const (
	MTU256 MTU = iota + 1
	MTU512
	MTU1024
	MTU2048
	MTU4096
)

// Bytes returns the largest payload of a packet.
func (m MTU) Bytes() int { return 128 << m }

// GID is a port's global address, in network byte order.
type GID [16]byte

// Addr returns g as an IP address, which is IPv4 if g is a mapped one.
func (g GID) Addr() netip.Addr { return netip.AddrFrom16(g).Unmap() }

// String gives IPv6's notation, such as ::ffff:192.0.2.1.
func (g GID) String() string { return netip.AddrFrom16(g).String() }

// GIDType is ibv_gid_type.
type GIDType uint8

// The GID types.
const (
	IB GIDType = iota
	RoCEv1
	RoCEv2
)

// Access is ibv_access_flags. Remote writes and atomics need LocalWrite too.
type Access uint8

// The rights.
const (
	LocalWrite Access = 1 << iota
	RemoteWrite
	RemoteRead
	RemoteAtomic
)

// RelaxedOrdering in an [Access] lets the device reorder its accesses to the memory. It is
// ignored where the library, kernel or device lacks it. Its number is not that of verbs.h.
const RelaxedOrdering Access = 1 << 7

// MR is registered memory.
type MR interface {
	seal.Interface
	LKey() uint32
	RKey() uint32
	// Close returns once the device no longer touches the memory.
	Close() error
}

// Event is something that a device reports of itself.
type Event struct {
	Type EventType
	Port int    // of a port's event
	QP   uint32 // of a QP's event
}

// EventType is ibv_event_type.
type EventType uint8

// The events that ucxgo acts on. Others arrive with their own numbers.
const (
	EventCQError       EventType = 0
	EventQPFatal       EventType = 1
	EventQPRequest     EventType = 2
	EventQPAccess      EventType = 3
	EventDeviceFatal   EventType = 8
	EventPortActive    EventType = 9
	EventPortError     EventType = 10
	EventLIDChange     EventType = 11
	EventPKeyChange    EventType = 12
	EventSRQError      EventType = 14
	EventQPLastReceive EventType = 16
	EventGIDChange     EventType = 18
)
