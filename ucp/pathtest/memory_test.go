package pathtest_test

import (
	"bytes"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
)

const readWrite = ucp.RemoteRead | ucp.RemoteWrite

// tightPair returns two nodes that may each lock 8 MiB.
func tightPair(t *testing.T, first, second []port, o ucp.Options, env ...string) (s *site, a, b *gtest.Node) {
	s = newSite(t, first, second)
	s.lockedMemory = 8 << 20
	env = append(env, "UCX_TLS=rc_v")
	return s, s.node(0, 0, o, env...), s.node(1, 0, ucp.Options{}, env...)
}

// deadEndFirst has a wide adapter on a segment of its own, and a narrow one on segment 0.
func deadEndFirst(segment int) []port {
	return []port{{adapter: 0, gbps: 400, segment: segment}, {adapter: 1, gbps: 100}}
}

// adaptersOf counts those that a region is registered with.
func adaptersOf(t *testing.T, m *ucp.Memory) int {
	key, err := wire.ParseKey(m.Export())
	require.NoError(t, err)
	return len(key.Domains)
}

// fill uses up a node's locked memory, and returns the function that frees it.
func fill(t *testing.T, n *gtest.Node) (free func()) {
	var ballast []*ucp.Memory
	for {
		m, err := n.Context.Alloc(transferSize/2, 0)
		if err != nil {
			require.ErrorIs(t, err, ucs.ErrLimit)
			break
		}
		ballast = append(ballast, m)
	}
	return func() {
		for _, m := range ballast {
			require.NoError(t, m.Close())
		}
	}
}

// roundTrip puts and gets all of local.
func roundTrip(t *testing.T, r *ucp.Remote, local []byte) {
	t.Helper()
	want := bytes.Repeat([]byte("01234567"), len(local)/8)
	copy(local, want)
	require.NoError(t, r.Put(t.Context(), 0, local))
	clear(local)
	require.NoError(t, r.Get(t.Context(), 0, local))
	require.True(t, bytes.Equal(want, local))
}

func TestARegionIsLockedOnceWhereThatServes(t *testing.T) {
	t.Parallel()
	_, a, b := tightPair(t, isolated(4, false), isolated(4, false), ucp.Options{})
	require.Equal(t, 4, adaptersOf(t, b.Alloc(4096, readWrite)), "a small one is not worth a request")
	target := b.Alloc(2*transferSize, readWrite)
	roundTrip(t, a.Import(a.Connect(b), target), a.Alloc(2*transferSize, 0).Bytes())
	require.Equal(t, 1, adaptersOf(t, target))
}

func TestAFurtherAdapterGetsARegionOnRequest(t *testing.T) {
	t.Parallel()
	_, a, b := tightPair(t, deadEndFirst(1), deadEndFirst(2), ucp.Options{})
	ep := a.Connect(b)
	for range 8 { // closing gives the room back
		local, target := a.Alloc(transferSize, readWrite), b.Alloc(transferSize, readWrite)
		require.Equal(t, []int{1, 1}, []int{adaptersOf(t, local), adaptersOf(t, target)})
		key := target.Export()
		for range 2 { // the second finds it registered
			remote, err := ep.Import(t.Context(), key)
			require.NoError(t, err)
			roundTrip(t, remote, local.Bytes())
		}
		require.Equal(t, []int{2, 2}, []int{adaptersOf(t, local), adaptersOf(t, target)})
		require.NoError(t, local.Close())
		require.NoError(t, target.Close())
		_, err := ep.Import(t.Context(), key)
		require.ErrorIs(t, err, ucs.ErrAccess)
	}
}

func TestRailsAndCPeersGetTheirKeys(t *testing.T) {
	t.Parallel()
	s, a, b := tightPair(t, isolated(3, false), isolated(3, false), ucp.Options{}, "UCX_MAX_RMA_RAILS=2")
	require.Len(t, s.put(a, a.Connect(b), b), 2)

	for size, want := range map[int]int{transferSize / 2: 3, 3 * transferSize: 1} {
		m := a.Alloc(size, readWrite)
		key, err := wire.ParseCKey(m.ExportC().Key)
		require.NoError(t, err)
		require.Len(t, key.Domains, want)
		require.NoError(t, m.Close())
	}
}

func TestALocalRegionThatFitsOnlyOnce(t *testing.T) {
	t.Parallel()
	const size = 3 * transferSize
	_, a, b := tightPair(t, deadEndFirst(1), []port{{gbps: 100}}, ucp.Options{})
	remote, local := a.Import(a.Connect(b), b.Alloc(size, readWrite)), a.Alloc(size, readWrite)
	roundTrip(t, remote, local.Bytes())
	fill(t, a)
	roundTrip(t, remote, local.Bytes()[:4096])
	require.Equal(t, 1, adaptersOf(t, local))
}

func TestAnOwnerWithNoRoomForAFurtherAdapter(t *testing.T) {
	t.Parallel()
	_, a, b := tightPair(t, deadEndFirst(1), deadEndFirst(2), ucp.Options{})
	ep, target := a.Connect(b), b.Alloc(transferSize, readWrite)
	free := fill(t, b)
	_, err := ep.Import(t.Context(), target.Export())
	require.ErrorIs(t, err, ucs.ErrLimit)
	require.ErrorContains(t, err, "locked memory")
	free()
	roundTrip(t, a.Import(ep, target), make([]byte, transferSize))

	_, a, b = tightPair(t, deadEndFirst(1), deadEndFirst(2), ucp.Options{AllowEmulation: true})
	ep, target = a.Connect(b), b.Alloc(transferSize, readWrite)
	fill(t, b)
	roundTrip(t, a.Import(ep, target), make([]byte, transferSize))
	require.NotZero(t, ep.Stats().Emulated.Ops)
}

func TestLargeMessagesOnAFurtherAdapter(t *testing.T) {
	t.Parallel()
	for size, adapters := range map[int]int{transferSize: 2, 3 * transferSize: 1} {
		_, a, b := tightPair(t, deadEndFirst(1), deadEndFirst(2), ucp.Options{})
		ep, from, to := a.Connect(b), a.Alloc(size, readWrite), b.Alloc(size, readWrite).Bytes()
		for round := range byte(3) {
			copy(from.Bytes(), bytes.Repeat([]byte{round + 1}, size))
			receive, err := b.Worker.StartRecvTag(7, ucp.ExactMask, to)
			require.NoError(t, err)
			require.NoError(t, ep.SendTag(t.Context(), 7, from.Bytes()))
			_, err = receive.Wait(t.Context())
			require.NoError(t, err)
			require.True(t, bytes.Equal(from.Bytes(), to))
		}
		require.Equal(t, adapters, adaptersOf(t, from))
	}
}

// Each worker registers pieces for itself while the room is taken, and one of them then
// extends the region under the others.
func TestWorkersRaceToExtendARegion(t *testing.T) {
	t.Parallel()
	s := newSite(t, isolated(3, false), isolated(3, false))
	s.lockedMemory = 32 << 20
	env := []string{"UCX_TLS=rc_v", "UCX_MAX_RMA_RAILS=3"}
	a, b := s.node(0, 0, ucp.Options{}, env...), s.node(1, 0, ucp.Options{}, env...)
	target := b.Alloc(transferSize, readWrite)
	var remotes []*ucp.Remote
	for range 2 {
		w, err := a.Context.NewWorker(ucp.WorkerOptions{})
		require.NoError(t, err)
		ep, err := w.Connect(t.Context(), b.Worker.Address())
		require.NoError(t, err)
		remotes = append(remotes, a.Import(ep, target))
	}
	for range 20 {
		hog, local := a.Alloc(4*transferSize, 0), a.Alloc(2*transferSize, 0)
		require.NoError(t, remotes[0].Put(t.Context(), 0, hog.Bytes()[:transferSize]))
		var running sync.WaitGroup
		for _, remote := range remotes {
			running.Go(func() {
				for range 3 {
					if err := remote.Put(t.Context(), 0, local.Bytes()[:transferSize/4]); err != nil {
						t.Error(err)
					}
				}
			})
		}
		require.NoError(t, hog.Close())
		running.Wait()
		require.NoError(t, local.Close())
	}
}
