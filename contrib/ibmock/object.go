package ibmock

import (
	"fmt"
	"syscall"

	"github.com/ucxgo/ucxgo/internal/seal"
)

type objectKind int

const (
	kindQP objectKind = iota
	kindCQ
	kindSRQ
	kindMR
	kindAH
	kinds
)

var kindNames = [kinds]string{"QP", "CQ", "SRQ", "MR", "AH"}

// census counts open objects.
type census [kinds]int

func (c census) describe() (text string) {
	separator := " with "
	for kind, n := range c {
		if n > 0 {
			text += fmt.Sprintf("%s%d %s", separator, n, kindNames[kind])
			separator = ", "
		}
	}
	return text
}

// object is what all things made from a device have in common.
type object struct {
	seal.Mark
	device *device
	kind   objectKind
	closed bool
	users  int   // the QPs that were made with it
	pinned int64 // its bytes of locked memory
}

func (d *device) newObject(kind objectKind, pinned int64) (object, error) {
	a, h := d.adapter, d.adapter.host
	limit := census{a.limits.MaxQP, a.limits.MaxCQ, a.limits.MaxSRQ, a.limits.MaxMR, a.limits.MaxAH}[kind]
	switch {
	case d.closed || d.fabric.closed:
		return object{}, refuse(syscall.EBADF, "create %s: %s is closed", kindNames[kind], a.desc.Name)
	case limit == 0:
		return object{}, refuse(syscall.EOPNOTSUPP, "create %s on %s", kindNames[kind], a.desc.Name)
	case a.objects[kind] >= limit:
		return object{}, refuse(syscall.ENOMEM, "create %s: %s has its limit of %d", kindNames[kind], a.desc.Name, limit)
	case h.desc.LockedMemory > 0 && h.locked+pinned > h.desc.LockedMemory:
		return object{}, refuse(syscall.ENOMEM, "create %s: it pins %d bytes, and %d of the locked-memory limit of %d are in use",
			kindNames[kind], pinned, h.locked, h.desc.LockedMemory)
	}
	h.locked += pinned
	a.objects[kind]++
	d.objects[kind]++
	return object{device: d, kind: kind, pinned: pinned}, nil
}

// closeWith runs release under the lock, the first time that it succeeds.
func (o *object) closeWith(release func()) error {
	d := o.device
	d.fabric.mu.Lock()
	defer d.fabric.mu.Unlock()
	if o.users > 0 {
		return refuse(syscall.EBUSY, "close %s: close the QPs that use it first", kindNames[o.kind])
	}
	if !o.closed {
		o.closed = true
		d.adapter.objects[o.kind]--
		d.objects[o.kind]--
		d.adapter.host.locked -= o.pinned
		release()
	}
	return nil
}

func (o *object) Close() error { return o.closeWith(func() {}) }

func (o *object) base() *object { return o }

func (o *object) usable(d *device) bool { return !o.closed && o.device == d }
