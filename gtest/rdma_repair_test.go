//go:build rdmalab

package gtest_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/gtest/internal/traffic"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

const busySize = 128 << 10

// busyPair is an endpoint over two rails, with verified traffic from both its ends.
type busyPair struct {
	t     *testing.T
	nodes [2]*gtest.Node
	loads [2]*traffic.Load
}

func startBusyPair(t *testing.T, rails []rail) *busyPair {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	p := &busyPair{t: t}
	for side := range p.nodes {
		p.nodes[side] = labNode(t, false, overRC, railDevices(rails, side), "UCX_MAX_RMA_RAILS=2")
	}
	ep := p.nodes[0].Connect(p.nodes[1])
	require.NoError(t, ep.SendActive(ctx, 1, nil, nil))
	greeting, err := p.nodes[1].Worker.RecvActive(ctx, 1, nil, nil)
	require.NoError(t, err)
	for side, ep := range []*ucp.Endpoint{ep, greeting.From} {
		node := p.nodes[side]
		p.loads[side] = traffic.Start(ctx, traffic.End{
			Worker: node.Worker, Endpoint: ep, Inbox: node.Alloc(busySize, readWrite).Bytes(),
			Remote: node.Import(ep, p.nodes[1-side].Alloc(busySize+traffic.Extra, readWrite)),
		})
	}
	return p
}

func (p *busyPair) stop() {
	for _, l := range p.loads {
		l.Stop()
	}
	for _, l := range p.loads {
		failed, err := l.Wait()
		require.NoError(p.t, err)
		p.t.Logf("%d repairs; atomics that failed: %+v", l.Endpoint.Stats().Repairs, failed)
	}
}

// goesOn waits until both ends' traffic has moved, and their puts take that many rails.
func (p *busyPair) goesOn(rails int, after string) {
	start, buf := time.Now(), make([]byte, busySize)
	for settled := false; !settled; {
		settled = true
		for _, l := range p.loads {
			plan, err := l.Remote.Explain(ucp.OpPut, buf)
			settled = settled && err == nil && len(plan.Lanes) == rails
			require.NoError(p.t, l.Advance(), "after %s", after)
		}
	}
	p.t.Logf("rails in use: %d, %v after %s", rails, time.Since(start).Round(time.Millisecond), after)
}

// carry checks that each rail has a share of the traffic, and that atomics have their path.
func (p *busyPair) carry(rails []rail) {
	for _, l := range p.loads {
		_, err := l.Remote.Explain(ucp.OpAdd, make([]byte, 8))
		require.NoError(p.t, err)
	}
	for _, r := range rails {
		before := r.carried()
		require.NoError(p.t, p.loads[0].Advance())
		require.Greater(p.t, r.carried()-before, busySize/4, r.links[0])
	}
}

func (p *busyPair) getFromAClosedRegion() {
	mem := p.nodes[1].Alloc(8, readWrite)
	remote := p.nodes[0].Import(p.loads[0].Endpoint, mem)
	require.NoError(p.t, mem.Close())
	start := time.Now()
	require.ErrorIs(p.t, remote.Get(p.t.Context(), 0, make([]byte, 8)), ucs.ErrRevoked)
	p.t.Log("the get was refused in", time.Since(start).Round(time.Millisecond))
}

// hurryARP shortens the 3 s for which Soft-RoCE cannot destroy a QP whose packets wait for a neighbour.
func hurryARP(t *testing.T, rails []rail) {
	var commands []string
	for _, r := range rails {
		for _, link := range r.links {
			commands = append(commands, "ntable change name arp_cache dev "+link+" retrans 150")
		}
	}
	batch(t, "ip", commands)
}

// One of the rails has the messages and the atomics, so each takes its turn.
func TestLabTrafficOutlastsItsRails(t *testing.T) {
	rails := newRails(t, 2)
	hurryARP(t, rails)
	p := startBusyPair(t, rails)
	p.goesOn(2, "the start")
	for _, r := range rails {
		r.setLink("down")
		p.goesOn(1, r.links[0]+" went down")
		r.setLink("up")
		p.goesOn(2, r.links[0]+" came up")
		p.carry(rails)
	}

	restore := rails[0].silence()
	p.goesOn(1, "a rail fell silent")
	restore()
	p.goesOn(2, "it carried packets again")

	p.getFromAClosedRegion()
	p.goesOn(2, "a refusal")
	p.carry(rails)
	p.stop()
}
