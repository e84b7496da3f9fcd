package adapter

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"slices"
	"strconv"
	"syscall"

	"github.com/ucxgo/ucxgo/ucs/sysfs"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// Entry is an entry of a GID table that is not empty.
type Entry struct {
	Index  int
	GID    verbs.GID
	Type   verbs.GIDType // on Ethernet, IB means unknown
	Netdev string        // empty if unknown
	// Skipped says why the entry is left out of the choice and the hash.
	Skipped string
	// Passed says why an entry that is in the hash could not be chosen.
	Passed string

	invalid   bool         // not even UCX_IB_GID_INDEX can name it
	subnet    netip.Prefix // valid if the address is assigned in our namespace
	tagged    bool         // its link is a VLAN
	bondPorts int          // of its link
}

// TypeName names a GID type.
func TypeName(t verbs.GIDType) string {
	switch t {
	case verbs.RoCEv1:
		return "RoCE v1"
	case verbs.RoCEv2:
		return "RoCE v2"
	default:
		return "InfiniBand"
	}
}

// ReadTable returns the entries that are not empty, with their types.
func (p *Port) ReadTable(attr verbs.PortAttr) ([]Entry, error) {
	roce, hasTypes := attr.LinkLayer == verbs.Ethernet, false
	if roce {
		// The directory decides. One unreadable file says nothing of the others.
		err := p.Device.provider.Sysfs().Dir(p.sysfs("gid_attrs"))
		if hasTypes = err == nil; !hasTypes && !errors.Is(err, sysfs.ErrNoDir) {
			return nil, fmt.Errorf("cannot read the GID types: %w", err)
		}
	}
	var table []Entry
	for i := range attr.GIDTableLen {
		gid, err := p.Device.Verbs.QueryGID(p.Number, i)
		if err != nil && !errors.Is(err, syscall.ENODATA) {
			return nil, fmt.Errorf("cannot read GID %d: %w", i, err)
		} else if err != nil || binary.BigEndian.Uint64(gid[8:]) == 0 {
			continue
		}
		e := Entry{Index: i, GID: gid}
		if hasTypes {
			if err := p.readType(&e); err != nil {
				return nil, err
			}
		} else if roce {
			if e.Type, err = p.Device.Verbs.QueryGIDType(p.Number, i); err != nil || e.Type != verbs.RoCEv2 {
				e.Type = verbs.RoCEv1
			}
		}
		table = append(table, e)
	}
	return table, nil
}

func (p *Port) readType(e *Entry) error {
	files, index := p.Device.provider.Sysfs(), strconv.Itoa(e.Index)
	switch text, err := files.String(p.sysfs("gid_attrs", "types", index)); {
	case errors.Is(err, syscall.EINVAL), errors.Is(err, fs.ErrNotExist):
		e.Skipped, e.invalid = "its type cannot be read, as for another network namespace's", true
		return nil
	case err != nil:
		return fmt.Errorf("cannot read the type of GID %d: %w", e.Index, err)
	case text == "IB/RoCE v1":
		e.Type = verbs.RoCEv1
	case text == "RoCE v2":
		e.Type = verbs.RoCEv2
	default:
		e.Skipped, e.invalid = fmt.Sprintf("its type %.40q is unknown", text), true
	}
	e.Netdev, _ = files.String(p.sysfs("gid_attrs", "ndevs", index))
	return nil
}

// claim skips other namespaces' entries, which a mainline kernel shows like our
// own. If none is ours, we share the host's device, and all of them count.
func (p *Port) claim(table []Entry, attr verbs.PortAttr) error {
	if attr.LinkLayer != verbs.Ethernet {
		return nil
	}
	links, err := p.Device.provider.Netdevs()
	if err != nil {
		return fmt.Errorf("cannot tell which GIDs are ours: %w", err)
	}
	for i := range table {
		if e := &table[i]; !e.invalid {
			e.attach(links)
		}
	}
	if !slices.ContainsFunc(table, func(e Entry) bool { return e.subnet.IsValid() }) {
		return nil
	}
	for i := range table {
		if e := &table[i]; !e.invalid && !e.subnet.IsValid() {
			e.Skipped = "its address is not assigned in this network namespace"
		}
	}
	return nil
}

// attach finds the entry's link. The address decides, since every namespace may
// have a link of the same name; the name only parts links that share an address.
func (e *Entry) attach(links []verbs.Netdev) {
	named := e.Netdev
	for _, link := range links {
		i := slices.IndexFunc(link.Addresses, func(a netip.Prefix) bool { return a.Addr().Unmap() == e.GID.Addr() })
		switch {
		case i >= 0 && (link.Name == named || !e.subnet.IsValid()):
			e.Netdev, e.subnet, e.tagged = link.Name, link.Addresses[i], link.VLAN != 0
			e.bondPorts = link.BondPorts
		case link.Name == named && !e.subnet.IsValid():
			e.tagged, e.bondPorts = link.VLAN != 0, link.BondPorts
		}
	}
}
