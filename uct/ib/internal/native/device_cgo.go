package native

// #include "library.h"
import "C"

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"syscall"

	"github.com/ucxgo/ucxgo/internal/seal"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

type device struct {
	seal.Mark
	name  string
	calls *C.struct_library
	// mlx5 is libmlx5 if that drives the device. If it is nil, notMLX5 says why.
	mlx5    *C.struct_library
	notMLX5 error

	closing sync.Mutex
	// life is held for reading by calls that use the context, and pd is nil from
	// the moment that none may.
	life    sync.RWMutex
	pd      *C.struct_ux_pd
	context *C.struct_ux_context
	channel *C.struct_ux_comp_channel

	watchers []*watcher
	cqs      sync.Map // *C.struct_ux_cq to *cq
}

func (l *library) open(name string, onEvent func(verbs.Event)) (verbs.Device, error) {
	d := &device{name: name, calls: l.calls}
	var err error
	listErr := l.withDevices(func(list []*C.struct_ux_device) {
		switch i := slices.IndexFunc(list, func(c *C.struct_ux_device) bool { return nameOf(c) == name }); {
		case i < 0:
			err = syscall.ENODEV
		case list[i].transport_type == C.UX_TRANSPORT_IWARP:
			err = fmt.Errorf("iWARP is not supported%.0w", syscall.EOPNOTSUPP)
		default:
			d.mlx5, d.notMLX5 = l.mlx5For(list[i])
			err = d.start(list[i], onEvent)
		}
	})
	if err = errors.Join(listErr, err); err != nil {
		return nil, fmt.Errorf("open %s: %w", name, errors.Join(err, d.release()))
	}
	return d, nil
}

func (d *device) start(from *C.struct_ux_device, onEvent func(verbs.Event)) (err error) {
	d.life.Lock() // onEvent may call the device at once
	defer d.life.Unlock()
	if d.context, err = create("ibv_open_device", func() (*C.struct_ux_context, error) {
		context, errno := C.call_ibv_open_device(d.calls, from)
		return context, errno
	}); err != nil {
		return fmt.Errorf("%w; check that this process may read and write /dev/infiniband/uverbs*", err)
	}
	if d.channel, err = create("ibv_create_comp_channel", func() (*C.struct_ux_comp_channel, error) {
		channel, errno := C.call_ibv_create_comp_channel(d.calls, d.context)
		return channel, errno
	}); err != nil {
		return err
	}
	if err = d.watchEvents(onEvent); err != nil {
		return err
	}
	d.pd, err = create("ibv_alloc_pd", func() (*C.struct_ux_pd, error) {
		pd, errno := C.call_ibv_alloc_pd(d.calls, d.context)
		return pd, errno
	})
	return err
}

// Close waits for onEvent to return, so onEvent must not call it. While objects
// of the device are open, it fails and changes nothing.
func (d *device) Close() error {
	d.closing.Lock()
	defer d.closing.Unlock()
	if err := d.closeDomain(); err != nil {
		return err
	}
	return d.release()
}

func (d *device) closeDomain() error {
	d.life.Lock()
	defer d.life.Unlock()
	for range d.cqs.Range {
		return fmt.Errorf("a CQ of %s is still open: %w", d.name, syscall.EBUSY)
	}
	return destroy("ibv_dealloc_pd", &d.pd, func() C.int { return C.call_ibv_dealloc_pd(d.calls, d.pd) })
}

func (d *device) release() error {
	for _, w := range d.watchers {
		w.stop()
	}
	d.watchers = nil
	err := destroy("ibv_destroy_comp_channel", &d.channel, func() C.int { return C.call_ibv_destroy_comp_channel(d.calls, d.channel) })
	if d.context != nil {
		C.call_ibv_close_device(d.calls, d.context) // frees it whatever the result
		d.context, d.channel = nil, nil
	}
	return err
}

// ask is [run] for a call that needs the device open, about a port and an index.
func (d *device) ask(name string, port, index int, call func() (C.int, error)) error {
	d.life.RLock()
	defer d.life.RUnlock()
	switch {
	case d.pd == nil:
		return failed(name, errClosed)
	case uint(port) > math.MaxUint8 || uint(index) > math.MaxInt32:
		return failed(name, errPort)
	}
	return run(name, call)
}

// createOn is [create] for a call that needs the device open.
func createOn[T any](d *device, name string, call func() (*T, error)) (*T, error) {
	d.life.RLock()
	defer d.life.RUnlock()
	if d.pd == nil {
		return nil, failed(name, errClosed)
	}
	return create(name, call)
}
