// Package native is [verbs.Provider] on this machine's own devices, and holds
// all of ucxgo's cgo. It loads libibverbs at run time, so a program needs
// neither RDMA headers to build nor the library to start.
//
// It never calls ibv_fork_init, whose MADV_DONTFORK would split up the Go heap's
// mappings. os/exec shares memory until the exec, so it needs none.
package native

import (
	"sync"

	"github.com/ucxgo/ucxgo/internal/seal"
	"github.com/ucxgo/ucxgo/ucs/sysfs"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

type provider struct {
	seal.Mark
	library func() (*library, error)
	routes  routes
}

// New returns the machine's provider. It loads the library at its first use.
func New() verbs.Provider { return newProvider("libibverbs.so.1") }

func newProvider(file string) *provider {
	return &provider{library: sync.OnceValues(func() (*library, error) { return load(file) })}
}

func (p *provider) Devices() ([]string, error) {
	lib, err := p.library()
	if err != nil {
		return nil, err
	}
	return lib.devices()
}

func (p *provider) Open(name string, onEvent func(verbs.Event)) (verbs.Device, error) {
	lib, err := p.library()
	if err != nil {
		return nil, err
	}
	return lib.open(name, onEvent)
}

func (*provider) Sysfs() sysfs.FS { return sysfs.Host() }
