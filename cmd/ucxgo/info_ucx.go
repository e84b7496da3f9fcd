package main

import (
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs/config"
	"github.com/ucxgo/ucxgo/uct"
)

// ucxInfo holds what the further flags of ucx_info say.
type ucxInfo struct {
	ucxFlags
	resources bool     // -p or -w
	kept      []string // the transports that -D leaves, or nil for all
	settings  []config.Setting
}

var withinHost = []string{"self", "shm", "cma"}

func (u *ucxInfo) define(flags *pflag.FlagSet) {
	u.set = flags
	u.plain("a", "") // no setting is hidden
	u.plain("b", "ucxgo has no build options to show; -v gives the version, and whether it has hardware verbs")
	u.plain("y", "ucxgo lacks a list of its types' sizes")
	u.plain("sT", "ucxgo lacks a report on the CPU and topology; --job shows the CPUs that this process may use")
	u.plain("M", "ucxgo lacks a test of memory copies; the nearest is perftest -l -t ucp_put_bw")
	u.plain("6", "info lacks endpoints by socket address; -e alone connects by worker address")
	u.only("A", "info lacks endpoints by socket address; -e alone connects by worker address")
	u.only("m", "ucxgo lacks a choice of allocation methods to show; Alloc always gives shared host memory")
	for _, letter := range []string{"p", "w"} {
		u.valued(letter, func(string) string { u.resources = true; return "" }).NoOptDefVal = "true"
	}
	u.valued("u", func(features string) string {
		if strings.Trim(features, "artsmwe") != "" {
			return "ucxgo has the features a, r, t, s, m, w and e, always, and lacks the others"
		}
		return ""
	})
	for letter, key := range map[string]string{"n": "NUM_EPS", "N": "NUM_PPN"} {
		u.valued(letter, func(count string) string {
			u.settings = append(u.settings, config.Soft(key, count))
			return ""
		})
	}
	u.valued("D", func(kind string) (lack string) {
		only, known := map[string][]string{"all": nil, "self": withinHost[:1], "shm": withinHost[1:], "net": overNetwork()}[kind]
		if u.kept = only; !known {
			return "want all, shm, net or self"
		}
		return ""
	})
}

func overNetwork() []string { return append(ucp.RDMATransport(nil).Names(), "tcp") }

// options are a machine's, as the flags change them.
func (u *ucxInfo) options(m machine) ucp.Options {
	o := m.options(ucp.Options{Config: config.Options{Settings: u.settings}})
	if u.kept != nil {
		o = keepTransports(o, u.kept)
	}
	return o
}

// keepTransports leaves the transports that have one of the names.
func keepTransports(o ucp.Options, names []string) ucp.Options {
	all := o.Transports
	if all == nil {
		all = ucp.DefaultTransports()
	}
	o.Transports = []uct.Transport{}
	for _, t := range all {
		if slices.Contains(names, t.Names()[0]) {
			o.Transports = append(o.Transports, withAllSettings{t})
		}
	}
	return o
}
