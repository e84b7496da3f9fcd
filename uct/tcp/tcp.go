// Package tcp is the transport "tcp": messages over TCP on IPv4 and IPv6, in the
// framing and with the addresses of C UCX's transport of that name.
//
// A worker listens on one address of each family on each allowed device, and one reactor
// serves all its sockets. There is no native RMA, and nothing is encrypted.
package tcp

import (
	"cmp"
	"net/netip"
	"slices"
	"sync"

	"github.com/ucxgo/ucxgo/internal/kernel/hostid"
	"github.com/ucxgo/ucxgo/ucs/config"
	"github.com/ucxgo/ucxgo/uct"
)

const name = "tcp"

// New returns the transport "tcp".
func New() uct.Transport { return transport{} }

type transport struct{}

func (transport) Names() []string           { return []string{name} }
func (transport) Settings() []*config.Table { return []*config.Table{settings} }

// stack is what the interfaces of one context share.
type stack struct {
	uct.Env
	host    host
	ports   portRange
	buffers sync.Pool // of *buffer
	// claimed has the devices' addresses. A loopback that we do not use claims none, as it is no
	// network to keep off.
	claimed []netip.Addr

	mu       sync.Mutex
	reactors map[uint64]*reactor // by uct.Params.Worker
}

func (transport) Open(env uct.Env) (resources []uct.Resource, dropped []uct.Dropped) {
	id, _ := hostid.Read() // a lack of descriptors shows again below
	s := &stack{Env: env, host: newHost(id), ports: portsKey.Get(env.Config), reactors: map[uint64]*reactor{}}
	s.buffers.New = func() any { return new(buffer) }
	devices, err := findDevices(familiesKey.Get(env.Config))
	if err != nil {
		return nil, []uct.Dropped{{Name: name, Reason: err}}
	}
	for _, d := range devices {
		err := cmp.Or(env.Excluded(name, d.name), leftOut(env.Config, d.name), d.unusable)
		if err == nil || !slices.ContainsFunc(d.addresses, netip.Addr.IsLoopback) {
			s.claimed = append(s.claimed, d.addresses...)
		}
		if err != nil {
			if !d.second {
				dropped = append(dropped, uct.Dropped{Name: name, Device: d.name, Reason: err})
			}
			continue
		}
		resources = append(resources, uct.Resource{
			Name: name, Device: d.name, Caps: uct.Caps{Network: true, Breakable: !d.ip.IsLoopback(), UCXWire: true, Message: d.cost()},
			Open: func(p uct.Params) (uct.Interface, error) { return s.open(d, p) },
		})
	}
	warnOfUnused(env, resources, dropped)
	slices.SortStableFunc(resources, func(a, b uct.Resource) int {
		return cmp.Compare(a.Caps.Message.Latency, b.Caps.Message.Latency)
	})
	return resources, dropped
}
