// Package sm holds the transports that stay within a host: [Self] inside one
// worker, [Shm] through shared memory, and [CMA] through the kernel's
// cross-memory attach.
//
// shm and cma reach any process that shares our network namespace, or a
// listener's Unix socket, and leave nothing on disk.
package sm

import (
	"github.com/ucxgo/ucxgo/ucs/config"
	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/sm/internal/link"
)

// transport is a [uct.Transport] with one resource.
type transport struct {
	name     string
	settings []*config.Table
	open     func(env uct.Env) (uct.Resource, error)
}

func (t *transport) Names() []string           { return []string{t.name} }
func (t *transport) Settings() []*config.Table { return t.settings }

func (t *transport) Open(env uct.Env) ([]uct.Resource, []uct.Dropped) {
	var r uct.Resource
	err := env.Excluded(t.name, "")
	if err == nil {
		r, err = t.open(env)
	}
	if err != nil {
		return nil, []uct.Dropped{{Name: t.name, Reason: err}}
	}
	r.Name, r.Device = t.name, "memory"
	return []uct.Resource{r}, nil
}

// linkOpener returns the Open of a resource whose endpoints are links.
func linkOpener(env uct.Env, c link.Config) (func(uct.Params) (uct.Interface, error), error) {
	var err error
	c.Log, c.Clock, c.PeerTimeout = env.Log, env.Clock, env.PeerTimeout
	c.Host, err = link.ThisHost()
	return func(p uct.Params) (uct.Interface, error) { return link.Open(c, p) }, err
}
