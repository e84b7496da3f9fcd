//go:build netns

package tcpnet_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/gtest/internal/traffic"
	"github.com/ucxgo/ucxgo/ucp"
)

const keyID = 1

// startTraffic connects to the note's address, or without one waits for the peer to connect. With
// words, it dials the first.
func (g *guest) startTraffic(ctx context.Context, n *note) (err error) {
	mem, err := g.node.Alloc(hostSize+traffic.Extra, ucp.RemoteRead|ucp.RemoteWrite)
	if err != nil {
		return err
	}
	active := n.Address != nil || n.Words != nil
	if active {
		if n.Address != nil {
			g.ep, err = g.worker.Connect(ctx, n.Address)
		} else {
			g.ep, err = g.worker.Dial(ctx, n.Words[0])
		}
		if err != nil {
			return err
		}
		if err := g.ep.SendActive(ctx, keyID, nil, mem.Export()); err != nil {
			return err
		}
	}
	key := make([]byte, 4096)
	m, err := g.worker.RecvActive(ctx, keyID, nil, key)
	if err != nil {
		return err
	}
	if g.ep = m.From; !active {
		if err := g.ep.SendActive(ctx, keyID, nil, mem.Export()); err != nil {
			return err
		}
	}
	remote, err := g.ep.Import(ctx, key[:m.Length])
	if err != nil {
		return err
	}
	g.load = traffic.Start(context.WithoutCancel(ctx), traffic.End{
		Worker: g.worker, Endpoint: g.ep, Remote: remote, Inbox: make([]byte, hostSize),
	})
	return nil
}

func (g *guest) endTraffic(n *note) error {
	g.load.Stop()
	failed, err := g.load.Wait()
	if err == nil && failed != (traffic.Atomics{}) {
		err = fmt.Errorf("emulated atomics have failed: %+v", failed)
	}
	n.Repairs = g.ep.Stats().Repairs
	return err
}

// busyPair is two machines with two links, and verified traffic from both ends of one endpoint.
type busyPair [2]*machine

func startBusyPair(t *testing.T, variables ...string) busyPair {
	a, b := wired(t)
	a.wire(b, "eth1", "10.2.0.1/24", "10.2.0.2/24")
	p := busyPair{a, b}
	for _, m := range p {
		m.opened = m.do("open worker", variables...)
	}
	a.Tell(note{Verb: "start traffic", Address: b.opened.Address})
	b.Tell(note{Verb: "start traffic"})
	p.hear()
	p.do("advance")
	return p
}

// do gives both machines an order at once.
func (p busyPair) do(verb string) [2]note {
	p[0].t.Helper()
	for _, m := range p {
		m.Tell(note{Verb: verb})
	}
	return p.hear()
}

func (p busyPair) hear() (answers [2]note) {
	p[0].t.Helper()
	for side, m := range p {
		var err error
		answers[side], err = m.Hear()
		require.NoError(m.t, err)
		require.Empty(m.t, answers[side].Err, "side %d", side)
	}
	return answers
}

func (p busyPair) end(minRepairs uint64) {
	for _, answer := range p.do("end traffic") {
		require.GreaterOrEqual(p[0].t, answer.Repairs, minRepairs)
	}
}

func TestNetnsTrafficOutlastsResets(t *testing.T) {
	const resets = 20
	p := startBusyPair(t, "UCX_LOG_LEVEL=error")
	for n := range resets {
		p[n%2].do("reset")
		p.do("advance")
	}
	p.end(resets)
}

func TestNetnsTrafficOutlastsItsLink(t *testing.T) {
	p := startBusyPair(t, "UCX_PEER_TIMEOUT=2s")
	for side, c := range []struct{ link, other string }{{"eth0", "10.2.0.2"}, {"eth1", "10.1.0.2"}} {
		p[side].ip("link set " + c.link + " down")
		start := time.Now()
		for !slices.Equal(p[0].do("peers").Words, []string{c.other}) {
			p.do("advance")
		}
		p.do("advance")
		t.Log(c.link, "was left behind in", time.Since(start).Round(time.Millisecond))
		p[side].ip("link set " + c.link + " up")
	}
	p.end(2)
}
