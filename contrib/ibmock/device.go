package ibmock

import (
	"fmt"
	"slices"
	"sync"
	"syscall"

	"github.com/ucxgo/ucxgo/internal/seal"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// device is one opening of an adapter, and its protection domain.
type device struct {
	seal.Mark
	fabric  *Fabric
	adapter *adapter
	closed  bool
	objects census
	regions map[uint32]*region // by local key

	onEvent   func(verbs.Event)
	events    []verbs.Event // the first is being reported
	reporting sync.WaitGroup
}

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
	users  int // the QPs that were made with it
}

func (d *device) newObject(kind objectKind) (object, error) {
	a := d.adapter
	limit := census{a.limits.MaxQP, a.limits.MaxCQ, a.limits.MaxSRQ, a.limits.MaxMR, a.limits.MaxAH}[kind]
	switch {
	case d.closed || d.fabric.closed:
		return object{}, refuse(syscall.EBADF, "create %s: %s is closed", kindNames[kind], a.desc.Name)
	case limit == 0:
		return object{}, refuse(syscall.EOPNOTSUPP, "create %s on %s", kindNames[kind], a.desc.Name)
	case a.objects[kind] >= limit:
		return object{}, refuse(syscall.ENOMEM, "create %s: %s has its limit of %d", kindNames[kind], a.desc.Name, limit)
	}
	a.objects[kind]++
	d.objects[kind]++
	return object{device: d, kind: kind}, nil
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
		release()
	}
	return nil
}

func (o *object) Close() error { return o.closeWith(func() {}) }

func (o *object) base() *object { return o }

func (o *object) usable(d *device) bool { return !o.closed && o.device == d }

func (d *device) Close() error {
	d.fabric.mu.Lock()
	if d.objects != (census{}) {
		defer d.fabric.mu.Unlock()
		return refuse(syscall.EBUSY, "close %s%s still open", d.adapter.desc.Name, d.objects.describe())
	}
	d.closed = true
	d.adapter.open = slices.DeleteFunc(d.adapter.open, func(other *device) bool { return other == d })
	d.fabric.mu.Unlock()
	d.reporting.Wait()
	return nil
}

func (d *device) raise(event verbs.Event) {
	if d.onEvent == nil || d.fabric.closed {
		return
	}
	if d.events = append(d.events, event); len(d.events) == 1 {
		d.reporting.Go(d.report)
	}
}

func (d *device) report() {
	d.fabric.mu.Lock()
	defer d.fabric.mu.Unlock()
	for ; len(d.events) > 0 && !d.closed; d.events = d.events[1:] {
		event := d.events[0]
		d.fabric.mu.Unlock()
		d.onEvent(event)
		d.fabric.mu.Lock()
	}
}

func (d *device) Query() (verbs.DeviceAttr, error) {
	desc, l := d.adapter.desc, &d.adapter.limits
	return verbs.DeviceAttr{
		Driver: desc.Driver, GUID: uint64(desc.GUID), Ports: len(desc.Ports), Atomics: enabled(desc.Atomics),
		MaxQP: l.MaxQP, MaxCQ: l.MaxCQ, MaxSRQ: l.MaxSRQ, MaxMR: l.MaxMR, MaxAH: l.MaxAH,
		MaxQPWR: l.MaxQPWR, MaxSRQWR: l.MaxSRQWR, MaxCQE: l.MaxCQE, MaxSGE: l.MaxSGE,
		MaxReadsIn: l.MaxReadsIn, MaxReadsOut: l.MaxReadsOut,
	}, nil
}

func (d *device) QueryPort(number int) (verbs.PortAttr, error) {
	d.fabric.mu.Lock()
	defer d.fabric.mu.Unlock()
	p, err := d.adapter.port(number)
	if err != nil {
		return verbs.PortAttr{}, err
	}
	return p.attr, nil
}

// entry gives nil for an empty one.
func (d *device) entry(number, index int) (*gidEntry, error) {
	d.fabric.mu.Lock()
	defer d.fabric.mu.Unlock()
	p, err := d.adapter.port(number)
	if err != nil {
		return nil, err
	}
	if index < 0 || index >= p.attr.GIDTableLen {
		return nil, refuse(syscall.EINVAL, "GID index %d is outside the table", index)
	}
	return p.gids[index], nil
}

func (d *device) QueryGID(port, index int) (verbs.GID, error) {
	e, err := d.entry(port, index)
	if e == nil {
		return verbs.GID{}, err
	}
	return e.gid, nil
}

func (d *device) QueryGIDType(port, index int) (verbs.GIDType, error) {
	e, err := d.entry(port, index)
	if err != nil {
		return 0, err
	}
	if e == nil {
		return 0, refuse(syscall.ENODATA, "GID %d is empty", index)
	}
	return e.kind, nil
}

func (d *device) QueryPKey(number, index int) (uint16, error) {
	p, err := d.adapter.port(number)
	if err != nil {
		return 0, err
	}
	if index < 0 || index >= len(p.pkeys) {
		return 0, refuse(syscall.EINVAL, "pkey index %d is outside the table", index)
	}
	return uint16(p.pkeys[index]), nil
}

type addressHandle struct {
	object
	path path
}

func (d *device) CreateAH(attr verbs.AHAttr) (verbs.AH, error) {
	d.fabric.mu.Lock()
	defer d.fabric.mu.Unlock()
	p, err := d.adapter.resolve(attr)
	if err != nil {
		return nil, err
	}
	o, err := d.newObject(kindAH)
	if err != nil {
		return nil, err
	}
	return &addressHandle{o, p}, nil
}
