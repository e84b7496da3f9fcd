// Package resources opens the transports of a context, and decides which of their
// devices it uses and in which order of preference.
package resources

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/internal/cause"
	"github.com/ucxgo/ucxgo/internal/uctext/cform"
	"github.com/ucxgo/ucxgo/ucp/internal/mem"
	"github.com/ucxgo/ucxgo/ucp/internal/settings"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/ucs/config"
	"github.com/ucxgo/ucxgo/uct"
)

// Set is what a context's transports have found. It never changes once it is open.
type Set struct {
	// Usable is in this rank's order of preference.
	Usable  []uct.Resource
	Dropped Dropped
	// Domains are those that memory is registered with.
	Domains mem.Domains
	// AtomicDomain is the number of the domain that performs atomics on our memory.
	AtomicDomain uint8

	opened []uct.Domain // all that the transports gave us
	config *config.Config
	log    *zap.Logger
	warned sync.Map // the reasons that a warning has given
}

// Open opens each transport that the settings allow. A device that fails is dropped.
func Open(transports []uct.Transport, env uct.Env, place *Placement) (*Set, error) {
	s := &Set{config: env.Config, log: env.Log}
	have, err := s.checkNames(transports)
	if err != nil {
		return nil, err
	}
	env.Excluded, env.RanksOnNode = s.excluded, place.ranksOnNode
	var skipped []uct.Transport
	for _, t := range transports {
		if slices.ContainsFunc(t.Names(), func(name string) bool { return s.excluded(name, "") == nil }) {
			s.open(t, env)
			continue
		}
		skipped = append(skipped, t)
		for _, name := range t.Names() {
			s.Dropped = append(s.Dropped, uct.Dropped{Name: name, Reason: s.excluded(name, "")})
		}
	}
	s.dropLacking(have)
	spread(s.Usable, place.localRank, place.distance)
	s.WarnOfUnused(s.Usable, s.Dropped)
	s.warnOfUnseenDevices(skipped, env)
	s.chooseAtomicDomain()
	return s, nil
}

// checkNames returns the names of the transports.
func (s *Set) checkNames(transports []uct.Transport) (have []string, _ error) {
	for _, t := range transports {
		for _, name := range t.Names() {
			if slices.Contains(have, name) {
				return nil, fmt.Errorf("%w: two transports are named %q", ucs.ErrInvalid, name)
			}
			have = append(have, name)
		}
	}
	if unknown := settings.Transports.Get(s.config).Unknown(have); len(unknown) > 0 {
		s.log.Warn(fmt.Sprintf("%s unknown transports %q; there are %s", names(settings.Transports, s.config), unknown, strings.Join(have, ", ")))
	}
	return have, nil
}

// excluded is [uct.Env.Excluded].
func (s *Set) excluded(name, device string) error {
	if allowed := settings.Transports.Get(s.config); !allowed.AllowsWireup(name) {
		return cause.Errorf(cause.LeftOut, "left out by %s=%s", settings.Transports.Name(), allowed)
	}
	if allowed := settings.Devices.Get(s.config); device != "" && !allowed.Allows(device) {
		return cause.Errorf(cause.LeftOut, "left out by %s=%s", settings.Devices.Name(), allowed)
	}
	return nil
}

// WireupOnly reports whether the settings allow a resource for nothing but wireups.
func (s *Set) WireupOnly(r *uct.Resource) bool {
	return !settings.Transports.Get(s.config).Allows(r.Name)
}

func (s *Set) open(t uct.Transport, env uct.Env) {
	found, dropped := t.Open(env)
	s.Dropped = append(s.Dropped, dropped...)
	for _, r := range found {
		s.own(r.Domain)
		if err := s.add(r); err != nil {
			s.Dropped = append(s.Dropped, uct.Dropped{Name: r.Name, Device: r.Device, Reason: err})
		}
	}
}

// own has Close close a domain, which may be nil.
func (s *Set) own(d uct.Domain) {
	if d != nil && !slices.Contains(s.opened, d) {
		s.opened = append(s.opened, d)
	}
}

func (s *Set) add(r uct.Resource) error {
	device := ""
	if r.Caps.Network {
		device = r.Device
	}
	if err := s.excluded(r.Name, device); err != nil {
		return err
	}
	if len(s.Usable) == wire.MaxEntries-1 || len(s.Domains) == wire.MaxDomains-wire.FirstDomain {
		return fmt.Errorf("%w: an address holds no more devices; choose some with %s", ucs.ErrLimit, settings.Devices.Name())
	}
	if r.Caps.HasRMA() {
		if r.Domain == nil {
			return fmt.Errorf("%w: the transport claims RMA and has no memory domain", ucs.ErrInvalid)
		}
		if !slices.Contains(s.Domains, r.Domain) {
			s.Domains = append(s.Domains, r.Domain)
		}
	}
	s.Usable = append(s.Usable, r)
	return nil
}

func (s *Set) chooseAtomicDomain() {
	mode := settings.AtomicMode.Get(s.config)
	able := slices.DeleteFunc(slices.Clone(s.Usable), func(r uct.Resource) bool { return !r.Caps.DeviceAtomics || s.WireupOnly(&r) })
	switch {
	case len(able) > 0 && mode != settings.AtomicsOnCPU:
		s.AtomicDomain = s.widest(able)
	case mode == settings.AtomicsOnDevice:
		s.log.Warn(fmt.Sprintf("%s=%s (%s) has no effect: no adapter in use has atomics, so the CPU performs them",
			settings.AtomicMode.Name(), mode, settings.AtomicMode.Source(s.config)))
	}
}

// widest returns the number of the domain that peers are likeliest to reach, and to have a lane to anyway.
func (s *Set) widest(among []uct.Resource) uint8 {
	r := slices.MaxFunc(among, func(a, b uct.Resource) int { return cmp.Compare(a.Caps.RMA.Bandwidth, b.Caps.RMA.Bandwidth) })
	return s.Domains.Number(r.Domain)
}

// FirstAdapter is [mem.Config.FirstAdapter].
func (s *Set) FirstAdapter() uint8 {
	able := slices.DeleteFunc(slices.Clone(s.Usable), func(r uct.Resource) bool { return !r.Caps.Adapter || !r.Caps.HasRMA() })
	if s.AtomicDomain != wire.CPUDomain || len(able) == 0 {
		return s.AtomicDomain
	}
	return s.widest(able)
}

// DomainsOfC returns the numbers of the domains whose keys C UCX can read.
func (s *Set) DomainsOfC() (numbers []uint8) {
	for _, r := range s.Usable {
		if _, suits := r.Domain.(cform.Domain); suits || r.Caps.UCXWire {
			numbers = append(numbers, s.Domains.Number(r.Domain))
		}
	}
	return numbers
}

// HasAdapter reports whether memory is registered with an RDMA adapter.
func (s *Set) HasAdapter() bool {
	return slices.ContainsFunc(s.Usable, func(r uct.Resource) bool { return r.Caps.Adapter })
}

// Usage returns each device's limits, and how much of them is in use.
func (s *Set) Usage() (all []uct.Usage) {
	for _, d := range s.opened {
		all = append(all, usageOf(d)...)
	}
	return all
}

func usageOf(d uct.Domain) []uct.Usage {
	if limited, ok := d.(uct.Limited); ok {
		return limited.Usage()
	}
	return nil
}

// Close closes the devices. No interface or registration may be left on them.
func (s *Set) Close() (err error) {
	for _, d := range s.opened {
		err = errors.Join(err, d.Close())
	}
	return err
}
