package wireup

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/uct"
)

// anywhere is an interface that takes every peer to be reachable.
type anywhere struct {
	uct.Interface
	port byte
}

func (a anywhere) Address() uct.Address      { return uct.Address{Device: []byte{a.port}} }
func (anywhere) Reachable(uct.Address) error { return nil }

// planFor joins two hosts that each have tcp, and ports with UD and RC.
func planFor(ports int, recordOf func(linkID) record) *Plan {
	var ifaces []*core.Iface
	var peer wire.WorkerAddress
	add := func(name string, port int, caps uct.Caps) {
		iface := &core.Iface{
			Resource:  &uct.Resource{Name: name, Device: fmt.Sprint(port), Caps: caps},
			Interface: anywhere{port: byte(port)}, DomainNumber: uint8(wire.FirstDomain + port),
		}
		ifaces, peer.Entries = append(ifaces, iface), append(peer.Entries, iface.Entry())
	}
	fast, slow := uct.Cost{Latency: 500, Bandwidth: 1e10}, uct.Cost{Latency: 1000, Bandwidth: 1e10}
	for port := range ports {
		add("rc", port, uct.Caps{Network: true, Adapter: true, Paired: true, Message: fast, RMA: fast, Transfer: uct.TransferCaps{Max: 1}})
		add("ud", port, uct.Caps{Network: true, Adapter: true, Message: slow})
	}
	add("tcp", ports, uct.Caps{Network: true, Message: uct.Cost{Latency: 10000, Bandwidth: 1e9}})
	return newPlan(ifaces, &peer, recordOf)
}

// run answers each probe on a working pair by the next tick.
func run(s *search, works func(*Pair) bool) (sel selection, took time.Duration, dials int) {
	for pairs := s.needed(); ; took += searchTick {
		for ; len(pairs) > 0; pairs = s.needed() {
			for _, p := range pairs {
				if dials++; works(p) {
					s.noteAnswer(p)
				}
			}
		}
		sel, final := s.result()
		if final || took > time.Minute {
			return sel, took, dials
		}
		pairs = s.tick()
	}
}

func joins(p *Pair, local, remote int) bool {
	return p.Device == fmt.Sprint(local) && int(p.Remote.Device[0]) == remote
}

func onlyTCP(p *Pair) bool { return p.Name == "tcp" }

func TestAHealthyFabricTakesOneDial(t *testing.T) {
	sel, took, dials := run(newSearch(planFor(12, noHistory), 1), func(*Pair) bool { return true })
	require.Equal(t, "rc/0", sel.messages.String())
	require.Zero(t, took)
	require.Equal(t, 1, dials)
}

func TestAnyOneLinkIsFoundWithinASecond(t *testing.T) {
	for n := range 144 {
		sel, took, _ := run(newSearch(planFor(12, noHistory), 1), func(p *Pair) bool { return onlyTCP(p) || joins(p, n/12, n%12) })
		require.Len(t, sel.rails, 1)
		require.True(t, joins(sel.rails[0], n/12, n%12))
		require.Same(t, sel.rails[0], sel.messages)
		require.Less(t, took, 2*time.Second/3)
	}
}

func TestDeadLinksAreAwaitedOnlyOnce(t *testing.T) {
	sel, took, _ := run(newSearch(planFor(12, noHistory), 1), onlyTCP)
	require.Equal(t, "tcp", sel.messages.Name)
	require.GreaterOrEqual(t, took, patience*searchTick)

	remembered := func(id linkID) record {
		if id.device == "12" {
			return clean
		}
		return dead
	}
	sel, took, _ = run(newSearch(planFor(12, remembered), 1), onlyTCP)
	require.Equal(t, "tcp", sel.messages.Name)
	require.Equal(t, shortPatience*searchTick, took)

	sel, _, _ = run(newSearch(planFor(12, remembered), 1), func(*Pair) bool { return true })
	require.Equal(t, "rc", sel.messages.Name, "a fabric that has come back is taken at once")
}

func TestASlowPeerGetsLonger(t *testing.T) {
	s := newSearch(planFor(1, noHistory), 1)
	s.needed()
	tcp := s.tick()[0]
	for range patience {
		s.tick()
	}
	s.noteAnswer(tcp)
	sel, took, _ := run(s, onlyTCP)
	require.Same(t, tcp, sel.messages)
	require.Equal(t, 2*patience*searchTick, took)
}

func TestPathsInTheHostComeBeforeTheListenersConnection(t *testing.T) {
	for _, proxied := range []bool{false, true} {
		plan := planFor(0, noHistory)
		tcp := plan.pairs[0]
		cma := &Pair{Iface: &core.Iface{Resource: new(uct.Resource)}, Data: true, latency: 2 * tcp.latency}
		carried := &Pair{Iface: tcp.Iface, Data: true, carried: true, latency: 3 * tcp.latency}
		for _, p := range []*Pair{cma, carried} {
			p.link = &link{dialable: []*Pair{p}}
			plan.pairs, plan.Dialable = append(plan.pairs, p), append(plan.Dialable, p)
		}
		s := newSearch(plan, 1)
		sel, _, _ := run(s, func(p *Pair) bool {
			if p == cma && proxied {
				s.states[p] = failed
				return false
			}
			return p != tcp
		})
		require.Same(t, map[bool]*Pair{false: cma, true: carried}[proxied], sel.messages)
		require.Equal(t, proxied, s.states[carried] != untried)
	}
}

func TestRailsGiveWayToEachOther(t *testing.T) {
	sel, _, _ := run(newSearch(planFor(2, noHistory), 2), func(p *Pair) bool { return !joins(p, 1, 1) })
	require.Len(t, sel.rails, 2)
	require.True(t, joins(sel.rails[0], 0, 1) && joins(sel.rails[1], 1, 0))
}

func TestHistoryForgets(t *testing.T) {
	var h History
	id, now := linkID{"mlx5_0:1", "port"}, time.Now()
	h.note(id, dead, now)
	require.Equal(t, dead, h.recordOf(id, now.Add(recordLasts-1)))
	require.Equal(t, clean, h.recordOf(id, now.Add(recordLasts)))
	h.note(id, clean, now)
	require.Equal(t, clean, h.recordOf(id, now))
}
