package pathtest_test

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// A ucxgo worker stands in for C here, under an address like C's. Its transports answer dials as
// C's do. Over tcp it also answers the Request, and over UD the tests read that off the fabric.

var admitC = ucp.Options{AllowCPeers: true}

// noRetry keeps a handshake from finding anything in its rounds of an eighth of the timeout.
const noRetry = "UCX_PEER_TIMEOUT=1h"

// posingAsC returns an address with the node's interfaces of the given transports.
func posingAsC(t *testing.T, n *gtest.Node, transports ...string) []byte {
	own, err := wire.ParseWorkerAddress(n.Worker.Address())
	require.NoError(t, err)
	address := wire.Address{Worker: own.Worker}
	for _, entry := range own.Entries {
		if slices.ContainsFunc(transports, func(name string) bool { return wire.NameChecksum(name) == entry.Name }) {
			entry.Latency = 1e-6 // so that the first port is the quickest
			address.Entries = append(address.Entries, entry)
		}
	}
	return address.Append(nil, wire.Exported)
}

// tapRequests delivers the first wireup message that goes over UD.
func (s *site) tapRequests() <-chan []byte {
	const udHeader, messageBit, idShift = 8, 1 << 24, 27
	requests := make(chan []byte, 1)
	s.fabric.Tap(func(p ibmock.Packet) {
		if p.Type != verbs.UD || len(p.Payload) < udHeader || len(requests) > 0 {
			return
		}
		if word := binary.LittleEndian.Uint32(p.Payload); word&messageBit != 0 && word>>idShift == wire.IDWireup {
			requests <- slices.Clone(p.Payload[udHeader:])
		}
	})
	return requests
}

func (s *site) awaitRequest(requests <-chan []byte, ep *ucp.Endpoint) *wire.CWireup {
	var data []byte
	select {
	case data = <-requests:
	case <-time.After(30 * time.Second):
		require.FailNow(s.t, "no Request went over UD", "the endpoint's error: %v", ep.Err())
	}
	request, err := wire.ParseCWireup(data)
	require.NoError(s.t, err)
	return request
}

// offeredPort connects to b as to a C peer, and returns the one port of a's that the Request lists.
func (s *site) offeredPort(a, b *gtest.Node, transports ...string) port {
	requests := s.tapRequests()
	ep, err := a.Worker.Connect(s.t.Context(), posingAsC(s.t, b, transports...))
	require.NoError(s.t, err)
	request := s.awaitRequest(requests, ep)
	abandon(s.t, ep)
	offered, lanes := map[int]bool{}, 0
	for _, entry := range request.Address.Entries {
		const roceFlag, lidAt, gidEndAt = 8, 1, 16
		switch lanes += len(entry.Endpoints); {
		case entry.Name == wire.NameChecksum("tcp"):
		case entry.Device[0]&roceFlag != 0:
			offered[int(entry.Device[gidEndAt])-1] = true
		default:
			offered[int(entry.Device[lidAt])-1] = true
		}
	}
	require.Positive(s.t, lanes)
	require.Len(s.t, offered, 1)
	return s.hosts[0][slices.Collect(maps.Keys(offered))[0]]
}

func abandon(t *testing.T, ep *ucp.Endpoint) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_ = ep.Shutdown(ctx) // its wireup has not ended
}

// widthWithC is the width that C gives a port of ours, or 0 if a port that it takes is not joined to that.
func widthWithC(ours port, theirs []port) float64 {
	alike := slices.DeleteFunc(slices.Clone(theirs), func(q port) bool { return q.roce != ours.roce })
	if len(alike) == 0 {
		return 0
	}
	best := slices.MaxFunc(alike, func(p, q port) int { return cmp.Compare(min(p.gbps, ours.gbps), min(q.gbps, ours.gbps)) })
	if alike[0].segment != ours.segment || best.segment != ours.segment {
		return 0
	}
	return min(best.gbps, ours.gbps)
}

func TestRandomFabricsWithC(t *testing.T) {
	for seed := range *fabrics {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			r := rand.New(rand.NewPCG(uint64(seed), 1))
			segments := 1 + r.IntN(8)
			s := newSite(t, randomHost(r, segments), randomHost(r, segments))
			a, b := s.node(0, r.IntN(8), admitC, noRetry), s.node(1, 0, admitC)
			var want float64
			for _, ours := range s.hosts[0] {
				want = max(want, widthWithC(ours, s.hosts[1]))
			}
			if want == 0 {
				s.requireTCPWithC(a, b)
				return
			}
			require.InDelta(t, want, widthWithC(s.offeredPort(a, b, "tcp", "ud_verbs", "rc_verbs"), s.hosts[1]), 0)
		})
	}
}

func (s *site) requireTCPWithC(a, b *gtest.Node) {
	ep, err := a.Worker.Connect(s.t.Context(), posingAsC(s.t, b, "tcp", "ud_verbs", "rc_verbs"))
	require.NoError(s.t, err)
	require.Empty(s.t, s.message(ep, b))
}

// twelvePortsOfC returns a site in which only our last port and one of C's are joined.
func twelvePortsOfC(t *testing.T, joined int) *site {
	far := isolated(12, false)
	for i := range far {
		far[i].segment += 12
	}
	far[joined].segment = 11
	return newSite(t, isolated(12, false), far)
}

func TestTheOnePortThatReachesC(t *testing.T) {
	t.Parallel()
	s := twelvePortsOfC(t, 0)
	a, b := s.node(0, 0, admitC, noRetry), s.node(1, 0, admitC)
	require.Equal(t, 11, s.offeredPort(a, b, "tcp", "ud_verbs", "rc_verbs").segment)
}

func TestCWouldUseADeadEnd(t *testing.T) {
	t.Parallel()
	logs, seen := observer.New(zap.WarnLevel)
	s := twelvePortsOfC(t, 11)
	a, b := s.node(0, 0, ucp.Options{AllowCPeers: true, Logger: zap.New(logs)}, noRetry), s.node(1, 0, admitC)
	s.requireTCPWithC(a, b)
	// With nothing else to try, we hope that C knows better.
	require.Equal(t, 11, s.offeredPort(a, b, "ud_verbs", "rc_verbs").segment)
	require.NoError(t, a.Context.Close())
	require.Equal(t, 1, seen.FilterMessageSnippet("going on without RDMA; if others would").Len())
	require.Equal(t, 1, seen.FilterMessageSnippet("its reply may not come").Len())
}

// C repeats an answer that is not acknowledged, and at its timeout a build with assertions aborts.
func TestALateAnswerOfCIsAcknowledged(t *testing.T) {
	t.Parallel()
	s := newSite(t, []port{{gbps: 400, segment: 1}, {adapter: 1, gbps: 400}}, []port{{gbps: 400}})
	a, b := s.node(0, 0, admitC, noRetry), s.node(1, 0, admitC)
	require.Equal(t, 0, s.offeredPort(a, b, "ud_verbs", "rc_verbs").segment)

	const bareHeader = 8
	var acknowledged atomic.Bool
	s.fabric.DropIf(func(p ibmock.Packet) bool {
		if from, _ := ends(p); from == (place{}) && len(p.Payload) == bareHeader {
			acknowledged.Store(true)
		}
		return false
	})
	require.Eventually(t, acknowledged.Load, 30*time.Second, time.Millisecond)
}

func TestAPutToCWaitsForTheSearch(t *testing.T) {
	t.Parallel()
	s := newSite(t, []port{{gbps: 400, segment: 1}, {adapter: 1, gbps: 400}}, []port{{gbps: 400}})
	a, b := s.node(0, 0, admitC, noRetry), s.node(1, 0, admitC)
	requests, region := s.tapRequests(), b.Alloc(8, ucp.RemoteWrite).ExportC()
	s.cut.Store(1)
	ep, err := a.Worker.Connect(t.Context(), posingAsC(t, b, "ud_verbs", "rc_verbs"))
	require.NoError(t, err)
	defer abandon(t, ep)
	remote, err := ep.ImportC(region)
	require.NoError(t, err)
	put, err := remote.StartPut(0, []byte{1})
	require.NoError(t, err)
	require.False(t, put.Ready())
	s.cut.Store(0)
	s.awaitRequest(requests, ep)
	plan, err := remote.Explain(ucp.OpPut, []byte{1})
	require.NoError(t, err)
	require.Equal(t, []string{"rc_verbs/mlx5_1:1"}, plan.Lanes)
}
