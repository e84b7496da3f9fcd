package soak_test

import (
	"context"
	"errors"
	"flag"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/gtest/internal/child"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

var (
	duration = flag.Duration("soak", 3*time.Second, "how long to run")
	seed     = flag.Uint64("seed", rand.Uint64(), "of the random choices")
)

func TestMain(m *testing.M) {
	child.Main(serveParent)
	m.Run()
}

// peer is a server, in a process or on the mock fabric, and the node that calls it.
type peer struct {
	name   string
	mortal bool
	card
	caller  *gtest.Node
	buffers [clients][2][]byte

	start func()
	kill  func()
	usage func() usage // nil for one in this process
}

func spawned(t *testing.T, tls string, mortal bool) *peer {
	env := []string{"UCX_TLS=" + tls}
	if tls == "tcp" {
		env = append(env, "UCX_NET_DEVICES=lo")
	}
	p := &peer{name: tls, mortal: mortal, caller: gtest.NewNode(t, ucp.Options{AllowEmulation: true, Config: gtest.Env(env...)})}
	p.start = func() {
		server := child.Start[struct{}, report](t, child.Options{Env: env})
		p.card = server.Ask(struct{}{}).Card
		p.usage = func() usage { return server.Ask(struct{}{}).Usage }
		p.kill = func() {
			server.Kill()
			require.EqualError(t, server.Wait(), "signal: killed", "it had died before")
		}
	}
	return p
}

// mocked ends by closing: a mock host that was killed would stay on the fabric.
func mocked(t *testing.T, fabric *gtest.Fabric, tls string) *peer {
	o := ucp.Options{AllowEmulation: true, Config: gtest.Env("UCX_TLS=" + tls)}
	p := &peer{name: tls, mortal: true, caller: fabric.NewNode(o)}
	o.Transports = []uct.Transport{ucp.RDMATransport(fabric.NewHost())}
	p.start = func() {
		s, err := newServer(o, func(err error) { t.Error(tls, "server:", err) })
		require.NoError(t, err)
		p.card, p.kill = s.card, sync.OnceFunc(func() { require.NoError(t, s.close()) })
	}
	return p
}

// visit runs the clients on a new endpoint until ctx ends, and counts their steps.
func (p *peer) visit(ctx context.Context, t *testing.T, random *rand.Rand, doomed *atomic.Bool, steps *atomic.Int64) (wait func()) {
	ep, err := p.caller.Worker.Connect(t.Context(), p.Address)
	require.NoError(t, err, p.name)
	var remotes [2]*ucp.Remote
	for i, key := range p.Keys {
		remotes[i], err = ep.Import(t.Context(), key)
		require.NoError(t, err, p.name)
	}
	var (
		running sync.WaitGroup
		slow    atomic.Bool
		errs    [clients]error
	)
	for i := range clients {
		c := &client{
			Rand: rand.New(rand.NewPCG(random.Uint64(), 0)), worker: p.caller.Worker, ep: ep, remotes: remotes,
			slot: uint64(i * slotSize), buffers: p.buffers[i], tookBack: func() { slow.Store(true) },
		}
		running.Go(func() {
			for ; ctx.Err() == nil && errs[i] == nil; steps.Add(1) {
				errs[i] = c.step()
			}
		})
	}
	return func() {
		running.Wait()
		for _, err := range errs {
			gone := errors.Is(err, ucs.ErrPeerFailed) || errors.Is(err, ucs.ErrAccess) && doomed.Load()
			if err != nil && (!gone || !doomed.Load() && !slow.Load()) {
				t.Errorf("%s: %v", p.name, err)
			}
		}
		require.NoError(t, ep.Close(), p.name)
		p.discardEchoes(t)
		if slow.Load() { // a put of that endpoint may still land, so the slots must be new
			doomed.Store(true)
		}
	}
}

// discardEchoes drops those whose receives were cancelled.
func (p *peer) discardEchoes(t *testing.T) {
	for {
		if _, found, _ := p.caller.Worker.ProbeTag(0, 0); !found {
			return
		}
		m, err := p.caller.Worker.ClaimTag(t.Context(), 0, 0)
		require.NoError(t, errors.Join(err, m.Close()))
	}
}

func TestSoak(t *testing.T) {
	t.Logf("-seed=%d", *seed)
	random := rand.New(rand.NewPCG(*seed, 0))
	fabric := gtest.NewFabric(t, ibmock.RoCEHost())
	fabric.SetFaults(ibmock.Faults{Loss: 0.005, Duplicate: 0.005, Reorder: 0.005})
	peers := []*peer{
		spawned(t, "sm", false), spawned(t, "tcp", false), spawned(t, "sm", true), spawned(t, "posix", true), spawned(t, "tcp", true),
		mocked(t, fabric, "rc_v"), mocked(t, fabric, "rc_x"), mocked(t, fabric, "ud_x"),
	}
	for _, p := range peers {
		for i := range p.buffers {
			p.buffers[i] = [2][]byte{make([]byte, 2*slotSize), p.caller.Alloc(2*slotSize, both).Bytes()}
		}
		p.start()
		t.Cleanup(func() { p.kill() })
	}
	go collectGarbage(t.Context())

	var (
		steps   atomic.Int64
		history [3][]usage // of this process, and of the two that are never killed
		kills   int
	)
	for end := time.Now().Add(*duration); time.Now().Before(end) && !t.Failed(); {
		kills += round(t, random, peers, &steps)
		for i, u := range []usage{measure(), peers[0].usage(), peers[1].usage()} {
			history[i] = append(history[i], u)
		}
	}
	t.Logf("%d steps, %d rounds, %d kills", steps.Load(), len(history[0]), kills)
	for _, samples := range history {
		checkGrowth(t, samples)
	}
}

// round visits all peers at once, and ends some of them meanwhile.
func round(t *testing.T, random *rand.Rand, peers []*peer, steps *atomic.Int64) (kills int) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	doomed, waits := make([]atomic.Bool, len(peers)), make([]func(), len(peers))
	for i, p := range peers {
		waits[i] = p.visit(ctx, t, random, &doomed[i], steps)
	}
	for i, p := range peers {
		time.Sleep(time.Duration(random.IntN(200)) * time.Millisecond)
		if p.mortal && random.IntN(3) == 0 {
			doomed[i].Store(true)
			p.kill()
			kills++
		}
	}
	stop()
	for i, p := range peers {
		began := time.Now()
		waits[i]()
		if took := time.Since(began); took > time.Second {
			t.Logf("%s took %v to end", p.name, took)
		}
		if doomed[i].Load() && p.mortal {
			p.kill()
			p.start()
		}
	}
	return kills
}

// checkGrowth compares the least of the last quarter with the most of the second,
// by when pools have filled. The slack is for runs too short to get there.
func checkGrowth(t *testing.T, samples []usage) {
	n := len(samples)
	early, late := usage{}, samples[n-1]
	for _, u := range samples[n/4 : n/2+1] {
		early = usage{max(early.Heap, u.Heap), max(early.Descriptors, u.Descriptors), max(early.Goroutines, u.Goroutines)}
	}
	for _, u := range samples[3*n/4:] {
		late = usage{min(late.Heap, u.Heap), min(late.Descriptors, u.Descriptors), min(late.Goroutines, u.Goroutines)}
	}
	t.Logf("early %+v, late %+v", early, late)
	require.LessOrEqual(t, late.Heap, early.Heap+(64<<20)/n+2<<20)
	require.LessOrEqual(t, late.Descriptors, early.Descriptors+4)
	require.LessOrEqual(t, late.Goroutines, early.Goroutines+8)
}
