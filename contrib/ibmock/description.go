package ibmock

import (
	"net/netip"
	"slices"
)

// format is the newest version of the stored format.
const format = 1

// The texts of gid_attrs/types/N, for [GID.Type].
const (
	TypeV1 = "IB/RoCE v1"
	TypeV2 = "RoCE v2"
)

// Description is the RDMA devices of one machine, as one process sees them.
// Zero fields take their defaults. Its JSON is the stored format, which
// docs/ibmock.md describes. It and its parts may gain fields.
type Description struct { //nolint:recvcheck // only UnmarshalJSON changes it
	// Format is the version of the stored format. A program leaves it zero.
	Format int    `json:"format"`
	About  string `json:"about,omitempty"` // a comment
	// LockedMemory bounds the registered bytes and the rings of an mlx5 device's QPs, CQs and
	// SRQs, in whole pages. Zero is no limit.
	LockedMemory int64    `json:"locked_memory,omitempty"`
	Netdevs      []Netdev `json:"netdevs"`
	Devices      []Device `json:"devices"`
}

// Netdev is a link of the process's own network namespace.
type Netdev struct {
	Name      string         `json:"name"`
	Addresses []netip.Prefix `json:"addresses,omitempty"`
	VLAN      int            `json:"vlan,omitempty"`
	// Routes are what it reaches besides the subnets of Addresses.
	Routes []netip.Prefix `json:"routes,omitempty"`
	// BondPorts is over how many ports it spreads its traffic, if it is a bond.
	BondPorts int `json:"bond_ports,omitempty"`
}

// Device is an adapter.
type Device struct {
	Name      string `json:"name"`
	Driver    string `json:"driver,omitempty"` // which brings the traits that docs/ibmock.md lists
	OpenErrno Errno  `json:"open_errno,omitempty"`
	GUID      Hex    `json:"guid,omitempty"`      // assigned if zero
	Atomics   *bool  `json:"atomics,omitempty"`   // true if nil
	NUMANode  *int   `json:"numa_node,omitempty"` // unknown if nil
	Limits    Limits `json:"limits,omitzero"`
	// MaxMRSize is the size of the largest region, or 0 for no limit.
	MaxMRSize uint64 `json:"max_mr_size,omitempty"`
	Ports     []Port `json:"ports,omitempty"`

	// The rest counts if Driver is "mlx5". Rings is empty if they work.
	Rings     string `json:"rings,omitempty"`
	CQESize   int    `json:"cqe_size,omitempty"`  // of the mlx5 transports: 64, or 128 as if zero
	BlueFlame int    `json:"blueflame,omitempty"` // the bytes of one half; -1 if it has none
}

// What can be wrong with a device's rings, for [Device.Rings].
const (
	// RingsUnavailable makes OpenRings fail, as a missing libmlx5 does.
	RingsUnavailable = "unavailable"
	// RingsUnknownLayout hands over rings with strides that no adapter has.
	RingsUnknownLayout = "unknown-layout"
	// RingsShortReply leaves the last byte out of a read's reply that arrives in its completion.
	RingsShortReply = "short-reply"
	// RingsAtomicOrder gives an atomic's result in its completion in the other byte order.
	RingsAtomicOrder = "atomic-order"
)

// Port is a port of an adapter.
type Port struct {
	LinkLayer   string  `json:"link_layer"`      // ethernet, infiniband or unspecified
	State       string  `json:"state,omitempty"` // active, down, init or armed
	MTU         int     `json:"mtu,omitempty"`
	LID         int     `json:"lid,omitempty"` // assigned on InfiniBand if zero
	Gbps        float64 `json:"gbps,omitempty"`
	MaxMessage  uint32  `json:"max_message,omitempty"`
	NeedsGRH    bool    `json:"needs_grh,omitempty"`
	PKeys       []Hex   `json:"pkeys,omitempty"`
	GIDTableLen int     `json:"gid_table_len,omitempty"`
	GIDAttrs    *bool   `json:"gid_attrs,omitempty"` // true if nil
	// TrafficClass is the text of tc/PORT/traffic_class, which vendor drivers have.
	TrafficClass string `json:"traffic_class,omitempty"`
	BlockedSLs   []int  `json:"blocked_sls,omitempty"`
	// AdaptiveSLs have adaptive routing, unless asking gives AdaptiveSLsErrno.
	AdaptiveSLs      []int `json:"adaptive_sls,omitempty"`
	AdaptiveSLsErrno Errno `json:"adaptive_sls_errno,omitempty"`
	GIDs             []GID `json:"gids"`
}

// GID is an entry of a port's GID table.
type GID struct {
	Index int        `json:"index"`
	GID   netip.Addr `json:"gid"`
	// Type is the text of gid_attrs/types/N, unless reading it gives TypeErrno.
	Type      string `json:"type,omitempty"`
	TypeErrno Errno  `json:"type_errno,omitempty"`
	Netdev    string `json:"netdev,omitempty"`
	// AHErrno is what making an address handle from this entry gives.
	AHErrno Errno `json:"ah_errno,omitempty"`
}

// clone copies all that the mock changes or keeps.
func (d Description) clone() Description {
	d.Netdevs = append([]Netdev{}, d.Netdevs...)
	for i := range d.Netdevs {
		link := &d.Netdevs[i]
		link.Addresses, link.Routes = slices.Clone(link.Addresses), slices.Clone(link.Routes)
	}
	d.Devices = append([]Device{}, d.Devices...)
	for i := range d.Devices {
		dev := &d.Devices[i]
		dev.Atomics, dev.NUMANode, dev.Ports = cloned(dev.Atomics), cloned(dev.NUMANode), slices.Clone(dev.Ports)
		for j := range dev.Ports {
			p := &dev.Ports[j]
			p.PKeys, p.BlockedSLs, p.GIDAttrs = slices.Clone(p.PKeys), slices.Clone(p.BlockedSLs), cloned(p.GIDAttrs)
			p.AdaptiveSLs, p.GIDs = slices.Clone(p.AdaptiveSLs), append([]GID{}, p.GIDs...)
		}
	}
	return d
}

func cloned[T any](p *T) *T {
	if p == nil {
		return nil
	}
	return new(*p)
}

// enabled reads a switch that is on by default.
func enabled(p *bool) bool { return p == nil || *p }
