package ibmock

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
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
// docs/ibmock.md describes.
type Description struct { //nolint:recvcheck // only UnmarshalJSON changes it
	Format int    `json:"format"`
	About  string `json:"about,omitempty"`
	// LockedMemory bounds the registered bytes, in whole pages. Zero is no limit.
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
}

// Device is an adapter.
type Device struct {
	Name      string `json:"name"`
	Driver    string `json:"driver,omitempty"`
	OpenErrno Errno  `json:"open_errno,omitempty"`
	GUID      Hex    `json:"guid,omitempty"`      // assigned if zero
	Atomics   *bool  `json:"atomics,omitempty"`   // true if nil
	NUMANode  *int   `json:"numa_node,omitempty"` // unknown if nil
	Limits    Limits `json:"limits,omitzero"`
	Ports     []Port `json:"ports,omitempty"`

	// The rest counts if Driver is "mlx5". Rings is empty if they work.
	Rings     string `json:"rings,omitempty"`
	CQESize   int    `json:"cqe_size,omitempty"`  // 64 or 128
	BlueFlame int    `json:"blueflame,omitempty"` // the bytes of one half; -1 if it has none
}

// What can be wrong with a device's rings, for [Device.Rings].
const (
	// RingsUnavailable makes OpenRings fail, as a missing libmlx5 does.
	RingsUnavailable = "unavailable"
	// RingsUnknownLayout hands over rings with strides that no adapter has.
	RingsUnknownLayout = "unknown-layout"
)

// Limits are a device's. A zero field takes a ConnectX adapter's figure.
type Limits struct {
	MaxQP     int `json:"max_qp,omitempty"`
	MaxCQ     int `json:"max_cq,omitempty"`
	MaxSRQ    int `json:"max_srq,omitempty"` // -1 if it has none
	MaxMR     int `json:"max_mr,omitempty"`
	MaxAH     int `json:"max_ah,omitempty"`
	MaxQPWR   int `json:"max_qp_wr,omitempty"`
	MaxSRQWR  int `json:"max_srq_wr,omitempty"`
	MaxCQE    int `json:"max_cqe,omitempty"`
	MaxSGE    int `json:"max_sge,omitempty"`
	MaxInline int `json:"max_inline,omitempty"`
	// MaxReadsIn and MaxReadsOut bound a QP's outstanding reads and atomics.
	MaxReadsIn  int `json:"max_reads_in,omitempty"`
	MaxReadsOut int `json:"max_reads_out,omitempty"`
}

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

// Errno is a [syscall.Errno] that is stored by its name, such as "EINVAL".
type Errno syscall.Errno

// MarshalText gives the name.
func (e Errno) MarshalText() ([]byte, error) {
	if name := unix.ErrnoName(syscall.Errno(e)); name != "" {
		return []byte(name), nil
	}
	return nil, fmt.Errorf("%d is not an errno", e)
}

// UnmarshalText takes any of Linux's names.
func (e *Errno) UnmarshalText(text []byte) error {
	found := map[string]syscall.Errno{
		"EWOULDBLOCK": unix.EAGAIN, "EDEADLOCK": unix.EDEADLK, "EOPNOTSUPP": unix.EOPNOTSUPP,
		"ENOTSUP": unix.ENOTSUP, "EUCLEAN": unix.EUCLEAN,
	}[string(text)]
	for n := syscall.Errno(1); n < 256 && found == 0 && len(text) > 0; n++ {
		if unix.ErrnoName(n) == string(text) {
			found = n
		}
	}
	if found == 0 {
		return fmt.Errorf("%q is not an errno", text)
	}
	*e = Errno(found)
	return nil
}

// Hex is a number that is stored as a string, such as "0x8005".
type Hex uint64

// MarshalText gives at least four digits.
func (h Hex) MarshalText() ([]byte, error) { return fmt.Appendf(nil, "0x%04x", uint64(h)), nil }

// UnmarshalText insists on the 0x, since "8005" could be either base.
func (h *Hex) UnmarshalText(text []byte) error {
	if len(text) < 2 || text[0] != '0' || text[1]|0x20 != 'x' {
		return fmt.Errorf("%q does not start with 0x", text)
	}
	n, err := strconv.ParseUint(string(text[2:]), 16, 64)
	*h = Hex(n)
	return err
}

// RoCEHost describes a host with mlx5_0 on eth0. GIDs 0 and 1 are link-local,
// 2 and 3 IPv4, and 4 and 5 IPv6; the odd ones are RoCE v2.
func RoCEHost() Description {
	link, port := Netdev{Name: "eth0"}, Port{LinkLayer: "ethernet"}
	for _, text := range []string{"fe80::1:1/64", "198.18.0.1/16", "2001:db8::1:1/64"} {
		address := netip.MustParsePrefix(text)
		link.Addresses = append(link.Addresses, address)
		for _, kind := range []string{TypeV1, TypeV2} {
			gid := netip.AddrFrom16(address.Addr().As16())
			port.GIDs = append(port.GIDs, GID{Index: len(port.GIDs), GID: gid, Type: kind, Netdev: link.Name})
		}
	}
	return Description{Format: format, Netdevs: []Netdev{link}, Devices: oneAdapter(port)}
}

// InfiniBandHost describes a host with mlx5_0, which has one InfiniBand port.
func InfiniBandHost() Description {
	gids := []GID{{GID: netip.MustParseAddr("fe80::2:c903:1:1"), Type: TypeV1}}
	return Description{Format: format, Devices: oneAdapter(Port{LinkLayer: "infiniband", GIDs: gids})}
}

func oneAdapter(p Port) []Device { return []Device{{Name: "mlx5_0", Driver: "mlx5", Ports: []Port{p}}} }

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
