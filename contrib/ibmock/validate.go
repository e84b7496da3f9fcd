package ibmock

import (
	"cmp"
	"fmt"
	"io/fs"
	"math"
	"net/netip"
	"reflect"
	"slices"
	"strings"

	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

const (
	serviceLevels   = 16
	maxLID          = 0xbfff // the last unicast one
	defaultTableLen = 256
)

// These are indexed by the values of package verbs.
var (
	linkLayers = []string{"unspecified", "infiniband", "ethernet"}
	portStates = []string{"", "down", "init", "armed", "active"}
	mtus       = []int{0, 256, 512, 1024, 2048, 4096}
)

var (
	cqeSizes       = []int{0, 64, 128}
	blueFlameSizes = []int{-1, 0, 64, 128, 256, 512, 1024, 2048}
)

func checkFormat(n int) error {
	if n > format {
		return fmt.Errorf("host description: format %d is newer than this ucxgo, which reads format %d; upgrade it%.0w",
			n, format, ucs.ErrUnsupported)
	}
	return nil
}

// checker keeps the first complaint.
type checker struct{ err error }

func (c *checker) require(ok bool, path, message string, args ...any) {
	if !ok && c.err == nil {
		c.err = invalid(path, message, args...)
	}
}

func (c *checker) between(path string, n, low, high int) {
	c.require(low <= n && n <= high, path, "%d is not between %d and %d", n, low, high)
}

func (c *checker) name(path, name string, seen map[string]bool) {
	c.require(name != "", path, "missing")
	c.require(fs.ValidPath(name) && name != "." && !strings.ContainsAny(name, "/ \t\r\n"), path,
		"%q cannot be a name: it has a slash or white space, or only dots", name)
	c.require(!seen[name], path, "%q is listed twice", name)
	seen[name] = true
}

func (c *checker) errno(path string, e Errno) {
	if e != 0 {
		_, err := e.MarshalText()
		c.require(err == nil, path, "%v", err)
	}
}

func (d Description) validate() error {
	c := checker{checkFormat(d.Format)}
	c.between("format", d.Format, 0, format)
	c.require(d.LockedMemory >= 0, "locked_memory", "%d is negative; leave it out for no limit", d.LockedMemory)
	links, devices := map[string]bool{}, map[string]bool{}
	for i, link := range d.Netdevs {
		at := fmt.Sprintf("netdevs[%d].", i)
		c.name(at+"name", link.Name, links)
		c.between(at+"vlan", link.VLAN, 0, 4094)
		c.between(at+"bond_ports", link.BondPorts, 0, 1024)
		c.require(!slices.Contains(link.Addresses, netip.Prefix{}), at+"addresses", "one is empty")
		c.require(!slices.Contains(link.Routes, netip.Prefix{}), at+"routes", "one is empty")
	}
	for i, dev := range d.Devices {
		at := fmt.Sprintf("devices[%d].", i)
		c.name(at+"name", dev.Name, devices)
		c.errno(at+"open_errno", dev.OpenErrno)
		for field, value := range reflect.ValueOf(dev.Limits).Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			c.between(at+"limits."+name, int(value.Int()), -1, math.MaxInt32)
		}
		c.require(slices.Contains([]string{"", RingsUnavailable, RingsUnknownLayout, RingsShortReply, RingsAtomicOrder}, dev.Rings), at+"rings",
			"want %s, %s, %s or %s, not %q; leave it out if they work",
			RingsShortReply, RingsAtomicOrder, RingsUnavailable, RingsUnknownLayout, dev.Rings)
		c.require(slices.Contains(cqeSizes, dev.CQESize), at+"cqe_size", "want 64 or 128, not %d", dev.CQESize)
		c.require(slices.Contains(blueFlameSizes, dev.BlueFlame), at+"blueflame", "want a power of two from 64 to 2048, or -1 for none, not %d", dev.BlueFlame)
		c.require(len(dev.Ports) > 0 || dev.OpenErrno != 0, at+"ports", "a device that opens needs a port")
		for j, p := range dev.Ports {
			c.port(fmt.Sprintf("%sports[%d].", at, j), &p)
		}
	}
	return c.err
}

func (c *checker) port(at string, p *Port) {
	c.require(slices.Contains(linkLayers, p.LinkLayer), at+"link_layer", "want ethernet, infiniband or unspecified, not %q", p.LinkLayer)
	c.require(slices.Contains(portStates, p.State), at+"state", "want active, down, init or armed, not %q", p.State)
	c.require(slices.Contains(mtus, p.MTU), at+"mtu", "want 256, 512, 1024, 2048 or 4096, not %d", p.MTU)
	c.between(at+"lid", p.LID, 0, maxLID)
	c.require(p.Gbps >= 0 && p.Gbps <= 1e6, at+"gbps", "%v is not between 0 and a million", p.Gbps)
	c.between(at+"gid_table_len", p.GIDTableLen, 0, 1<<16)
	for i, key := range p.PKeys {
		c.require(key <= 0xffff, fmt.Sprintf("%spkeys[%d]", at, i), "%#x is above 0xffff", uint64(key))
	}
	for i, sl := range p.BlockedSLs {
		c.between(fmt.Sprintf("%sblocked_sls[%d]", at, i), sl, 0, serviceLevels-1)
	}
	for i, sl := range p.AdaptiveSLs {
		c.between(fmt.Sprintf("%sadaptive_sls[%d]", at, i), sl, 0, serviceLevels-1)
	}
	c.errno(at+"adaptive_sls_errno", p.AdaptiveSLsErrno)
	c.require(len(p.AdaptiveSLs) == 0 || p.AdaptiveSLsErrno == 0, at+"adaptive_sls", "give adaptive_sls or adaptive_sls_errno, not both")
	seen := map[int]bool{}
	for i, g := range p.GIDs {
		entry := fmt.Sprintf("%sgids[%d].", at, i)
		c.require(!seen[g.Index], entry+"index", "%d is listed twice", g.Index)
		seen[g.Index] = true
		c.gid(entry, p, g)
	}
}

func (c *checker) gid(at string, p *Port, g GID) {
	size := cmp.Or(p.GIDTableLen, defaultTableLen)
	c.require(g.Index >= 0 && g.Index < size, at+"index", "%d is outside a table whose gid_table_len is %d", g.Index, size)
	c.require(g.GID.IsValid(), at+"gid", "missing")
	c.require(g.GID.Zone() == "", at+"gid", "a GID has no zone; put %q in netdev", g.GID.Zone())
	c.require(!g.GID.IsValid() || g.GID.As16() != verbs.GID{}, at+"gid", "zero; leave an empty entry out")
	c.require(g.Type == "" || g.TypeErrno == 0, at+"type", "give type or type_errno, not both")
	c.require(g.Type != "" || g.TypeErrno != 0 || p.LinkLayer != "ethernet" || !enabled(p.GIDAttrs), at+"type",
		"missing; give %q, %q or a type_errno", TypeV2, TypeV1)
	// Unknown text is a case worth describing, but a near miss is a slip of the pen.
	for spelling, meant := range map[string]string{"rocev2": TypeV2, "v2": TypeV2, "ib/rocev1": TypeV1, "rocev1": TypeV1, "v1": TypeV1} {
		c.require(g.Type == meant || strings.ToLower(strings.Join(strings.Fields(g.Type), "")) != spelling, at+"type",
			"write %q, not %q", meant, g.Type)
	}
	c.errno(at+"type_errno", g.TypeErrno)
	c.errno(at+"ah_errno", g.AHErrno)
}
