package gtest

import (
	"errors"
	"slices"
	"strings"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/uct"
)

// confine keeps tcp off the machine's networks. UCX_NET_DEVICES=lo would also
// rule out RDMA devices.
func confine(o *ucp.Options) {
	chooses := func(variable string) bool { return strings.HasPrefix(variable, "UCX_NET_DEVICES=") }
	if slices.ContainsFunc(o.Config.Environ, chooses) {
		return
	}
	if o.Transports = slices.Clone(o.Transports); o.Transports == nil {
		o.Transports = ucp.DefaultTransports()
	}
	for i, t := range o.Transports {
		if slices.Contains(t.Names(), "tcp") {
			o.Transports[i] = loopbackOnly{t}
		}
	}
}

type loopbackOnly struct{ uct.Transport }

func (l loopbackOnly) Open(env uct.Env) ([]uct.Resource, []uct.Dropped) {
	excluded := env.Excluded
	env.Excluded = func(name, device string) error {
		if device != "" && device != "lo" {
			return errors.New("tests stay on loopback")
		}
		return excluded(name, device)
	}
	return l.Transport.Open(env)
}
