package publiconly_test

import (
	"fmt"
	"net/netip"
	"sync/atomic"

	"github.com/ucxgo/ucxgo/internal/ring"
	"github.com/ucxgo/ucxgo/internal/uctext/bulk"
	"github.com/ucxgo/ucxgo/uct"
)

// hidden notes which extensions the wrappers have kept from the other side.
type hidden struct{ lender, splitter, placer atomic.Bool }

// transport wraps shm, cma or tcp. Each wrapper below embeds interfaces of package
// uct and nothing else, so it also hides an extension that this file does not name.
type transport struct {
	uct.Transport
	hidden *hidden
}

func (t transport) Open(env uct.Env) ([]uct.Resource, []uct.Dropped) {
	resources, dropped := t.Transport.Open(env)
	for i, r := range resources {
		resources[i].Open = func(p uct.Params) (uct.Interface, error) { return t.hidden.open(r, p) }
	}
	return resources, dropped
}

func (h *hidden) open(r uct.Resource, p uct.Params) (uct.Interface, error) {
	accept := p.Accept
	p.Accept = func(ep uct.Endpoint) uct.Handler { return h.handler(accept(h.endpoint(ep))) }
	inner, err := r.Open(p)
	if err != nil {
		return nil, err
	}
	wrapped := dialer{inner.(uct.Dialer), h}
	if c, ok := inner.(tcpInterface); ok {
		return tcpDialer{wrapped, c}, nil
	}
	return wrapped, nil
}

func (h *hidden) handler(inner uct.Handler) uct.Handler {
	if inner == nil {
		return nil
	}
	if _, ok := inner.(bulk.Placer); ok {
		h.placer.Store(true)
	}
	return struct{ uct.Handler }{inner}
}

// The public methods of each transport's endpoint.
type (
	shmEndpoint interface {
		uct.Endpoint
		uct.Gated
		uct.Importer
	}
	cmaEndpoint interface {
		shmEndpoint
		uct.TransferEndpoint
	}
	tcpEndpoint interface {
		uct.PairedEndpoint
		uct.Identified
		uct.Metered
		uct.Pauser
		fmt.Stringer
	}
)

// endpoint returns equal values for one endpoint, as [uct.CDialer] requires.
func (h *hidden) endpoint(inner uct.Endpoint) uct.Endpoint {
	if _, ok := inner.(ring.Lender); ok {
		h.lender.Store(true)
	}
	if _, ok := inner.(bulk.Splitter); ok {
		h.splitter.Store(true)
	}
	switch ep := inner.(type) {
	case nil:
		return nil
	case tcpEndpoint:
		return struct{ tcpEndpoint }{ep}
	case cmaEndpoint:
		return struct{ cmaEndpoint }{ep}
	case shmEndpoint:
		return struct{ shmEndpoint }{ep}
	}
	panic(fmt.Sprintf("no wrapper has the public methods of %T", inner))
}

type dialer struct {
	uct.Dialer
	hidden *hidden
}

func (d dialer) Dial(peer uct.Address, h uct.Handler) (uct.Endpoint, error) {
	ep, err := d.Dialer.Dial(peer, d.hidden.handler(h))
	return d.hidden.endpoint(ep), err
}

type tcpInterface interface {
	uct.CDialer
	uct.CPairer
}

type tcpDialer struct {
	dialer
	inner tcpInterface
}

var _ tcpInterface = tcpDialer{}

func (d tcpDialer) DialC(peer uct.Address, h uct.Handler) (uct.Endpoint, error) {
	ep, err := d.inner.DialC(peer, d.hidden.handler(h))
	return d.hidden.endpoint(ep), err
}

func (d tcpDialer) NewEndpoint(h uct.Handler) (uct.PairedEndpoint, error) {
	ep, err := d.inner.NewEndpoint(d.hidden.handler(h))
	if err != nil {
		return nil, err
	}
	return d.hidden.endpoint(ep).(uct.PairedEndpoint), nil
}

func (d tcpDialer) ListensAt(ip netip.Addr) bool           { return d.inner.ListensAt(ip) }
func (d tcpDialer) DeviceAt(ip netip.Addr) ([]byte, error) { return d.inner.DeviceAt(ip) }
