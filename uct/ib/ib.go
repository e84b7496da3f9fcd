// Package ib is the transport for InfiniBand and RoCE. It finds the devices,
// validates each port's GID table, and runs protocols such as those of packages
// rc and ud on the ports that work. docs/rdma.md describes its settings.
package ib

import (
	"github.com/ucxgo/ucxgo/ucs/config"
	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/ib/internal/adapter"
	"github.com/ucxgo/ucxgo/uct/ib/internal/native"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// Protocol runs on a port. It is opaque, and only packages rc, ud and mlx5 make one.
type Protocol = adapter.Sealed

// Options configure the transport.
type Options struct {
	// Provider, such as an ibmock host, replaces [Machine] if it is not nil.
	Provider verbs.Provider
}

// Machine returns this machine's devices. It loads libibverbs on first use; without
// that library, or without cgo, its Devices fails and says why.
func Machine() verbs.Provider { return native.New() }

// New returns a transport with a resource for each protocol on each usable port.
// Those of one device share its memory domain. It panics on a zero Protocol.
func New(o Options, protocols ...Protocol) uct.Transport {
	t := &transport{provider: o.Provider}
	if t.provider == nil {
		t.provider = Machine()
	}
	for _, sealed := range protocols {
		p := adapter.Unseal(sealed)
		if p.Name == "" {
			panic("ib.New: a zero Protocol; get one from package rc, ud or mlx5")
		}
		t.protocols = append(t.protocols, p)
	}
	return t
}

type transport struct {
	provider  verbs.Provider
	protocols []adapter.Protocol
}

func (t *transport) Names() (names []string) {
	for _, p := range t.protocols {
		names = append(names, p.Name)
	}
	return names
}

func (t *transport) Settings() (tables []*config.Table) {
	for _, p := range t.protocols {
		tables = append(tables, p.Settings)
	}
	return tables
}

func (t *transport) Open(env uct.Env) ([]uct.Resource, []uct.Dropped) {
	s := search{transport: t, env: env, budget: new(adapter.Budget)}
	devices, err := t.provider.Devices()
	s.dropUnlisted(devices, err)
	for _, name := range devices {
		s.openDevice(name)
	}
	return s.resources, s.dropped
}
