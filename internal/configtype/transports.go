package configtype

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/ucxgo/ucxgo/ucs/config"
)

// A TransportList is the value of UCX_TLS. The zero value allows all.
type TransportList struct{ allowList[transportItem] }

// Transports is an allow list of transports and UCX's aliases for them.
// "name:aux" is for wireup only, and `\name` is never taken as an alias.
func Transports() config.Type[TransportList] {
	return allowListType[TransportList]("transports or aliases such as shm,rc,ud:aux", parseTransportItem)
}

type transportItem struct {
	text, name string
	exact, aux bool
}

var transportSyntax = regexp.MustCompile(`^(\\)?([\w.+/-]+)(:aux)?$`)

func parseTransportItem(s string) ([]transportItem, error) {
	m := transportSyntax.FindStringSubmatch(strings.ToLower(s))
	if m == nil {
		return nil, errors.New(`not name, \name or name:aux`)
	}
	return []transportItem{{text: m[0], name: m[2], exact: m[1] != "", aux: m[3] != ""}}, nil
}

func (t transportItem) String() string { return t.text }

// alias returns the transports that a UCX alias selects for data, and those
// that it brings along for wireup.
func alias(name string) (data, wireup []string) {
	ud := []string{"ud_verbs", "ud_mlx5"}
	switch name {
	case "mm":
		return []string{"shm", "xpmem"}, nil
	case "sm", "shm":
		return []string{"shm", "xpmem", "cma", "knem"}, nil
	case "ib":
		return append([]string{"rc_verbs", "rc_mlx5", "dc_mlx5", "gga_mlx5", "srd", "rc_gda"}, ud...), ud
	case "ud":
		return ud, nil
	case "ud_v":
		return ud[:1], nil
	case "ud_x":
		return ud[1:], nil
	case "rc":
		return []string{"rc_verbs", "rc_mlx5"}, ud
	case "rc_v":
		return []string{"rc_verbs"}, ud[:1]
	case "rc_x":
		return []string{"rc_mlx5"}, ud[1:]
	case "dc", "dc_x":
		return []string{"dc_mlx5"}, ud[1:]
	case "gga":
		return []string{"gga_mlx5"}, nil
	case "ugni":
		return []string{"ugni_smsg", "ugni_rdma"}, []string{"ugni_udt"}
	case "cuda":
		return []string{"cuda_copy", "cuda_ipc", "gdr_copy"}, nil
	case "rocm", "ze":
		return []string{name + "_copy", name + "_ipc", name + "_gdr"}, nil
	case "gaudi":
		return []string{"gaudi_gdr"}, nil
	}
	return nil, nil
}

// isUCXTransport reports whether UCX has a transport, alias or connection
// manager of this name.
func isUCXTransport(name string) bool {
	if data, _ := alias(name); data != nil {
		return true
	}
	for _, family := range []string{"sm", "ib", "ugni", "cuda", "rocm", "ze", "gaudi"} {
		if data, wireup := alias(family); slices.Contains(data, name) || slices.Contains(wireup, name) {
			return true
		}
	}
	return slices.Contains([]string{"self", "tcp", "posix", "sysv", "rdmacm", "sockcm", "cm"}, name)
}

// selects reports whether the item, but for its :aux, stands for a transport,
// and whether it brings that transport along for wireup.
func (t transportItem) selects(name string) (itself, forWireup bool) {
	// Our one shm does the work of UCX's posix and sysv.
	if t.name == name || name == "shm" && (t.name == "posix" || t.name == "sysv") {
		return true, false
	}
	if t.exact {
		return false, false
	}
	data, wireup := alias(t.name)
	return slices.Contains(data, name), slices.Contains(wireup, name)
}

// Allows reports whether the named transport may carry data.
func (l TransportList) Allows(name string) bool {
	return l.allows(func(t transportItem) bool {
		itself, _ := t.selects(strings.ToLower(name))
		return itself && !t.aux
	})
}

// AllowsWireup reports whether the named transport may carry at least the
// messages that set up another transport's connections.
func (l TransportList) AllowsWireup(name string) bool {
	if l.Allows(name) {
		return true
	}
	name = strings.ToLower(name)
	// RC needs UD to connect, so denying UD denies only its data, unless the
	// list also denies its wireup.
	if _, helpers := alias("rc"); l.negate && !slices.Contains(helpers, name) {
		return false
	}
	return l.allows(func(t transportItem) bool {
		itself, forWireup := t.selects(name)
		if l.negate {
			return itself && (t.aux || forWireup)
		}
		return itself || forWireup
	})
}

// Unknown returns the items that are neither in have, nor an alias, nor one of
// UCX's transports: probably typing mistakes.
func (l TransportList) Unknown(have []string) []string {
	return l.unless(func(t transportItem) bool {
		return isUCXTransport(t.name) || slices.ContainsFunc(have, func(name string) bool { return strings.EqualFold(name, t.name) })
	})
}

// Named returns the transports that the list asks for. An item selects a transport of ours,
// and its own text, which is the name of one that is [TransportList.Lacking].
func (l TransportList) Named() []Item {
	return l.named(func(t transportItem, name string) bool {
		itself, _ := t.selects(strings.ToLower(name))
		return itself || name == t.text
	})
}

// builtIn are the transports of ucxgo.
var builtIn = []string{"self", "shm", "cma", "tcp", "rc_verbs", "rc_mlx5", "ud_verbs", "ud_mlx5"}

// IsRDMA reports whether a transport of UCX runs on an RDMA adapter, and reaches other hosts.
func IsRDMA(name string) bool { return slices.Contains(rdmaNames(), name) }

func rdmaNames() []string {
	ib, _ := alias("ib")
	ugni, _ := alias("ugni")
	return slices.Concat(ib, ugni)
}

// Lack is an item that stands only for transports which UCX has and we do not.
type Lack struct {
	Text string
	RDMA bool
}

// Lacking returns the items that select nothing built in, nor anything in have.
func (l TransportList) Lacking(have []string) (lacks []Lack) {
	for i, item := range l.Named() {
		lack := Lack{item.Text, slices.ContainsFunc(rdmaNames(), item.Selects)}
		if isUCXTransport(l.items[i].name) && !slices.ContainsFunc(slices.Concat(builtIn, have), item.Selects) && !slices.Contains(lacks, lack) {
			lacks = append(lacks, lack)
		}
	}
	return lacks
}
