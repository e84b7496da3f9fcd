package model_test

import (
	"fmt"
	"net/netip"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
)

// addRail gives a host a second adapter like its first.
func addRail(d *ibmock.Description) {
	second := d.Devices[0]
	port := second.Ports[0]
	port.GIDs = []ibmock.GID{{GID: netip.MustParseAddr("fe80::2:c903:2:1"), Type: ibmock.TypeV1}}
	if len(d.Netdevs) > 0 {
		address := netip.MustParsePrefix("198.19.0.1/16")
		d.Netdevs = append(d.Netdevs, ibmock.Netdev{Name: "eth1", Addresses: []netip.Prefix{address}})
		port.GIDs = []ibmock.GID{{GID: netip.AddrFrom16(address.Addr().As16()), Type: ibmock.TypeV2, Netdev: "eth1"}}
	}
	second.Name, second.Ports = "mlx5_1", []ibmock.Port{port}
	d.Devices = append(d.Devices, second)
}

// rail is the port of one of a host's adapters.
type rail struct {
	host   *host
	device string
}

func (r rail) String() string { return r.host.name + "'s " + r.device }

// breakPath takes a port down until heal, or breaks its queue pairs, or both.
func (p *program) breakPath() {
	if p.fabric == nil {
		return
	}
	r := rail{oneOf(p, p.hosts...), fmt.Sprint("mlx5_", p.random.IntN(p.rails))}
	p.pathsBroken = true
	kind := p.random.IntN(3)
	if kind != 0 {
		p.trace.logf("%v goes down", r)
		p.count(fmt.Sprintf("port down of %d", p.rails))
		p.disturbed, p.down = true, append(p.down, r)
		mustDo(r.host.mock.PortDown(r.device, 1))
	}
	if kind != 1 {
		p.trace.logf("the queue pairs of %v break", r)
		p.count("broken queue pairs")
		mustDo(r.host.mock.BreakQueuePairs(r.device, 1))
	}
	if kind != 0 && p.oneIn(3) { // long enough for a repair to do without it
		p.sleepUntil(giveUpTime, func() bool { return false })
	}
}

func (p *program) restorePorts() {
	for _, r := range p.down {
		mustDo(r.host.mock.PortUp(r.device, 1))
	}
	p.down = nil
}

// revoke closes a memory that a peer has imported, and has the peer use it.
func (p *program) revoke() {
	r := pick(p, p.remotes, func(r *remote) bool { return r.usable() && len(r.memory.blockingCalls()) == 0 })
	if r == nil {
		return
	}
	c := p.prepareTransfer(r, p.pickDirection(r)) // while the memory can be given a slot
	if c == nil {
		return
	}
	p.beginMemoryClose(r.memory)
	p.sleepUntil(p.upTo(giveUpTime/10), func() bool { return r.memory.closed != never })
	p.begin(c)
}

func mustDo(err error) { must(0, err) }
