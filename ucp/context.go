package ucp

import (
	"github.com/ucxgo/ucxgo/ucp/internal/node"
	"github.com/ucxgo/ucxgo/uct"
)

// Context is a set of devices and settings, and the memory registered with
// them. Contexts in one process share nothing.
type Context struct{ node *node.Context }

// NewContext reads the settings and opens the devices. One that fails is
// dropped; it is an error only if nothing is left.
func NewContext(o Options) (*Context, error) {
	c, err := node.NewContext(o.internal())
	if err != nil {
		return nil, err
	}
	return &Context{c}, nil
}

// Usage returns each device's limits, this rank's share of them, and what the
// context uses now.
func (c *Context) Usage() (all []uct.Usage) { return c.node.Resources.Usage() }

// Close closes the context's workers and memory, and then its devices. If some
// memory cannot be revoked, the error says so, and the rest follows once it can.
func (c *Context) Close() (err error) { return c.node.Close() }
