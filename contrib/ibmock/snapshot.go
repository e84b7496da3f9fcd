package ibmock

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"syscall"

	"github.com/ucxgo/ucxgo/internal/uctext/mlx5dv"
	"github.com/ucxgo/ucxgo/ucs/sysfs"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// Snapshot describes a machine, so that a [Host] can stand in for it. It makes an
// address handle from each GID to itself, and posts nothing. What no query shows
// is left out: blocked SLs, the inline and locked-memory limits, and any route
// but a default one.
func Snapshot(provider verbs.Provider) (Description, error) {
	d := Description{Format: format}
	names, err := provider.Devices()
	if err != nil {
		return Description{}, fmt.Errorf("snapshot: %w", err)
	}
	links, err := provider.Netdevs()
	if err != nil {
		return Description{}, fmt.Errorf("snapshot: %w", err)
	}
	for _, link := range links {
		d.Netdevs = append(d.Netdevs, Netdev{link.Name, link.Addresses, link.VLAN, defaultRoutes(provider, link), link.BondPorts})
	}
	for _, name := range names {
		dev, err := snapshotDevice(provider, name)
		if err != nil {
			return Description{}, fmt.Errorf("snapshot of %s: %w", name, err)
		}
		d.Devices = append(d.Devices, dev)
	}
	return d, d.validate()
}

// defaultRoutes looks up addresses that no network has.
func defaultRoutes(provider verbs.Provider, link verbs.Netdev) (routes []netip.Prefix) {
	for _, text := range []string{"192.88.99.254", "3fff:fff::1"} {
		far := netip.MustParseAddr(text)
		if ok, err := provider.HasRoute(link.Name, far); ok && err == nil {
			routes = append(routes, netip.PrefixFrom(far, 0).Masked())
		}
	}
	return routes
}

func errnoOf(err error) Errno {
	errno, _ := errors.AsType[syscall.Errno](err)
	if _, unnamed := Errno(errno).MarshalText(); err != nil && unnamed != nil {
		return Errno(syscall.EIO)
	}
	return Errno(errno)
}

func snapshotDevice(provider verbs.Provider, name string) (d Device, err error) {
	dev, err := provider.Open(name, func(verbs.Event) {})
	if errno := errnoOf(err); errno != 0 {
		return Device{Name: name, OpenErrno: errno}, nil
	}
	defer func() { err = errors.Join(err, dev.Close()) }()
	a, err := dev.Query()
	if err != nil {
		return d, err
	}
	d = Device{Name: name, Driver: a.Driver, GUID: Hex(a.GUID), Limits: Limits{
		MaxQP: a.MaxQP, MaxCQ: a.MaxCQ, MaxSRQ: a.MaxSRQ, MaxMR: a.MaxMR, MaxAH: a.MaxAH,
		MaxQPWR: a.MaxQPWR, MaxSRQWR: a.MaxSRQWR, MaxCQE: a.MaxCQE, MaxSGE: a.MaxSGE,
		MaxInline: defaultLimits.MaxInline, MaxReadsIn: a.MaxReadsIn, MaxReadsOut: a.MaxReadsOut,
	}}
	defaults := defaultLimits
	for i, field := range d.Limits.fields() {
		if *field == *defaults.fields()[i] {
			*field = 0
		} else if *field <= 0 {
			*field = -1
		}
	}
	if a.MaxMRSize < 1<<53 { // more is no limit, and some readers of JSON would round it
		d.MaxMRSize = a.MaxMRSize
	}
	if !a.Atomics {
		d.Atomics = new(false)
	}
	files, dir := provider.Sysfs(), "/sys/class/infiniband/"+name
	if node, err := files.Int(dir + "/device/numa_node"); err == nil && node >= 0 {
		d.NUMANode = &node
	}
	for number := 1; number <= a.Ports; number++ {
		p, err := portReader{dev, number, files, fmt.Sprintf("%s/ports/%d/gid_attrs", dir, number)}.read()
		if err != nil {
			return d, fmt.Errorf("port %d: %w", number, err)
		}
		p.TrafficClass, _ = files.String(fmt.Sprintf("%s/tc/%d/traffic_class", dir, number))
		d.Ports = append(d.Ports, p)
	}
	if direct, ok := dev.(mlx5dv.Direct); ok && d.Driver == "mlx5" {
		err = snapshotRings(direct, &d)
	}
	return d, err
}

// snapshotRings looks at a CQ and a QP, if the device lets us make them.
func snapshotRings(dev mlx5dv.Direct, d *Device) (err error) {
	queues, unavailable := dev.OpenRings()
	if unavailable != nil {
		d.Rings = RingsUnavailable
		return nil //nolint:nilerr // that is the finding
	}
	for i := range d.Ports {
		if p := &d.Ports[i]; p.LinkLayer == "infiniband" {
			mask, err := dev.AdaptiveSLs(i + 1)
			p.AdaptiveSLsErrno = errnoOf(err)
			for sl := range serviceLevels {
				if err == nil && mask>>sl&1 != 0 {
					p.AdaptiveSLs = append(p.AdaptiveSLs, sl)
				}
			}
		}
	}
	cq, refused := queues.CreateCQ(1, func() {})
	if refused != nil {
		return nil //nolint:nilerr // the defaults stand
	}
	defer func() { err = errors.Join(err, cq.Close()) }()
	if ring, err := dev.CQRing(cq); err != nil || !slices.Contains(cqeSizes, ring.Stride) {
		d.Rings = RingsUnknownLayout
	} else if ring.Stride != wideCQEBytes {
		d.CQESize = ring.Stride
	}
	qp, refused := queues.CreateQP(verbs.QPInit{Type: verbs.RC, SendCQ: cq, RecvCQ: cq, QPLimits: verbs.QPLimits{Sends: 1, Receives: 1}})
	if refused != nil {
		return nil //nolint:nilerr // the defaults stand
	}
	if rings, err := dev.QPRings(qp); err != nil || rings.Send.Stride != blockBytes || !slices.Contains(blueFlameSizes, rings.BlueFlame) {
		d.Rings = RingsUnknownLayout
	} else if rings.BlueFlame != defaultBlueFlame {
		d.BlueFlame = cmp.Or(rings.BlueFlame, -1)
	}
	return qp.Close()
}

type portReader struct {
	device verbs.Device
	number int
	files  sysfs.FS
	attrs  string // the gid_attrs directory
}

func (r portReader) read() (Port, error) {
	a, err := r.device.QueryPort(r.number)
	if err != nil {
		return Port{}, err
	}
	p := Port{
		LinkLayer: nameOr(linkLayers, int(a.LinkLayer), "unspecified"), State: nameOr(portStates, int(a.State), "down"),
		Gbps: a.Bandwidth / bytesPerGigabit, MaxMessage: a.MaxMessage, GIDTableLen: a.GIDTableLen,
		NeedsGRH: a.NeedsGRH && a.LinkLayer != verbs.Ethernet,
	}
	if slices.Contains(mtus, a.MTU.Bytes()) {
		p.MTU = a.MTU.Bytes()
	}
	if a.LID <= maxLID {
		p.LID = int(a.LID)
	}
	if errors.Is(r.files.Dir(r.attrs), sysfs.ErrNoDir) {
		p.GIDAttrs = new(false)
	}
	for i := range a.PKeyTableLen {
		key, err := r.device.QueryPKey(r.number, i)
		if err != nil {
			return p, err
		}
		p.PKeys = append(p.PKeys, Hex(key))
	}
	for len(p.PKeys) > 1 && p.PKeys[len(p.PKeys)-1] == 0 {
		p.PKeys = p.PKeys[:len(p.PKeys)-1]
	}
	for i := range a.GIDTableLen {
		gid, err := r.device.QueryGID(r.number, i)
		if err != nil && !errors.Is(err, syscall.ENODATA) {
			return p, err
		}
		if gid != (verbs.GID{}) {
			p.GIDs = append(p.GIDs, r.entry(&p, i, gid))
		}
	}
	return p, nil
}

func nameOr(names []string, i int, other string) string {
	if i >= len(names) {
		return other
	}
	return cmp.Or(names[i], other)
}

func (r portReader) entry(p *Port, index int, gid verbs.GID) GID {
	g := GID{Index: index, GID: netip.AddrFrom16(gid)}
	if enabled(p.GIDAttrs) {
		text, err := r.files.String(fmt.Sprintf("%s/types/%d", r.attrs, index))
		if g.TypeErrno = errnoOf(err); err == nil {
			g.Type = cmp.Or(text, "empty")
		}
		g.Netdev, _ = r.files.String(fmt.Sprintf("%s/ndevs/%d", r.attrs, index))
	} else if kind, err := r.device.QueryGIDType(r.number, index); err == nil && kind == verbs.RoCEv2 {
		g.Type = TypeV2
	}
	ah, err := r.device.CreateAH(verbs.AHAttr{
		Port: r.number, LID: cmp.Or(uint16(p.LID), 0xc000), Global: true, GID: gid, GIDIndex: index, HopLimit: 255,
	})
	if err == nil {
		err = ah.Close()
	}
	g.AHErrno = errnoOf(err)
	return g
}
