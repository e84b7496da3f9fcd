package ucp_test

import (
	"fmt"
	"os"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

const readWrite = ucp.RemoteRead | ucp.RemoteWrite

func TestMain(m *testing.M) {
	must(0, os.Setenv("UCX_NET_DEVICES", "lo")) // for the examples
	goleak.VerifyTestMain(m)
}

func newNode(tb testing.TB, emulate bool, env ...string) *gtest.Node {
	tb.Helper()
	return gtest.NewNode(tb, options(emulate, env...))
}

// hostRoutes are the ways through one host.
var hostRoutes = []struct {
	name, tls string
	route     gtest.Route
}{
	{"shm", "sm", gtest.Route{Transport: "shm"}},
	{"cma", "sm", gtest.Route{Transport: "cma", Heap: true}},
	{"cma alone", "cma", gtest.Route{Transport: "cma"}},
	{"self", "self,sm", gtest.Route{Transport: "self", Heap: true}},
	{"emulated", "posix", gtest.Route{Transport: "shm", Heap: true, Emulated: true}},
}

func open(tb testing.TB, r gtest.Route, tls string, emulate bool) gtest.Route {
	tb.Helper()
	r.Initiator = newNode(tb, emulate, "UCX_TLS="+tls)
	if r.Target = r.Initiator; r.Transport != "self" {
		r.Target = newNode(tb, false, "UCX_TLS="+tls)
	}
	return r
}

func TestRMA(t *testing.T) {
	for _, c := range hostRoutes {
		for _, emulate := range []bool{false, true} {
			if c.route.Emulated && !emulate {
				continue
			}
			t.Run(fmt.Sprintf("%s, emulation %v", c.name, emulate), func(t *testing.T) {
				gtest.RMA(t, func(t *testing.T) gtest.Route { return open(t, c.route, c.tls, emulate) })
			})
		}
	}
}

func importRegion(r gtest.Route, size int) *ucp.Remote {
	mem := r.Target.Alloc(size, readWrite)
	if r.Heap {
		mem = r.Target.Register(make([]byte, size), readWrite)
	}
	return r.Initiator.Import(r.Initiator.Connect(r.Target), mem)
}

func TestOperationsDoNotAllocate(t *testing.T) {
	for _, c := range hostRoutes {
		t.Run(c.name, func(t *testing.T) {
			requireNoAllocation(t, importRegion(open(t, c.route, c.tls, true), 4096), make([]byte, 4096))
		})
	}
}

func requireNoAllocation(t *testing.T, remote *ucp.Remote, buf []byte) {
	t.Helper()
	ctx := t.Context()
	var failed error
	note := func(err error) {
		if err != nil {
			failed = err
		}
	}
	round := func() {
		note(remote.Put(ctx, 0, buf))
		note(remote.Get(ctx, 0, buf[:8]))
		_, err := remote.FetchAdd64(ctx, 0, 1)
		note(err)
		req, err := remote.StartPut(0, buf[:8])
		note(err)
		note(req.Wait(ctx))
		future, err := remote.StartAtomic64(8, ucp.OpAdd, 1)
		note(err)
		_, err = future.Wait(ctx)
		note(err)
	}
	// A run in which the workers lapse into sleeping and waking may allocate.
	allocations := testing.AllocsPerRun(500, round)
	for try := 0; try < 10 && allocations > 0; try++ {
		time.Sleep(10 * time.Millisecond)
		allocations = testing.AllocsPerRun(500, round)
	}
	require.NoError(t, failed)
	require.Zero(t, allocations)
}

func TestZeroRequests(t *testing.T) {
	require.ErrorIs(t, ucp.Request{}.Wait(t.Context()), ucs.ErrInvalid)
	_, err := ucp.Future[uint64]{}.Wait(t.Context())
	require.ErrorIs(t, err, ucs.ErrInvalid)
}

func TestBadRegions(t *testing.T) {
	c := newNode(t, false).Context
	for _, size := range []int{0, -1} {
		_, err := c.Alloc(size, readWrite)
		require.ErrorIs(t, err, ucs.ErrInvalid)
	}
	_, err := c.Alloc(1<<60, readWrite)
	require.ErrorIs(t, err, ucs.ErrLimit)
	_, err = c.Register(nil, readWrite)
	require.ErrorIs(t, err, ucs.ErrInvalid)
	_, err = c.Register(make([]byte, 1), 0x80)
	require.ErrorIs(t, err, ucs.ErrInvalid)
}

func TestClosingAnAllocRevokesItsRegisteredParts(t *testing.T) {
	a, b := newNode(t, false), newNode(t, false)
	whole := b.Alloc(4096, 0)
	part := b.Register(whole.Bytes()[100:200], readWrite)
	remote := a.Import(a.Connect(b), b.Register(part.Bytes()[10:20], readWrite))
	require.NoError(t, part.Close())
	require.NoError(t, remote.Put(t.Context(), 0, []byte{7}))
	require.Equal(t, byte(7), whole.Bytes()[110])

	require.NoError(t, whole.Close())
	require.ErrorIs(t, remote.Put(t.Context(), 0, []byte{8}), ucs.ErrAccess)
	require.Zero(t, whole.Bytes()[110])
}

// With -race, this fails unless an atomic on mapped memory orders heap accesses.
func TestAtomicsOrderTheHeap(t *testing.T) {
	a, b := newNode(t, false), newNode(t, false)
	flag := b.Alloc(8, readWrite)
	writer, reader := a.Import(a.Connect(b), flag), b.Import(b.Connect(b), flag)
	shared := 0
	go func() {
		shared = 42
		_, _ = writer.FetchAdd64(t.Context(), 0, 1)
	}()
	for set := uint64(0); set == 0; runtime.Gosched() {
		var err error
		set, err = reader.FetchAdd64(t.Context(), 0, 0)
		require.NoError(t, err)
	}
	require.Equal(t, 42, shared)
}

func TestClosingASourceWaitsForItsPut(t *testing.T) {
	const size = 8 << 20
	a, b := newNode(t, false), newNode(t, false)
	src, dst := a.Alloc(size, 0), b.Register(make([]byte, size), readWrite)
	src.Bytes()[size-1] = 1
	req, err := a.Import(a.Connect(b), dst).StartPut(0, src.Bytes())
	require.NoError(t, err)
	require.NoError(t, src.Close())
	require.NoError(t, req.Wait(t.Context()))
	require.Equal(t, byte(1), dst.Bytes()[size-1])
}
