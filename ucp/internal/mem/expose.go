package mem

import (
	"runtime"
	"slices"

	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/uct"
)

// Exposure is a leased buffer that is registered for a peer to read.
type Exposure struct {
	registry *Registry
	buf      []byte
	domains  []uct.Domain

	// Under the worker's lock. orphaned is set if the lease has ended before Register did.
	ready, orphaned bool

	base          uint64
	key           []byte
	registrations []uct.Registration
	pinner        runtime.Pinner
}

// Expose begins to let a peer read a contiguous buffer through some domains, at most until
// the lease ends. Call Register and then Registered.
func (l *Lease) Expose(domains []uct.Domain) *Exposure {
	l.exposure = &Exposure{registry: l.set.registry, buf: l.single, domains: domains}
	return l.exposure
}

// Exposure returns the result of Expose, or nil.
func (l *Lease) Exposure() *Exposure { return l.exposure }

// TakeExposure is Exposure for a caller that will close it before the lease ends.
func (l *Lease) TakeExposure() *Exposure {
	x := l.exposure
	l.exposure = nil
	return x
}

// Register is called without the worker's lock. It does not read the buffer, and nobody
// knows the key yet, so the lease may end meanwhile.
func (x *Exposure) Register() {
	g := x.registry
	x.base = g.randomBase(x.buf)
	x.pinner.Pin(&x.buf[0])
	key := wire.Key{Context: g.ContextID, Base: x.base, Length: uint64(len(x.buf)), Access: uct.RemoteRead}
	for _, d := range g.Domains {
		if !slices.Contains(x.domains, d) {
			continue
		}
		registration, err := d.Register(uct.Region{Data: x.buf, Base: x.base, Access: uct.RemoteRead})
		if err == nil {
			x.registrations = append(x.registrations, registration)
			key.Domains = append(key.Domains, wire.DomainKey{Domain: g.Domains.Number(d), Key: registration.Key()})
		}
	}
	if len(key.Domains) > 0 {
		x.key = key.Encode()
	}
}

// Registered follows Register, under the worker's lock.
func (x *Exposure) Registered() {
	x.ready = true
	if x.orphaned {
		x.Close()
	}
}

// Ready reports whether Registered has been called.
func (x *Exposure) Ready() bool { return x.ready }

// Key returns where and with which key the peer can read the buffer. It returns zeros if no
// domain could register it, as happens past the limit on locked memory.
func (x *Exposure) Key() (address uint64, key []byte) {
	if x.key == nil {
		return 0, nil
	}
	return x.base, x.key
}

// endWithLease closes the exposure, or has Registered do so.
func (x *Exposure) endWithLease() {
	x.orphaned = true
	if x.ready {
		x.Close()
	}
}

// Close revokes the key. It needs no lock.
func (x *Exposure) Close() {
	for _, registration := range x.registrations {
		if err := registration.Close(x.registry.Timeout); err != nil {
			x.registry.Log.Warn("releasing a send's buffer", zap.Error(err))
		}
	}
	x.pinner.Unpin()
}
