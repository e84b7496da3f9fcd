package adapter

import (
	"errors"
	"fmt"
	"sync"

	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// Device is an open adapter, and the one [uct.Domain] of its protocols.
type Device struct {
	Name   string
	Attr   verbs.DeviceAttr
	Quirks Quirks
	Verbs  verbs.Device
	// Direct is the queues that the mlx5 protocols share on all ports. The first of
	// them sets it, while the transport opens.
	Direct verbs.Queues
	// Budget is the device's own, until the transport gives it the one that all share.
	Budget *Budget

	provider verbs.Provider
	env      uct.Env
	qps, cqs *share
	ordering ordering

	flushForC flushForC

	routes     recent[route, bool]
	unresolved recent[verbs.AHAttr, error]

	// mu is held while ports are read, so that no event is lost between reading a
	// port and listing it, and none is handled once Close has begun.
	mu       sync.Mutex
	closed   bool
	ports    []*Port
	watchers map[*func(verbs.Event)]struct{}
}

// OpenDevice opens a device and none of its ports.
func OpenDevice(provider verbs.Provider, name string, env uct.Env) (*Device, error) {
	d := &Device{Name: name, Budget: new(Budget), provider: provider, env: env, watchers: map[*func(verbs.Event)]struct{}{}}
	var err error
	if d.Verbs, err = provider.Open(name, d.handle); err != nil {
		return nil, fmt.Errorf("cannot open %s: %w", name, err)
	}
	if d.Attr, err = d.Verbs.Query(); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot query %s: %w", name, err), d.Close())
	}
	d.Quirks = quirksOf(d.Attr.Driver)
	d.ordering = chooseOrdering(relaxedKey.Get(env.Config), provider.Sysfs())
	d.qps, d.cqs = d.newShare(QueuePairs, d.Attr.MaxQP), d.newShare("completion queues", d.Attr.MaxCQ)
	return d, nil
}

// OpenPort reads a port, which from then on follows the device's events. Its
// [State.Err] says whether it can be used.
func (d *Device) OpenPort(number int) *Port {
	p := &Port{Name: PortName(d.Name, number), Number: number, Device: d}
	d.mu.Lock()
	defer d.mu.Unlock()
	p.refresh()
	d.ports = append(d.ports, p)
	return p
}

// Ports returns the ports that were opened.
func (d *Device) Ports() []*Port {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.ports[:len(d.ports):len(d.ports)]
}

// NUMANode returns the node that the device is attached to, or nil if unknown.
func (d *Device) NUMANode() *int {
	node, err := d.provider.Sysfs().Int(SysfsRoot + "/" + d.Name + "/device/numa_node")
	if err != nil || node < 0 {
		return nil
	}
	return &node
}

// Watch has f called for each event of the device, after the ports have taken
// it in, until stop returns. f must not block or call the device.
func (d *Device) Watch(f func(verbs.Event)) (stop func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.watchers[&f] = struct{}{}
	return func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		delete(d.watchers, &f)
	}
}

func (d *Device) handle(e verbs.Event) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed {
		return
	}
	d.env.Log.Debug("device event", zap.String("device", d.Name), zap.Uint8("type", uint8(e.Type)),
		zap.Int("port", e.Port), zap.Uint32("qp", e.QP))
	for _, p := range d.ports {
		p.handle(e)
	}
	for f := range d.watchers {
		(*f)(e)
	}
}

// Close closes the device, after all that was made with it.
func (d *Device) Close() error {
	d.mu.Lock()
	d.closed = true
	for _, p := range d.ports {
		p.stopRereading()
	}
	d.mu.Unlock()
	if err := errors.Join(d.flushForC.close(), d.Verbs.Close()); err != nil {
		return fmt.Errorf("close %s: %w", d.Name, err)
	}
	return nil
}
