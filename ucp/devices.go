package ucp

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/internal/kernel/mmap"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucp/internal/wireup"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// excluded is [uct.Env.Excluded].
func (c *Context) excluded(name, device string) error {
	if list := transportsKey.Get(c.config); !list.AllowsWireup(name) {
		return fmt.Errorf("left out by %s=%s", transportsKey.Name(), list)
	}
	if list := devicesKey.Get(c.config); device != "" && !list.Allows(device) {
		return fmt.Errorf("left out by %s=%s", devicesKey.Name(), list)
	}
	return nil
}

func (c *Context) openTransports(transports []uct.Transport) error {
	var names []string
	for _, t := range transports {
		for _, name := range t.Names() {
			if slices.Contains(names, name) {
				return fmt.Errorf("%w: two transports are named %q", ucs.ErrInvalid, name)
			}
			names = append(names, name)
		}
	}
	if unknown := transportsKey.Get(c.config).Unknown(names); len(unknown) > 0 {
		c.log.Warn(fmt.Sprintf("%s (%s) names unknown transports %q; there are %s",
			transportsKey.Name(), transportsKey.Source(c.config), unknown, strings.Join(names, ", ")))
	}
	for _, t := range transports {
		c.openTransport(t)
	}
	wireup.Spread(c.resources, c.job.localRank, c.job.distance)
	c.warnOfMissingDevices()
	return nil
}

func (c *Context) openTransport(t uct.Transport) {
	if !slices.ContainsFunc(t.Names(), func(name string) bool { return c.excluded(name, "") == nil }) {
		for _, name := range t.Names() {
			c.dropped = append(c.dropped, uct.Dropped{Name: name, Reason: c.excluded(name, "")})
		}
		return
	}
	resources, dropped := t.Open(uct.Env{
		Config: c.config, Log: c.log, Clock: c.clock, PeerTimeout: c.peerTimeout, Excluded: c.excluded,
		RanksOnNode: c.job.ranksOnNode,
	})
	c.dropped = append(c.dropped, dropped...)
	for _, r := range resources {
		if r.Domain != nil && !slices.Contains(c.opened, r.Domain) {
			c.opened = append(c.opened, r.Domain)
		}
		if err := c.add(r); err != nil {
			c.dropped = append(c.dropped, uct.Dropped{Name: r.Name, Device: r.Device, Reason: err})
		}
	}
}

func (c *Context) add(r uct.Resource) error {
	device := ""
	if r.Caps.Network {
		device = r.Device
	}
	if err := c.excluded(r.Name, device); err != nil {
		return err
	}
	if len(c.resources) == wire.MaxEntries-1 || len(c.domains) == wire.MaxDomains-wire.FirstDomain {
		return fmt.Errorf("%w: an address holds no more devices; choose some with %s", ucs.ErrLimit, devicesKey.Name())
	}
	if r.Caps.HasRMA() {
		if r.Domain == nil {
			return fmt.Errorf("%w: the transport claims RMA and has no memory domain", ucs.ErrInvalid)
		}
		if !slices.Contains(c.domains, r.Domain) {
			c.domains = append(c.domains, r.Domain)
		}
	}
	c.resources = append(c.resources, r)
	return nil
}

// domainIndex is a domain's number in addresses and keys.
func (c *Context) domainIndex(d uct.Domain) uint8 {
	if i := slices.Index(c.domains, d); i >= 0 {
		return wire.FirstDomain + uint8(i)
	}
	return wire.NoDomain
}

func (c *Context) warnOfMissingDevices() {
	var have []string
	for _, r := range c.resources {
		if r.Caps.Network {
			have = append(have, r.Device)
		}
	}
	for _, d := range c.dropped {
		if d.Device != "" {
			have = append(have, d.Device)
		}
	}
	// With none at all, it was UCX_TLS that left the network out.
	if missing := devicesKey.Get(c.config).Unmatched(have); len(missing) > 0 && len(have) > 0 {
		c.log.Warn(fmt.Sprintf("%s (%s) names devices that no transport found: %q",
			devicesKey.Name(), devicesKey.Source(c.config), missing))
	}
}

func (c *Context) chooseAtomicDomain() {
	mode := atomicModeKey.Get(c.config)
	i := slices.IndexFunc(c.resources, func(r uct.Resource) bool {
		return r.Caps.DeviceAtomics && transportsKey.Get(c.config).Allows(r.Name)
	})
	switch {
	case i >= 0 && mode != atomicsOnCPU:
		c.atomicDomain = c.domainIndex(c.resources[i].Domain)
	case mode == atomicsOnDevice:
		c.log.Warn(fmt.Sprintf("%s=%s (%s) has no effect: no adapter in use has atomics, so the CPU performs them",
			atomicModeKey.Name(), mode, atomicModeKey.Source(c.config)))
	}
}

func droppedName(d uct.Dropped) string { return strings.TrimSuffix(d.Name+"/"+d.Device, "/") }

func describeDropped(dropped []uct.Dropped) []string {
	reasons := make([]string, len(dropped))
	for i, d := range dropped {
		reasons[i] = fmt.Sprintf("%s: %v", droppedName(d), d.Reason)
	}
	return reasons
}

// droppedFor returns the first reason that matches a status, or nil.
func droppedFor(dropped []uct.Dropped, status error) error {
	for _, d := range dropped {
		if err := mmap.Descriptors("open", d.Reason); errors.Is(err, status) {
			return fmt.Errorf("%s: %w", droppedName(d), err)
		}
	}
	return nil
}

// checkOpened says why a context or worker cannot do with the resources that
// opened. One that lacked descriptors would keep its worse paths for good.
func (c *Context) checkOpened(opened int, dropped []uct.Dropped) error {
	if err := droppedFor(dropped, ucs.ErrExhausted); err != nil {
		return err
	}
	limit := droppedFor(dropped, ucs.ErrLimit)
	if opened == 0 {
		status := ucs.ErrUnsupported
		if limit != nil {
			status = ucs.ErrLimit
		}
		return fmt.Errorf("%w: no transport is usable (%s)", status, strings.Join(describeDropped(dropped), "; "))
	}
	if limit != nil {
		c.log.Warn("going on without a device", zap.Error(limit))
	}
	return nil
}
