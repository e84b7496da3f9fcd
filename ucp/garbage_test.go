package ucp_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/uct"
)

var seeds = flag.Int("seeds", 1, "how many times their usual number of seeds the random tests take")

// mangler damages one message of a connection, and some of those that follow.
type mangler struct {
	uct.Handler
	random *rand.Rand
	spare  int // messages, until the first damage
	seen   [][]byte
	struck func()
}

func (m *mangler) Receive(id uint8, data []byte) {
	r := m.random
	m.seen = append(m.seen, append([]byte{id}, data...))
	if m.spare--; m.spare >= 0 || m.spare < -1 && r.IntN(4) > 0 {
		m.Handler.Receive(id, data)
		return
	}
	m.struck()
	b := slices.Clone(data)
	switch at := r.IntN(min(len(b), 64) + 1); r.IntN(9) {
	case 0:
		b = b[:at]
	case 1:
		id = uint8(r.IntN(uct.MaxMessageID + 1))
	case 2: // a replay, ahead of the true one
		old := m.seen[r.IntN(len(m.seen))]
		m.Handler.Receive(old[0], old[1:])
	case 3:
		id, b = uint8(r.IntN(uct.MaxMessageID+1)), randomBytes(r, r.IntN(80))
	case 4:
		b = append(b, randomBytes(r, 1+r.IntN(40))...)
	case 5, 6:
		edges := []uint64{0, 1, 1 << 31, 1 << 32, math.MaxInt64, 1 << 63, math.MaxUint64}
		copy(b[at&^7:], binary.LittleEndian.AppendUint64(nil, edges[r.IntN(len(edges))]))
	default:
		if at < len(b) {
			b[at] ^= 1 << r.IntN(8)
		}
	}
	m.Handler.Receive(id, b)
}

func randomBytes(r *rand.Rand, n int) []byte {
	b := make([]byte, 0, n+8)
	for len(b) < n {
		b = binary.LittleEndian.AppendUint64(b, r.Uint64())
	}
	return b[:n]
}

// traffic uses each protocol from one node to the other, in a random order. Any
// operation may fail, but must return.
func traffic(ctx context.Context, r *rand.Rand, ep *ucp.Endpoint, from, to *gtest.Node, region *ucp.Memory) {
	const large = 80 << 10
	tagged := func(send func(context.Context, uint64, []byte) error, src, dst []byte) func() {
		return func() {
			if f, err := to.Worker.StartRecvTag(1, ucp.ExactMask, dst); err == nil {
				_ = send(ctx, 1, src)
				_, _ = f.Wait(ctx)
			}
		}
	}
	plain := func() []byte { return make([]byte, large) }
	mapped := tagged(ep.SendTag, from.Alloc(large, readWrite).Bytes(), to.Alloc(large, readWrite).Bytes())
	steps := []func(){
		tagged(ep.SendTag, plain()[:8], plain()), tagged(ep.SendTag, plain()[:40<<10], plain()),
		tagged(ep.SendTagSync, plain()[:8], plain()), tagged(ep.SendTag, plain(), plain()),
		mapped, mapped,
		func() { _ = ep.SendTag(ctx, 2, plain()[:40<<10]) }, // stays unexpected
		func() {
			if req, err := ep.StartSendActive(2, []byte("header"), plain()); err == nil {
				if m, err := to.Worker.RecvActive(ctx, 2, nil, nil); err == nil {
					_ = m.Read(ctx, plain())
				}
				_ = req.Wait(ctx)
			}
		},
		func() {
			if remote, err := ep.Import(ctx, region.Export()); err == nil {
				_ = remote.Put(ctx, 0, bytes.Repeat([]byte{1}, 64))
				_ = remote.Get(ctx, 0, make([]byte, 64))
				_, _ = remote.FetchAdd64(ctx, 56, 1)
			}
		},
		func() { _, _ = ep.Stream().Write([]byte("stream")) },
	}
	for _, i := range r.Perm(len(steps)) {
		steps[i]()
	}
}

// survive reports whether the victim was fed garbage, and whether that ended the endpoint.
func survive(t *testing.T, seed uint64) (damaged, dropped bool) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var armed, struck atomic.Bool
	// A ring this small makes eager messages travel in parts.
	o, r := options(true, "UCX_TLS=posix", "UCX_RNDV_THRESH=64k", "UCX_SHM_RING_SIZE=64k"), rand.New(rand.NewPCG(seed, 0))
	m := &mangler{random: rand.New(rand.NewPCG(seed, 1)), spare: r.IntN([]int{4, 24, 48}[seed%3]), struck: func() {
		if !struck.Swap(true) { // what waits for a lost message must be given up
			time.AfterFunc(30*time.Millisecond, cancel)
		}
	}}
	victim := wrappedNode(t, o, func(h uct.Handler) uct.Handler {
		if !armed.Swap(false) {
			return h
		}
		m.Handler = h
		return m
	})
	bystander, peer := gtest.NewNode(t, o), gtest.NewNode(t, o)
	good, guarded := bystander.Connect(victim), make([]byte, 3*64)
	regions := map[*gtest.Node]*ucp.Memory{
		victim: victim.Register(guarded[64:128], readWrite), peer: peer.Register(make([]byte, 64), readWrite),
	}
	armed.Store(true)

	a, b := victim, peer
	if r.IntN(2) == 0 {
		a, b = b, a
	}
	ep, err := a.Worker.Connect(ctx, b.Worker.Address())
	if dropped = err != nil; !dropped {
		_ = ep.SendActive(ctx, 1, nil, nil)
		var both sync.WaitGroup
		if hello, err := b.Worker.RecvActive(ctx, 1, nil, nil); err == nil {
			_ = hello.Close()
			both.Go(func() { traffic(ctx, rand.New(rand.NewPCG(seed, 2)), hello.From, b, a, regions[a]) })
		}
		traffic(ctx, r, ep, a, b, regions[b])
		both.Wait()
		dropped = ep.Err() != nil
	}
	require.True(t, !dropped || struck.Load(), "an endpoint failed for no reason: %v", err)

	const tag = 0x5eed_0bad_c0de_face
	sent, got := randomBytes(r, 100), make([]byte, 100)
	require.NoError(t, good.SendTag(t.Context(), tag, sent))
	_, err = victim.Worker.RecvTag(t.Context(), tag, ucp.ExactMask, got)
	require.NoError(t, err)
	require.Equal(t, sent, got)
	require.NoError(t, bystander.Import(good, regions[victim]).Put(t.Context(), 0, sent[:64]))
	require.NoError(t, regions[victim].Close())
	require.Equal(t, make([]byte, 128), slices.Concat(guarded[:64], guarded[128:]))
	if cancel(); ep != nil {
		_ = ep.Shutdown(ctx)
	}
	return struck.Load(), dropped
}

func TestGarbageCostsOnlyItsSender(t *testing.T) {
	const atOnce = 24 // they mostly wait
	var (
		running               sync.WaitGroup
		ran, damaged, dropped atomic.Int64
	)
	for first := range atOnce {
		running.Go(func() {
			for seed := first; seed < 240**seeds; seed += atOnce {
				t.Run(fmt.Sprint(seed), func(t *testing.T) {
					ran.Add(1)
					hit, ended := survive(t, uint64(seed))
					if hit {
						damaged.Add(1)
					}
					if ended {
						dropped.Add(1)
					}
				})
			}
		})
	}
	running.Wait()
	t.Logf("of %d connections, %d were damaged and %d dropped", ran.Load(), damaged.Load(), dropped.Load())
	require.GreaterOrEqual(t, damaged.Load(), ran.Load()/2)
	require.GreaterOrEqual(t, dropped.Load(), ran.Load()/8)
}
