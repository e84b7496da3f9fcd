package mem

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/internal/uctext/filemap"
	"github.com/ucxgo/ucxgo/internal/uctext/pinning"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// Each adapter counts a region as locked memory again. So a region is sure to be registered
// only with the first adapter. The others are deferred if the limit is tight, until a transfer
// or a peer needs them.

// Need says how much of the limit on locked memory the registrations with further adapters
// may take, those of all regions together.
type Need uint8

// The needs.
const (
	// unused is for an adapter that nothing has asked for yet. It gets a sixteenth.
	unused Need = iota
	// Faster is for one that saves time. It gets a quarter.
	Faster
	// Required is for one without which there is no native path. Only the kernel bounds it.
	Required
)

// registrations is where a region is registered. It never changes once it is published.
type registrations struct {
	byDomain []uct.Registration // nil where there is none
	deferred wire.DomainSet
	key      []byte
}

// Key returns the packed key, which the caller must not change.
func (r *Region) Key() []byte { return r.registrations.Load().key }

// Registration is nil unless r, which may be nil, is registered with the domain.
func (r *Region) Registration(domain uint8) uct.Registration {
	if r == nil || domain < wire.FirstDomain {
		return nil
	}
	return r.registrations.Load().byDomain[domain-wire.FirstDomain]
}

// registerFirst makes the registrations of a new region.
func (r *Region) registerFirst() error {
	g := r.registry
	all := &registrations{byDomain: make([]uct.Registration, len(g.Domains))}
	defer r.publish(all) // after an error too, for Close
	var unpinnable error
	for i, d := range g.Domains {
		number := wire.FirstDomain + uint8(i)
		if _, pins := d.(pinning.Domain); pins && number != g.FirstAdapter {
			all.deferred |= wire.OnlyDomain(number)
			continue
		}
		var err error
		switch all.byDomain[i], err = r.registerWith(number); {
		case errors.Is(err, pinning.ErrUnpinnable) && (g.Emulation || r.file != nil):
			unpinnable = err
		case err != nil && !errors.Is(err, ucs.ErrUnsupported):
			return err
		}
	}
	if unpinnable != nil {
		all.deferred = 0
		if r.file != nil {
			g.Log.Warn("the kernel does not pin a file for adapters, so only peers on this host and emulation reach it; " +
				"a memfd or a file on tmpfs, open for writing, can be pinned")
		} else {
			g.Log.Warn("adapters cannot reach a region, so its bytes will be copied", zap.Error(unpinnable))
		}
	}
	_ = r.addTo(all, all.deferred, unused) // whoever needs one of them meets the error again
	return nil
}

func (r *Region) registerWith(domain uint8) (uct.Registration, error) {
	g, spec := r.registry, r.spec
	if domain == g.AtomicDomain {
		spec.Data = r.withPadding()
	}
	if files := r.fileDomain(domain); files != nil {
		return files.RegisterFile(spec, r.file.ForPeers, r.file.Offset)
	}
	registration, err := g.Domains[domain-wire.FirstDomain].Register(spec)
	if err != nil {
		return nil, err
	}
	return registration, nil
}

// fileDomain returns the domain if it passes the region's file to peers, and else nil.
func (r *Region) fileDomain(domain uint8) filemap.Domain {
	if r.file == nil {
		return nil
	}
	files, _ := r.registry.Domains[domain-wire.FirstDomain].(filemap.Domain)
	return files
}

func (r *Region) publish(all *registrations) {
	g, spec := r.registry, &r.spec
	key := wire.Key{
		Context: g.ContextID, Base: spec.Base, Length: uint64(len(spec.Data)),
		Access: spec.Access, Type: spec.Type, AtomicDomain: g.AtomicDomain, Padded: len(r.withPadding()) > len(spec.Data),
	}
	if spec.Access != 0 {
		key.OnRequest = all.deferred
		for i, registration := range all.byDomain {
			if registration == nil {
				continue
			}
			part := wire.DomainKey{Domain: wire.FirstDomain + uint8(i), Key: registration.Key()}
			if r.fileDomain(part.Domain) != nil {
				key.File = part
			} else {
				key.Domains = append(key.Domains, part)
			}
		}
	}
	all.key = key.Encode()
	r.registrations.Store(all)
}

// MayExtend reports whether [Region.Extend] is worth a try. r may be nil.
func (r *Region) MayExtend(domain uint8, need Need) bool {
	return r != nil && r.registrations.Load().deferred.Has(domain) &&
		r.registry.further.Load()+r.lockedSize() <= r.registry.allowance(need)
}

// Extend registers the region with a deferred domain, unless that has been done. It is
// slow, so no worker's lock may be held.
func (r *Region) Extend(domain uint8, need Need) error {
	return r.extend(wire.OnlyDomain(domain), need)
}

func (r *Region) extend(domains wire.DomainSet, need Need) error {
	r.extending.Lock()
	defer r.extending.Unlock()
	if r.final {
		return fmt.Errorf("%w: the region is closed", ucs.ErrAccess)
	}
	all := *r.registrations.Load()
	all.byDomain = slices.Clone(all.byDomain)
	if err := r.addTo(&all, domains&all.deferred, need); err != nil {
		return err
	}
	r.publish(&all)
	return nil
}

var errNoRoom = fmt.Errorf("%w: the locked memory (`ulimit -l`) is too little to register the region with a further adapter",
	ucs.ErrLimit)

// addTo registers the region with all of some deferred domains, or with none.
func (r *Region) addTo(all *registrations, domains wire.DomainSet, need Need) (err error) {
	g, size := r.registry, r.lockedSize()*int64(domains.Len())
	if size > 0 && g.further.Add(size) > g.allowance(need) {
		err = errNoRoom
	}
	for number := range domains.All() {
		if err == nil {
			all.byDomain[number-wire.FirstDomain], err = r.registerWith(number)
		}
	}
	if err == nil {
		all.deferred &^= domains
		r.further += size
		return nil
	}
	g.further.Add(-size)
	for number := range domains.All() {
		if made := &all.byDomain[number-wire.FirstDomain]; *made != nil {
			err = errors.Join(err, (*made).Close(g.Timeout))
			*made = nil
		}
	}
	return err
}

// lockedSize is about what one registration of the region locks.
func (r *Region) lockedSize() int64 { return int64(max(len(r.spec.Data), os.Getpagesize())) }

// allowance is the most that the registrations with further adapters may lock for a need.
func (g *Registry) allowance(need Need) int64 {
	const unbounded = 1 << 62
	if g.lockedLimit == 0 || need == Required {
		return unbounded
	}
	limit := int64(min(g.lockedLimit, unbounded))
	if need == Faster {
		return limit / 4
	}
	return limit / 16
}

// deregister closes the registrations. No operation has a buffer in the region, so nothing
// uses them. Those that fail stay, for another try.
func (r *Region) deregister() (err error) {
	r.extending.Lock()
	defer r.extending.Unlock()
	r.final = true
	open := r.registrations.Load()
	if open == nil {
		return nil
	}
	left := &registrations{byDomain: make([]uct.Registration, len(open.byDomain)), key: open.key}
	for i, registration := range open.byDomain {
		if registration == nil {
			continue
		}
		if failed := registration.Close(r.registry.Timeout); failed != nil {
			err, left.byDomain[i] = errors.Join(err, failed), registration
		}
	}
	r.registrations.Store(left)
	r.registry.further.Add(-r.further)
	r.further = 0
	return err
}
