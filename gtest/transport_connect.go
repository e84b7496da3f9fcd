package gtest

import (
	"errors"
	"slices"

	"github.com/ucxgo/ucxgo/uct"
)

func checkClaims(f *fixture) {
	f.Contains(f.pair.A.Transport.Names(), f.a.resource.Name)
	f.Equal(f.a.resource.Name, f.b.resource.Name, "the two sides' resources")
	for _, c := range []uct.Cost{f.caps.Message, f.caps.RMA, f.caps.Transfer.Register} {
		f.True(c.Overhead >= 0 && c.Latency >= 0 && c.Bandwidth >= 0, "negative cost %+v", c)
	}
	f.Zero((f.caps.Atomic32|f.caps.Atomic64)&^uct.AllAtomics, "unknown atomic operations")
	f.GreaterOrEqual(min(f.caps.Transfer.Max, f.caps.Transfer.MaxCopy), 0, "limits of transfers")

	a, b := f.connect()
	for _, c := range []*conn{a, b} {
		f.GreaterOrEqual(c.ep.MaxMessage(), uct.MinMessage, "MaxMessage")
		caps := &c.node.resource.Caps
		if caps.HasRMA() {
			as[uct.Importer](f, c.ep)
		}
		if caps.ZeroCopySend {
			as[uct.ZeroCopySender](f, c.ep)
		}
		if transfers(caps) {
			as[uct.TransferEndpoint](f, c.ep)
		}
		if atomics(caps) {
			as[uct.AtomicEndpoint](f, c.ep)
		}
	}
}

func checkExcluded(f *fixture) {
	reason := errors.New("ruled out by the test")
	resources, dropped := f.open(f.pair.A, reason)
	f.Empty(resources, "Open must leave out what is excluded")
	f.True(slices.ContainsFunc(dropped, func(d uct.Dropped) bool {
		return d.Name == f.a.resource.Name && errors.Is(d.Reason, reason)
	}), "Open must report what is excluded, with the reason; it dropped %v", dropped)
}

// truncations returns each proper prefix of b, with no spare capacity.
func truncations(b []byte) (all [][]byte) {
	for n := range b {
		all = append(all, slices.Clip(slices.Clone(b[:n])))
	}
	return all
}

func checkAddresses(f *fixture) {
	for _, n := range f.both() {
		f.LessOrEqual(len(n.iface.Address().Device), uct.MaxDeviceAddress, "length of the device address")
		f.LessOrEqual(len(n.iface.Address().Interface), uct.MaxInterfaceAddress, "length of the interface address")
	}
	good := f.b.iface.Address()
	f.NoError(f.a.iface.Reachable(good))
	f.NoError(f.b.iface.Reachable(f.a.iface.Address()))

	// Random bytes may spell a stranger's address, so they are never dialed.
	for i := range 2 * (uct.MaxInterfaceAddress + 1) {
		junk := pattern(i, i/2)
		for _, bad := range []uct.Address{
			{Device: junk, Interface: good.Interface},
			{Device: good.Device, Interface: junk},
			{Device: pattern(i, len(good.Device)), Interface: pattern(i, len(good.Interface))},
		} {
			f.NotPanics(func() { _ = f.a.iface.Reachable(bad) }, "Reachable(%x)", bad)
		}
	}

	for _, device := range truncations(good.Device) {
		f.refusesAddress(uct.Address{Device: device, Interface: good.Interface})
	}
	for _, iface := range truncations(good.Interface) {
		f.refusesAddress(uct.Address{Device: good.Device, Interface: iface})
	}
	f.settle(f.both()...)
	f.Empty(f.b.accepted, "a truncated address led to the peer")
	a, _ := f.connect()
	a.exchange()
}

func (f *fixture) refusesAddress(bad uct.Address) {
	f.Error(f.a.iface.Reachable(bad), "Reachable took the truncated address %x", bad)
	if f.caps.Paired {
		a, ep := f.a.newEndpoint()
		b, peer := f.b.newEndpoint()
		f.Error(ep.Connect(bad, peer.Address()), "Connect took the truncated address %x", bad)
		a.close()
		b.close()
		return
	}
	_, err := as[uct.Dialer](f, f.a.iface).Dial(bad, f.a.newConn())
	f.Error(err, "Dial took the truncated address %x", bad)
}

func checkEndpointAddresses(f *fixture) {
	_, peer := f.b.newEndpoint()
	f.LessOrEqual(len(peer.Address()), uct.MaxEndpointAddress, "length of the endpoint address")
	for _, bad := range truncations(peer.Address()) {
		c, ep := f.a.newEndpoint()
		f.Error(ep.Connect(f.b.iface.Address(), bad), "Connect took the truncated endpoint address %x", bad)
		c.close()
	}
}

func checkRefusedAccept(f *fixture) {
	f.b.refuse = true
	refused := f.a.dial(f.b)
	f.GreaterOrEqual(refused.ep.MaxMessage(), uct.MinMessage, "MaxMessage before the connection is made")
	refused.awaitFailure()
	refused.close()
	f.settle(f.both()...)

	f.b.refuse = false
	a, _ := f.connect()
	a.exchange()
}
