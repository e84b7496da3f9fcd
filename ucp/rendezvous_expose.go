package ucp

import (
	"runtime"
	"slices"

	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/uct"
)

// exposure is a send's buffer, registered with the endpoint's adapters for as
// long as the send lasts.
type exposure struct {
	base          uint64
	key           []byte // nil if it could not be registered
	registrations []uct.Registration
	pinner        runtime.Pinner
}

// expose returns where and with which key the peer can read o's payload, if it can.
func (o *op) expose() (address uint64, key []byte) {
	// A Memory's key outlasts the send. That is safe with a peer that confirms its gets,
	// and with C, whose endpoint ends if the send is given up.
	e := o.endpoint
	if mem := o.local; mem != nil && mem.region.Access&RemoteRead != 0 && (e.peerConfirms || e.foreign) {
		return mem.addressOf(o.data.single), mem.key
	}
	if o.exposure == nil {
		o.exposure = e.register(o.data.single)
	}
	if o.exposure.key == nil {
		return 0, nil
	}
	return o.exposure.base, o.exposure.key
}

func (e *Endpoint) register(buf []byte) *exposure {
	c := e.worker.context
	x := &exposure{base: randomBase(buf)}
	x.pinner.Pin(&buf[0])
	key := wire.Key{Context: c.id, Base: x.base, Length: uint64(len(buf)), Access: RemoteRead}
	for _, d := range c.domains {
		if !slices.ContainsFunc(e.lanes, func(l *lane) bool {
			return l != nil && l.local.Domain == d && l.local.Caps.Transfer.NeedsKey
		}) {
			continue
		}
		// Past the locked-memory limit, the payload travels as messages.
		if r, err := d.Register(uct.Region{Data: buf, Base: x.base, Access: RemoteRead}); err == nil {
			x.registrations = append(x.registrations, r)
			key.Domains = append(key.Domains, wire.DomainKey{Domain: c.domainIndex(d), Key: r.Key()})
		}
	}
	if len(key.Domains) > 0 {
		x.key = key.Encode()
	}
	return x
}

func (x *exposure) close(c *Context) {
	for _, r := range x.registrations {
		if err := r.Close(c.peerTimeout); err != nil {
			c.log.Warn("releasing a send's buffer", zap.Error(err))
		}
	}
	x.pinner.Unpin()
}
