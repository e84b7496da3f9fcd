package adapter

import (
	"fmt"

	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// Handle is an address handle that all who send along one path share. Once it
// is [Path.Stale], its holder acquires another, and releases this one when the
// sends that name it have completed.
type Handle struct {
	Path
	AH verbs.AH

	holders int // guarded by the view's lock
}

// Shared is Acquire if the path has a handle already, and otherwise returns nil.
func (p *Path) Shared() *Handle { return p.view.hold(*p, nil) }

// NoHandle describes an error of [Path.Acquire].
func (p *Path) NoHandle(err error) error {
	return fmt.Errorf("%w: no address handle for %v: %w", ucs.ErrUnreachable, p, err)
}

// Acquire returns the path's handle, or the device's own error. The first for a
// path may block like [verbs.Queues.CreateAH].
func (p *Path) Acquire() (*Handle, error) {
	if h := p.Shared(); h != nil {
		return h, nil
	}
	v, path := p.view, *p
	// No lock is held here, so a slow peer delays nobody else.
	ah, err := v.Queues.CreateAH(path.Attr)
	if err != nil {
		return nil, err
	}
	made := &Handle{Path: path, AH: ah}
	h := v.hold(path, made)
	if h != made {
		_ = ah.Close() // another worker was faster, and nothing names ours
	}
	return h, nil
}

// hold counts one more holder of a path's handle, which is made if it has none.
func (v *View) hold(path Path, made *Handle) *Handle {
	v.mu.Lock()
	defer v.mu.Unlock()
	h := v.handles[path]
	if h == nil {
		if h = made; h == nil {
			return nil
		}
		v.handles[path] = h
	}
	h.holders++
	return h
}

// Release ends one Acquire or Shared. The last closes the address handle.
func (h *Handle) Release() error {
	v := h.view
	v.mu.Lock()
	defer v.mu.Unlock()
	if h.holders--; h.holders > 0 {
		return nil
	}
	delete(v.handles, h.Path)
	return h.AH.Close()
}
