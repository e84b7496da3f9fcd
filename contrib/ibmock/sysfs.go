package ibmock

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/ucxgo/ucxgo/ucs/sysfs"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// Sysfs shows /sys/class/infiniband as it is at each read.
func (h *Host) Sysfs() sysfs.FS { return sysfs.New(hostFS{h}) }

// node is a file or, if it has children, a directory. Children are made on demand.
type node struct {
	text  string
	errno Errno // what reading gives
	names func() []string
	child func(name string) *node
}

func file(format string, args ...any) *node { return &node{text: fmt.Sprintf(format+"\n", args...)} }

func directory(children map[string]*node) *node {
	return &node{
		names: func() []string { return slices.Collect(maps.Keys(children)) },
		child: func(name string) *node { return children[name] },
	}
}

// numbered is a directory of count children, the first of which is named first.
func numbered(first, count int, child func(int) *node) *node {
	return &node{
		names: func() (names []string) {
			for i := range count {
				names = append(names, strconv.Itoa(first+i))
			}
			return names
		},
		child: func(name string) *node {
			if i, _ := strconv.Atoi(name); strconv.Itoa(i) == name && i >= first && i < first+count {
				return child(i)
			}
			return nil
		},
	}
}

func (h *Host) root() *node {
	devices := map[string]*node{}
	for _, a := range h.adapters {
		devices[a.desc.Name] = a.node()
	}
	n := directory(devices)
	for _, name := range []string{"infiniband", "class", "sys"} {
		n = directory(map[string]*node{name: n})
	}
	return n
}

func (a *adapter) node() *node {
	guid, numa := uint64(a.desc.GUID), *cmp.Or(a.desc.NUMANode, new(-1))
	children := map[string]*node{
		"node_type": file("1: CA"),
		"node_guid": file("%04x:%04x:%04x:%04x", guid>>48, uint16(guid>>32), uint16(guid>>16), uint16(guid)),
		"device":    directory(map[string]*node{"numa_node": file("%d", numa)}),
		"ports":     numbered(1, len(a.ports), func(i int) *node { return a.ports[i-1].node() }),
	}
	classes := map[string]*node{}
	for _, p := range a.ports {
		if text := p.desc.TrafficClass; text != "" {
			classes[strconv.Itoa(p.number)] = directory(map[string]*node{"traffic_class": file("%s", text)})
			children["tc"] = directory(classes)
		}
	}
	return directory(children)
}

func (p *port) node() *node {
	table := func(show func(*gidEntry) *node) *node {
		return numbered(0, p.attr.GIDTableLen, func(i int) *node {
			// An empty entry reads like one that a vendor's driver hides.
			return show(cmp.Or(p.gids[i], &gidEntry{desc: GID{TypeErrno: Errno(syscall.EINVAL)}}))
		})
	}
	physical := "5: LinkUp"
	if p.attr.State == verbs.PortDown {
		physical = "3: Disabled"
	}
	children := map[string]*node{
		"state":      file("%d: %s", p.attr.State, strings.ToUpper(portStates[p.attr.State])),
		"phys_state": file("%s", physical),
		"link_layer": file("%s", []string{"Unknown", "InfiniBand", "Ethernet"}[p.attr.LinkLayer]),
		"lid":        file("%#x", p.attr.LID),
		"rate":       file("%g Gb/sec", p.attr.Bandwidth/bytesPerGigabit),
		"pkeys":      numbered(0, len(p.pkeys), func(i int) *node { return file("0x%04x", uint64(p.pkeys[i])) }),
		"gids": table(func(e *gidEntry) *node {
			if e.desc.TypeErrno != 0 && e.kind != verbs.IB {
				return file("%s", netip.IPv6Unspecified().StringExpanded())
			}
			return file("%s", netip.AddrFrom16(e.gid).StringExpanded())
		}),
	}
	if enabled(p.desc.GIDAttrs) {
		children["gid_attrs"] = directory(map[string]*node{
			"types": table(func(e *gidEntry) *node {
				return &node{text: cmp.Or(e.desc.Type, TypeV1) + "\n", errno: e.desc.TypeErrno}
			}),
			"ndevs": table(func(e *gidEntry) *node {
				if e.desc.Netdev == "" {
					return &node{errno: Errno(syscall.EINVAL)}
				}
				return file("%s", e.desc.Netdev)
			}),
		})
	}
	return directory(children)
}

// hostFS serves what package sysfs asks of a file system.
type hostFS struct{ host *Host }

// find needs the fabric's lock.
func (h hostFS) find(name string) (*node, error) {
	n := h.host.root()
	for part := range strings.SplitSeq(name, "/") {
		if part == "." {
			continue
		}
		if n.child == nil {
			return nil, syscall.ENOTDIR
		}
		if n = n.child(part); n == nil {
			return nil, syscall.ENOENT
		}
	}
	return n, nil
}

func (h hostFS) Open(name string) (fs.File, error) {
	h.host.fabric.mu.Lock()
	defer h.host.fabric.mu.Unlock()
	n, err := h.find(name)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	return n.open(name[strings.LastIndex(name, "/")+1:]), nil
}

func (h hostFS) ReadDir(name string) ([]fs.DirEntry, error) {
	h.host.fabric.mu.Lock()
	defer h.host.fabric.mu.Unlock()
	n, err := h.find(name)
	if err != nil || n.child == nil {
		return nil, &fs.PathError{Op: "readdir", Path: name, Err: cmp.Or[error](err, syscall.ENOTDIR)}
	}
	var entries []fs.DirEntry
	for _, child := range slices.Sorted(slices.Values(n.names())) {
		entries = append(entries, fs.FileInfoToDirEntry(n.child(child).open(child)))
	}
	return entries, nil
}

func (n *node) open(name string) *openFile { return &openFile{n, name, strings.NewReader(n.text)} }

// openFile is its own fs.FileInfo.
type openFile struct {
	node   *node
	name   string
	reader *strings.Reader
}

func (f *openFile) Read(b []byte) (int, error) {
	if f.IsDir() {
		return 0, syscall.EISDIR
	} else if f.node.errno != 0 {
		return 0, syscall.Errno(f.node.errno)
	}
	return f.reader.Read(b)
}

func (f *openFile) Mode() fs.FileMode {
	if f.IsDir() {
		return fs.ModeDir | 0o555
	}
	return 0o444
}

func (f *openFile) Stat() (fs.FileInfo, error) { return f, nil }
func (f *openFile) Close() error               { return nil }
func (f *openFile) Name() string               { return f.name }
func (f *openFile) Size() int64                { return f.reader.Size() }
func (f *openFile) ModTime() time.Time         { return time.Time{} }
func (f *openFile) IsDir() bool                { return f.node.child != nil }
func (f *openFile) Sys() any                   { return nil }
