package faults_test

import (
	"slices"

	"github.com/ucxgo/ucxgo/uct"
)

// spoiled is a sound transport of messages, with one fault added.
type spoiled struct {
	uct.Transport
	fault string
}

func (s spoiled) Open(env uct.Env) ([]uct.Resource, []uct.Dropped) {
	resources, dropped := s.Transport.Open(env)
	for i, sound := range resources {
		r := &resources[i]
		switch s.fault {
		case "claims-rma":
			r.Caps.Transfer.Max, r.Domain = 4096, &queues{}
		case "claims-zero-copy":
			r.Caps.ZeroCopySend, r.Domain = true, &queues{}
		case "lacks-domain":
			r.Caps.Transfer.Max = 4096
		}
		r.Open = func(p uct.Params) (uct.Interface, error) {
			iface, err := sound.Open(p)
			if err != nil {
				return nil, err
			}
			return spoiledDialer{iface.(uct.Dialer), s.fault}, nil
		}
	}
	return resources, dropped
}

type spoiledDialer struct {
	uct.Dialer
	fault string
}

func (d spoiledDialer) Dial(peer uct.Address, h uct.Handler) (uct.Endpoint, error) {
	if d.fault == "reorders" {
		h = &swapper{Handler: h}
	}
	ep, err := d.Dialer.Dial(peer, h)
	if d.fault == "flushes-early" && err == nil {
		ep = hasty{ep}
	}
	return ep, err
}

// swapper lets the 101st message overtake the 100th.
type swapper struct {
	uct.Handler
	count int
	id    uint8
	data  []byte
}

func (s *swapper) Receive(id uint8, data []byte) {
	switch s.count++; s.count {
	case 100:
		s.id, s.data = id, slices.Clone(data)
	case 101:
		s.Handler.Receive(id, data)
		s.Handler.Receive(s.id, s.data)
	default:
		s.Handler.Receive(id, data)
	}
}

// hasty completes a flush while messages are still in its queue.
type hasty struct{ uct.Endpoint }

func (hasty) Flush(uct.Completion) (bool, error) { return true, nil }
