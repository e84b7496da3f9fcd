package ucp

import (
	"errors"

	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// Inventory is what the transports found on this machine.
type Inventory struct {
	// Resources can be used. Their domains have been closed, and Open is nil.
	Resources []uct.Resource
	Dropped   []uct.Dropped
	// Usage is [Context.Usage] with one worker and no endpoint.
	Usage []uct.Usage
}

// Survey reports what a context and worker with these options would use, even
// if that is nothing.
func Survey(o Options) (Inventory, error) {
	c, err := openContext(&o)
	if err != nil {
		return Inventory{}, &ucs.OpError{Op: "survey", Err: err}
	}
	w := newWorker(c, WorkerOptions{})
	inventory := Inventory{Dropped: w.dropped, Usage: c.Usage()}
	for _, l := range w.locals {
		inventory.Resources = append(inventory.Resources, uct.Resource{Name: l.Name, Device: l.Device, Caps: l.Caps, Domain: l.Domain})
	}
	return inventory, errors.Join(w.Close(), c.Close())
}
