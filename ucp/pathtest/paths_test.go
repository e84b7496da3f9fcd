package pathtest_test

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

var fabrics = flag.Int("fabrics", 12, "how many random fabrics to try")

func randomHost(r *rand.Rand, segments int) []port {
	ports := make([]port, 1+r.IntN(12))
	for i := range ports {
		segment := r.IntN(segments)
		ports[i] = port{
			adapter: i, roce: segment%2 == 1, gbps: []float64{25, 100, 200, 400}[r.IntN(4)], segment: segment, subnet: r.IntN(3),
		}
	}
	return ports
}

// withRandomFamilies gives most ports of a host the same kinds of address.
func withRandomFamilies(r *rand.Rand, ports []port) []port {
	usual := families(r.IntN(4))
	for i := range ports {
		ports[i].roce, ports[i].families = ports[i].segment%4 != 3, usual
		if r.IntN(4) == 0 {
			ports[i].families = families(r.IntN(4))
		}
	}
	return ports
}

// widest is 0 if nothing joins the two hosts. A RoCE port with no routed address and one that
// has such an address count only if no other pair does.
func widest(a, b []port) float64 {
	var usual, lastResort float64
	for _, p := range a {
		for _, q := range b {
			switch gbps := min(p.gbps, q.gbps); {
			case p.segment != q.segment:
			case !p.roce:
				usual = max(usual, gbps)
			case (p.families == linkLocalOnly) != (q.families == linkLocalOnly):
				lastResort = max(lastResort, gbps)
			case p.families == q.families, p.families == dualStack, q.families == dualStack:
				usual = max(usual, gbps)
			}
		}
	}
	return cmp.Or(usual, lastResort)
}

// requireWidest connects two nodes, and checks the paths of a message and a put.
func (s *site) requireWidest(a, b *gtest.Node) {
	ep, want := a.Connect(b), widest(s.hosts[0], s.hosts[1])
	messages := s.message(ep, b)
	if want == 0 {
		require.Empty(s.t, messages)
		return
	}
	rails := s.put(a, ep, b)
	require.Len(s.t, messages, 1)
	require.Len(s.t, rails, 1)
	require.InDelta(s.t, want, s.gbps(messages[0]), 0)
	require.InDelta(s.t, want, s.gbps(rails[0]), 0)
}

func TestRandomFabrics(t *testing.T) {
	for seed := range *fabrics {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			r := rand.New(rand.NewPCG(uint64(seed), 0))
			segments := 1 + r.IntN(24)
			s := newSite(t, randomHost(r, segments), randomHost(r, segments))
			a, b := s.node(0, r.IntN(8), ucp.Options{}), s.node(1, r.IntN(8), ucp.Options{})
			for range 2 { // the second knows what the first has learnt
				s.requireWidest(a, b)
			}
		})
	}
}

func TestRandomFabricsOfMixedAddresses(t *testing.T) {
	for seed := range *fabrics / 2 {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			r := rand.New(rand.NewPCG(uint64(seed), 1))
			segments := 1 + r.IntN(12)
			s := newSite(t, withRandomFamilies(r, randomHost(r, segments)), withRandomFamilies(r, randomHost(r, segments)))
			a, b := s.node(0, r.IntN(8), ucp.Options{}), s.node(1, r.IntN(8), ucp.Options{})
			for range 2 {
				s.requireWidest(a, b)
			}
		})
	}
}

func TestALinkLocalPortServesOnlyIfTheRoutedOnesAreDead(t *testing.T) {
	for _, segment := range []int{0, 1} {
		bare := []port{{roce: true, gbps: 25, segment: segment}, {adapter: 1, roce: true, gbps: 400, families: linkLocalOnly}}
		routed := []port{{roce: true, gbps: 400}}
		for first, hosts := range map[string][][]port{"bare": {bare, routed}, "routed": {routed, bare}} {
			t.Run(fmt.Sprint("from ", first, ", segment ", segment), func(t *testing.T) {
				t.Parallel()
				s := newSite(t, hosts...)
				s.requireWidest(s.node(0, 0, ucp.Options{}), s.node(1, 0, ucp.Options{}))
			})
		}
	}
}

// isolated returns rails that each have a segment and a subnet of their own.
func isolated(count int, roce bool) (ports []port) {
	for i := range count {
		ports = append(ports, port{adapter: i, roce: roce, gbps: 400, segment: i, subnet: i})
	}
	return ports
}

func TestIsolatedRails(t *testing.T) {
	for _, roce := range []bool{false, true} {
		for _, rails := range []int{1, 3} {
			t.Run(fmt.Sprint("RoCE ", roce, ", rails ", rails), func(t *testing.T) {
				t.Parallel()
				s := newSite(t, isolated(8, roce), isolated(8, roce))
				a, b := s.node(0, 1, ucp.Options{}, fmt.Sprint("UCX_MAX_RMA_RAILS=", rails)), s.node(1, 6, ucp.Options{})
				ep := a.Connect(b)
				require.Len(t, s.put(a, ep, b), rails)

				// The peer's atomics belong to its 7th adapter.
				remote := a.Import(ep, b.Alloc(8, ucp.RemoteRead|ucp.RemoteWrite))
				for want := range uint64(2) {
					old, err := remote.FetchAdd64(t.Context(), 0, 1)
					require.NoError(t, err)
					require.Equal(t, want, old)
				}
			})
		}
	}
}

func TestRailsTakeDifferentAdapters(t *testing.T) {
	host := []port{{adapter: 0, gbps: 200}, {adapter: 0, gbps: 200}, {adapter: 1, gbps: 200}, {adapter: 1, gbps: 200}}
	s := newSite(t, host, host)
	a, b := s.node(0, 0, ucp.Options{}, "UCX_MAX_RMA_RAILS=2"), s.node(1, 0, ucp.Options{})
	rails := s.put(a, a.Connect(b), b)
	require.Len(t, rails, 2)
	for side := range 2 {
		require.NotEqual(t, s.port(rails[0][side]).adapter, s.port(rails[1][side]).adapter)
	}
}

func TestANarrowRailDoesNotSlowTheOthers(t *testing.T) {
	host := []port{{adapter: 0, gbps: 25}, {adapter: 1, gbps: 400}, {adapter: 2, gbps: 400}}
	s := newSite(t, host, host)
	a, b := s.node(0, 0, ucp.Options{}, "UCX_MAX_RMA_RAILS=3"), s.node(1, 0, ucp.Options{})
	rails := s.put(a, a.Connect(b), b)
	require.Len(t, rails, 2)
	require.InDelta(t, 800, s.gbps(rails[0])+s.gbps(rails[1]), 0)
}

func TestAtomicsBelongToTheWidestAdapter(t *testing.T) {
	ethernet := func(segment int) port { return port{roce: true, gbps: 50, segment: segment} }
	infiniBand := port{adapter: 1, gbps: 200}
	s := newSite(t, []port{ethernet(1), infiniBand}, []port{ethernet(2), infiniBand})
	a, b := s.node(0, 0, ucp.Options{}), s.node(1, 0, ucp.Options{})
	_, err := a.Import(a.Connect(b), b.Alloc(8, ucp.RemoteRead|ucp.RemoteWrite)).FetchAdd64(t.Context(), 0, 1)
	require.NoError(t, err)
}

func TestTheSideThatAcceptsReachesTheOthersAtomics(t *testing.T) {
	t.Parallel()
	s := newSite(t, []port{{adapter: 0, gbps: 100}, {adapter: 1, gbps: 400}}, []port{{gbps: 100}})
	a, b := s.node(0, 0, ucp.Options{}), s.node(1, 0, ucp.Options{})
	require.NoError(t, a.Connect(b).SendActive(t.Context(), 7, nil, nil))
	hello, err := b.Worker.RecvActive(t.Context(), 7, nil, nil)
	require.NoError(t, err)
	_, err = b.Import(hello.From, a.Alloc(8, readWrite)).FetchAdd64(t.Context(), 0, 1)
	require.NoError(t, err)
}

// Two adapters' atomics are not atomic against each other, so a second must not stand in.
func TestAtomicsOfADeadEndAreEmulated(t *testing.T) {
	t.Parallel()
	s := newSite(t, []port{{gbps: 100}}, deadEndFirst(1), []port{{gbps: 100}})
	strict, owner, emulating := s.node(0, 0, ucp.Options{}), s.node(1, 0, ucp.Options{}), s.node(2, 0, ucp.Options{AllowEmulation: true})
	mem := owner.Alloc(8, readWrite)
	_, err := strict.Import(strict.Connect(owner), mem).FetchAdd64(t.Context(), 0, 1)
	require.ErrorIs(t, err, ucs.ErrNoZeroCopy)
	require.ErrorContains(t, err, "UCX_NET_DEVICES")
	remote := emulating.Import(emulating.Connect(owner), mem)
	for want := range uint32(2) {
		old, err := remote.Atomic32(t.Context(), 4, ucp.OpAdd, 1)
		require.NoError(t, err)
		require.Equal(t, want, old)
	}
}

func TestADeadFabricIsReportedOnce(t *testing.T) {
	far := isolated(4, false)
	for i := range far {
		far[i].segment += 4
	}
	logs, seen := observer.New(zap.WarnLevel)
	s := newSite(t, isolated(4, false), far)
	a, b := s.node(0, 0, ucp.Options{Logger: zap.New(logs)}), s.node(1, 0, ucp.Options{})
	for range 3 {
		ep := a.Connect(b)
		require.Empty(t, s.message(ep, b))
		err := a.Import(ep, b.Alloc(8, ucp.RemoteWrite)).Put(t.Context(), 0, []byte{1})
		require.ErrorIs(t, err, ucs.ErrNoZeroCopy)
		require.ErrorContains(t, err, "does not answer on some or all paths from mlx5_0:1")
	}
	require.NoError(t, a.Context.Close())
	require.Equal(t, 1, seen.FilterMessageSnippet("no packet passes").Len())
}

func TestAWidePathIsAwaitedThroughLoss(t *testing.T) {
	host := []port{{adapter: 0, gbps: 25}, {adapter: 1, gbps: 400, segment: 1}}
	s := newSite(t, host, host)
	a, b := s.node(0, 0, ucp.Options{}), s.node(1, 0, ucp.Options{})
	lost := 0
	s.fabric.DropIf(func(p ibmock.Packet) bool {
		from, to := ends(p)
		if p.Type == verbs.UD && from.index == 1 && to.index == 1 && lost < 3 {
			lost++
			return true
		}
		return from.index != to.index
	})
	rails := s.put(a, a.Connect(b), b)
	require.Len(t, rails, 1)
	require.InDelta(t, 400, s.gbps(rails[0]), 0)
}
