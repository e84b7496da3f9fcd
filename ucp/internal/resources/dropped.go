package resources

import (
	"errors"
	"fmt"

	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/internal/cause"
	"github.com/ucxgo/ucxgo/internal/kernel/mmap"
	"github.com/ucxgo/ucxgo/ucp/internal/reasons"
	"github.com/ucxgo/ucxgo/ucp/internal/settings"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// Dropped lists the transports and devices that are not in use.
type Dropped []uct.Dropped

// Reasons gives each its weight.
func (dropped Dropped) Reasons() reasons.List {
	list := make(reasons.List, len(dropped))
	for i, d := range dropped {
		list[i] = &reasons.Reason{Name: d.Name, Device: d.Device, Err: d.Reason, Weight: weigh(d.Reason)}
	}
	return list
}

func weigh(why error) reasons.Weight {
	switch kind := cause.Of(why); {
	case kind == cause.Lacking:
		return reasons.Lacking
	case kind == cause.LeftOut:
		return reasons.LeftOut
	case kind == cause.Inapplicable:
		return reasons.Minor
	case kind.IsStep(), errors.Is(why, ucs.ErrLimit), errors.Is(why, ucs.ErrInvalid):
		return reasons.Broken
	}
	return reasons.Minor
}

func (dropped Dropped) devices() (devices []string) {
	for _, d := range dropped {
		if d.Device != "" {
			devices = append(devices, d.Device)
		}
	}
	return devices
}

// For returns the first reason that matches a status, or nil.
func (dropped Dropped) For(status error) error {
	for _, d := range dropped {
		if err := mmap.Descriptors("open", d.Reason); errors.Is(err, status) {
			return &reasons.Reason{Name: d.Name, Device: d.Device, Err: err}
		}
	}
	return nil
}

// Check says why a context or worker cannot do with the number of resources that it
// has opened. A lack of descriptors is an error even if some did open: it may pass,
// and the worker would keep its worse paths for good.
func (s *Set) Check(opened int, dropped Dropped) error {
	if err := dropped.For(ucs.ErrExhausted); err != nil {
		return err
	}
	limit := dropped.For(ucs.ErrLimit)
	if opened == 0 {
		status := ucs.ErrUnsupported
		if limit != nil {
			status = ucs.ErrLimit
		}
		return dropped.Reasons().Explain(fmt.Errorf("%w: no transport is usable", status),
			fmt.Sprintf("allow others in %s and %s; `ucxgo info -d` lists them", settings.Transports.Name(), settings.Devices.Name()))
	}
	if limit != nil && s.isNews(errors.Unwrap(limit)) {
		s.log.Warn("going on without a device", zap.Error(limit))
	}
	return nil
}
