package rma

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/mem"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// An owner that is short of locked memory registers a region with some of its adapters only on
// request. An importer asks for the keys of those that its rails lead to.

var errNotAsked = errors.New("the owner is short of locked memory, and has registered the region with another adapter")

// askForKeys follows the answers of the lanes that had a key. It reports whether the import
// must wait for more.
func (r *Remote) askForKeys() (asked bool) {
	ce := r.endpoint.core
	if r.key.OnRequest == 0 || r.importing.asked {
		return false
	}
	r.importing.asked = true
	for domain := range r.wantedDomains().All() {
		for l := range ce.OpenLanes() {
			if p := r.paths[l.Index()]; l.RemoteDomain == domain && l.Importer() != nil {
				p.pending, p.asked = true, true
			}
		}
		ce.Messages().QueueControl(wire.Control{Kind: wire.AskKey, Request: r.base, Domain: domain, Required: r.needsKey()})
		asked = true
	}
	return asked
}

// needsKey reports whether the program has no native path to r without a further key.
func (r *Remote) needsKey() bool {
	return !r.internal && !slices.ContainsFunc(r.paths, func(p *path) bool { return p.err == nil })
}

// wantedDomains returns those of the rails that have no key, unless a lane that has one is as good.
func (r *Remote) wantedDomains() (wanted wire.DomainSet) {
	ce := r.endpoint.core
	var rails wire.DomainSet
	var have, want float32 // bandwidths
	route := ce.Route()
	for l := range ce.OpenLanes() {
		caps, usable := &l.Iface.Caps, r.paths[l.Index()].err == nil
		bandwidth := float32(min(caps.RMA.Bandwidth, l.RemoteBandwidth))
		if usable && !caps.Network {
			return 0
		} else if usable {
			have = max(have, bandwidth)
		}
		if caps.Network && !route.Lanes[l.Index()].Spare {
			rails |= wire.OnlyDomain(l.RemoteDomain)
			want = max(want, bandwidth)
		}
	}
	if rails.Len() == 1 && have >= want {
		return 0
	}
	return rails & r.key.OnRequest
}

// receiveKey takes the answer to an AskKey. Its import may have been given up.
func receiveKey(ce *core.Endpoint, m wire.Control) bool {
	for i := range Of(ce).imports.All() {
		if r := i.Result; r.base == m.Request && r.awaitsKey(m.Domain) {
			ce.Worker().Later(func() { r.takeKey(m) })
			break
		}
	}
	return true
}

// awaitsKey reports whether r has asked for a domain's key. From then on it counts as answered.
func (r *Remote) awaitsKey(domain uint8) (awaited bool) {
	for l := range r.endpoint.core.OpenLanes() {
		if l.RemoteDomain == domain && l.Index() < len(r.paths) && r.paths[l.Index()].asked {
			r.paths[l.Index()].asked, awaited = false, true
		}
	}
	return awaited
}

func (r *Remote) takeKey(m wire.Control) {
	ce := r.endpoint.core
	if r.importing == nil || !ce.Established() { // after a repair it asks again
		return
	}
	for l := range ce.OpenLanes() {
		p := r.paths[l.Index()]
		switch {
		case l.RemoteDomain != m.Domain || l.Importer() == nil:
		case m.Kind == wire.GrantKey:
			p.open(l.Importer(), []byte(m.Text))
		default:
			p.pending = false
			p.err = r.denial(m)
		}
	}
	r.endImportIfAnswered()
}

// denial is the error of a path whose key the owner has denied. Some errors fail the import.
func (r *Remote) denial(m wire.Control) error {
	switch {
	case m.Text == "":
		return errRevoked
	case r.needsKey() && !r.awaitsPaths() && r.worker.Settings.EmulationBan != "":
		return fmt.Errorf("%w: the owner could not register the region with the adapter that we reach: %q", ucs.ErrLimit, m.Text)
	}
	return fmt.Errorf("the owner could not register the region with this adapter: %q", m.Text)
}

// maxKeyRequests bounds the requests of one peer that wait for a registration.
const maxKeyRequests = 1 << 16

// keyRequest is the [core.Job] that answers an AskKey.
type keyRequest struct {
	endpoint *Endpoint
	asked    wire.Control
	region   *mem.Region
	err      error
}

func serveKey(ce *core.Endpoint, m wire.Control) bool {
	e, memory := Of(ce), ce.Worker().Memory
	memory.BeginServing()
	region, _ := memory.Target(m.Request, 1, 0)
	memory.EndServing()
	k := &keyRequest{endpoint: e, asked: m, region: region}
	switch {
	case !region.Allows(uct.RemoteRead | uct.RemoteWrite):
		k.err = ucs.ErrAccess
	case int(m.Domain-wire.FirstDomain) >= len(memory.Domains):
		return false
	case region.Registration(m.Domain) != nil:
	case e.responder.keyRequests == maxKeyRequests:
		k.err = errors.New("too many imports are waiting")
	default:
		e.responder.keyRequests++
		ce.Offload(k)
		return true
	}
	k.answer()
	return true
}

// Do implements [core.Job].
func (k *keyRequest) Do() {
	need := mem.Faster
	if k.asked.Required {
		need = mem.Required
	}
	k.err = k.region.Extend(k.asked.Domain, need)
}

// Done implements [core.Job].
func (k *keyRequest) Done() {
	k.endpoint.responder.keyRequests--
	if k.endpoint.core.Err() == nil {
		k.answer()
	}
}

func (k *keyRequest) answer() {
	m := wire.Control{Kind: wire.DenyKey, Request: k.asked.Request, Domain: k.asked.Domain}
	if k.err == nil {
		key, _ := wire.ParseKey(k.region.Key()) // it is our own
		packed, ok := key.For(m.Domain)
		if m.Text = "its transport does not serve such memory"; ok {
			m.Kind, m.Text = wire.GrantKey, string(packed)
		}
	} else if !errors.Is(k.err, ucs.ErrAccess) {
		m.Text = k.err.Error()
	}
	k.endpoint.core.Messages().QueueControl(m)
}
