package model_test

import (
	"sync"
	"sync/atomic"

	"github.com/ucxgo/ucxgo/uct"
)

// gate pauses the interfaces of a host. Meanwhile they deliver and complete nothing,
// so its peers see a stopped process, and its own calls a slow network. Endpoints are
// not wrapped, and keep all their abilities.
type gate struct {
	paused atomic.Bool

	mu    sync.Mutex
	wakes []func()
}

func (g *gate) resume() {
	g.paused.Store(false)
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, wake := range g.wakes {
		wake()
	}
}

type pausableTransport struct {
	uct.Transport
	gate *gate
}

func (t pausableTransport) Open(env uct.Env) ([]uct.Resource, []uct.Dropped) {
	resources, dropped := t.Transport.Open(env)
	for i, r := range resources {
		resources[i].Open = func(params uct.Params) (uct.Interface, error) {
			inner, err := r.Open(params)
			if err != nil {
				return nil, err
			}
			t.gate.mu.Lock()
			defer t.gate.mu.Unlock()
			t.gate.wakes = append(t.gate.wakes, params.Wake)
			return pausableInterface{inner, t.gate}, nil
		}
	}
	return resources, dropped
}

// pausableInterface is a Dialer and a Pairer. The resource's Caps say which is used.
type pausableInterface struct {
	uct.Interface
	gate *gate
}

func (i pausableInterface) Progress() int {
	if i.gate.paused.Load() {
		return 0
	}
	return i.Interface.Progress()
}

func (i pausableInterface) Arm() bool { return i.gate.paused.Load() || i.Interface.Arm() }

func (i pausableInterface) Dial(peer uct.Address, h uct.Handler) (uct.Endpoint, error) {
	return i.Interface.(uct.Dialer).Dial(peer, h)
}

func (i pausableInterface) NewEndpoint(h uct.Handler) (uct.PairedEndpoint, error) {
	return i.Interface.(uct.Pairer).NewEndpoint(h)
}

func (i pausableInterface) Counters() []uct.Counter {
	if counted, ok := i.Interface.(uct.Counted); ok {
		return counted.Counters()
	}
	return nil
}
