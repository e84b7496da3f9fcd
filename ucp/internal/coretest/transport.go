package coretest

import (
	"sync/atomic"
	"time"

	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/ucs/config"
	"github.com/ucxgo/ucxgo/uct"
)

// transport has one interface, which does puts and gets on registered memory as an adapter does.
type transport struct{ harness *Harness }

func (transport) Names() []string           { return []string{"scripted"} }
func (transport) Settings() []*config.Table { return nil }

func (t transport) Open(uct.Env) ([]uct.Resource, []uct.Dropped) {
	return []uct.Resource{{
		Name: "scripted", Device: "test", Domain: t.harness.Domain,
		Caps: uct.Caps{
			Message:  uct.Cost{Bandwidth: 1e9}, // so that a get beats messages
			Transfer: uct.TransferCaps{Max: 1 << 30, NeedsKey: true},
		},
		Open: func(uct.Params) (uct.Interface, error) { return iface(t), nil },
	}}, nil
}

type iface struct{ harness *Harness }

func (iface) Address() uct.Address        { return uct.Address{} }
func (iface) Reachable(uct.Address) error { return nil }
func (i iface) Arm() bool                 { return len(i.harness.events) == 0 }
func (iface) Close() error                { return nil }

func (iface) Dial(uct.Address, uct.Handler) (uct.Endpoint, error) { return nil, ucs.ErrUnsupported }

func (i iface) Progress() int {
	events := i.harness.events
	i.harness.events = nil
	for _, event := range events {
		event()
	}
	return len(events)
}

// Domain counts registrations.
type Domain struct {
	// Open is how many have not been closed.
	Open atomic.Int64
	// OnCall, if not nil, runs in each Register and in each Close of a registration.
	OnCall func()
}

// Register implements [uct.Domain].
func (d *Domain) Register(uct.Region) (uct.Registration, error) {
	d.count(1)
	return registration{d}, nil
}

// Close implements [uct.Domain].
func (*Domain) Close() error { return nil }

func (d *Domain) count(change int64) {
	if d.OnCall != nil {
		d.OnCall()
	}
	d.Open.Add(change)
}

type registration struct{ domain *Domain }

func (registration) Key() []byte { return []byte{1} }

func (r registration) Close(time.Duration) error {
	r.domain.count(-1)
	return nil
}
