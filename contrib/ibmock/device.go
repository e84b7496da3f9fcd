package ibmock

import (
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
		MaxReadsIn: l.MaxReadsIn, MaxReadsOut: l.MaxReadsOut, MaxMRSize: desc.MaxMRSize,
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
	o, err := d.newObject(kindAH, 0)
	if err != nil {
		return nil, err
	}
	return &addressHandle{o, p}, nil
}
