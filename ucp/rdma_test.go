package ucp_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"net/netip"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
	"github.com/ucxgo/ucxgo/uct/sm"
)

func options(emulate bool, env ...string) ucp.Options {
	return ucp.Options{AllowEmulation: emulate, Config: gtest.Env(env...)}
}

// twoAdapters has mlx5_0 and mlx5_1, each on a subnet of its own.
func twoAdapters() ibmock.Description {
	d := ibmock.Description{Format: 1}
	for i, prefix := range []string{"192.0.2.1/24", "198.51.100.1/24"} {
		link, p := fmt.Sprint("eth", i), netip.MustParsePrefix(prefix)
		d.Netdevs = append(d.Netdevs, ibmock.Netdev{Name: link, Addresses: []netip.Prefix{p}})
		d.Devices = append(d.Devices, ibmock.Device{Name: fmt.Sprint("mlx5_", i), Driver: "mlx5", Ports: []ibmock.Port{{
			LinkLayer: "ethernet",
			GIDs:      []ibmock.GID{{GID: netip.AddrFrom16(p.Addr().As16()), Type: ibmock.TypeV2, Netdev: link}},
		}}})
	}
	return d
}

func TestRMAOnAMockFabric(t *testing.T) {
	rc, ud := gtest.Route{Transport: "rc_verbs"}, gtest.Route{Transport: "ud_verbs", Emulated: true}
	lossy := ibmock.Faults{Loss: 0.02, Duplicate: 0.02, Reorder: 0.02}
	for _, c := range []struct {
		name   string
		host   ibmock.Description
		o      ucp.Options
		route  gtest.Route
		faults ibmock.Faults
	}{
		{name: "RoCE", host: ibmock.RoCEHost(), o: options(false, "UCX_TLS=rc_v"), route: rc},
		{
			name: "InfiniBand, heap, emulation allowed", host: ibmock.InfiniBandHost(),
			o: options(true, "UCX_TLS=rc_v", "UCX_IB_TX_INLINE_RESP=64"), route: gtest.Route{Transport: "rc_verbs", Heap: true},
		},
		{
			name: "two rails, lossy", host: twoAdapters(), route: rc, faults: lossy,
			o: options(true, "UCX_TLS=rc_v", "UCX_MAX_RMA_RAILS=2", "UCX_ATOMIC_MODE=cpu"),
		},
		{name: "relaxed ordering", host: ibmock.RoCEHost(), o: options(false, "UCX_TLS=rc_v", "UCX_IB_PCI_RELAXED_ORDERING=y"), route: rc},
		{name: "a bond, lossy", host: bondedHost(2), o: options(false, "UCX_TLS=rc_v"), route: rc, faults: lossy},
		{name: "UD", host: ibmock.RoCEHost(), o: options(true, "UCX_TLS=ud_v"), route: ud},
		{
			name: "RC on mlx5, lossy", host: ibmock.RoCEHost(), o: options(false, "UCX_TLS=rc_x"),
			route: gtest.Route{Transport: "rc_mlx5"}, faults: lossy,
		},
		{
			name: "UD on mlx5", host: ibmock.InfiniBandHost(), o: options(true, "UCX_TLS=ud_x"),
			route: gtest.Route{Transport: "ud_mlx5", Emulated: true},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			gtest.RMA(t, func(t *testing.T) gtest.Route {
				fabric, r := gtest.NewFabric(t, c.host), c.route
				fabric.SetFaults(c.faults)
				r.Initiator, r.Target = fabric.NewNode(c.o), fabric.NewNode(c.o)
				return r
			})
		})
	}
}

// Each peer has all four protocols, within an ordinary user's locked memory.
func TestPreferenceAmongRDMAProtocols(t *testing.T) {
	host := ibmock.RoCEHost()
	host.LockedMemory = 8 << 20
	fabric := gtest.NewFabric(t, host)
	b := fabric.NewNode(options(true))
	mem := b.Alloc(8, readWrite)
	for tls, want := range map[string]string{
		"all": "rc_mlx5/", "^rc_mlx5": "rc_verbs/", "ud": "ud_mlx5/", "ud_v": "ud_verbs/",
	} {
		a := fabric.NewNode(options(true, "UCX_TLS="+tls))
		remote := a.Import(a.Connect(b), mem)
		require.NoError(t, remote.Put(t.Context(), 0, []byte{1}))
		plan, err := remote.Explain(ucp.OpPut, []byte{1})
		require.NoError(t, err)
		require.Contains(t, plan.Lanes[0], want, "UCX_TLS=%s", tls)
	}
}

func TestUDAloneIsRefused(t *testing.T) {
	fabric := gtest.NewFabric(t, ibmock.RoCEHost())
	a, b := fabric.NewNode(options(false, "UCX_TLS=ud")), fabric.NewNode(options(false))
	err := a.Import(a.Connect(b), b.Alloc(8, readWrite)).Put(t.Context(), 0, []byte{1})
	require.ErrorIs(t, err, ucs.ErrNoZeroCopy)
	require.ErrorContains(t, err, "carries only messages")
	require.ErrorContains(t, err, "left out by UCX_TLS=ud")
}

func TestALargePutTakesBothRails(t *testing.T) {
	const size = 1 << 20
	fabric := gtest.NewFabric(t, twoAdapters())
	a, b := fabric.NewNode(options(false, "UCX_MAX_RMA_RAILS=2")), fabric.NewNode(options(false))
	remote, src := a.Import(a.Connect(b), b.Alloc(size, readWrite)), a.Alloc(size, 0).Bytes()
	written := map[verbs.GID]int{}
	fabric.Tap(func(p ibmock.Packet) {
		if p.Type == verbs.RC && p.Op == verbs.OpWrite && len(p.Payload) > 0 {
			written[p.SourceGID] += len(p.Payload)
		}
	})
	require.NoError(t, remote.Put(t.Context(), 0, src))
	fabric.Tap(nil)
	require.Len(t, written, 2)
	for _, n := range written {
		require.Equal(t, size/2, n)
	}
}

func TestOtherDevicePairsAreTried(t *testing.T) {
	fabric := gtest.NewFabric(t, twoAdapters())
	a, b := fabric.NewNode(options(false, "UCX_PEER_TIMEOUT=2s")), fabric.NewNode(options(false))
	first := netip.MustParseAddr("192.0.2.1")
	fabric.DropIf(func(p ibmock.Packet) bool { return p.SourceGID.Addr() == first })
	remote := a.Import(a.Connect(b), b.Alloc(8, readWrite))
	require.NoError(t, remote.Put(t.Context(), 0, []byte{1}))
	plan, err := remote.Explain(ucp.OpPut, []byte{1})
	require.NoError(t, err)
	require.Contains(t, plan.Lanes[0], "/mlx5_1:1")

	x, y := fabric.NewNode(options(false, "UCX_NET_DEVICES=mlx5_0")), fabric.NewNode(options(false, "UCX_NET_DEVICES=mlx5_1"))
	_, err = x.Worker.Connect(t.Context(), y.Worker.Address())
	require.ErrorIs(t, err, ucs.ErrUnreachable)
	require.Regexp(t, `192\.0\.2\.\d+.*198\.51\.100\.\d+|198\.51\.100\.\d+.*192\.0\.2\.\d+`, err.Error())
}

func TestADroppedSLFailsOneEndpoint(t *testing.T) {
	fabric := gtest.NewFabric(t, ibmock.InfiniBandHost())
	o := options(false, "UCX_TLS=rc", "UCX_RC_SL=9", "UCX_PEER_TIMEOUT=2s")
	a, b, c := fabric.NewNode(o), fabric.NewNode(o), fabric.NewNode(o)
	toB := a.Connect(b)
	blocked, open := a.Import(toB, b.Alloc(8, readWrite)), a.Import(a.Connect(c), c.Alloc(8, readWrite))
	require.NoError(t, b.Host.BlockSLs(9))

	err := blocked.Put(t.Context(), 0, []byte{1})
	<-toB.Done()
	_, again := a.Worker.Connect(t.Context(), b.Worker.Address())
	for _, err := range []error{err, toB.Err(), again} {
		require.ErrorIs(t, err, ucs.ErrPeerFailed)
		for _, fact := range []string{"mlx5_0:1", "QP", "retry exceeded", "SL 9", "fe80::"} {
			require.ErrorContains(t, err, fact)
		}
	}
	require.NoError(t, open.Put(t.Context(), 0, []byte{1}))
}

func TestAStalledDeviceGivesTheBufferBack(t *testing.T) {
	fabric := gtest.NewFabric(t, ibmock.RoCEHost())
	a, b := fabric.NewNode(options(false)), fabric.NewNode(options(false))
	ep, mem, dst := a.Connect(b), b.Register(bytes.Repeat([]byte{1}, 1<<16), readWrite), make([]byte, 1<<16)
	remote := a.Import(ep, mem)
	fabric.Pause()
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	future, err := remote.StartAtomic64(0, ucp.OpAdd, 0)
	require.NoError(t, err)
	req, err := remote.StartGet(0, dst)
	require.NoError(t, err)

	_, err = future.Wait(ctx)
	require.ErrorIs(t, err, context.DeadlineExceeded)
	require.NoError(t, ep.Err(), "an atomic has no buffer to take back")
	require.ErrorIs(t, req.Wait(ctx), context.DeadlineExceeded)
	require.NoError(t, ep.Err())
	fabric.Resume()
	again := make([]byte, 1<<16)
	require.NoError(t, remote.Get(t.Context(), 0, again))
	require.Equal(t, mem.Bytes(), again)
	fabric.Drain()
	require.Equal(t, make([]byte, 1<<16), dst)
}

func TestALooseBufferAboveTheLockedMemoryLimit(t *testing.T) {
	const size = 24 << 20
	tight := ibmock.RoCEHost()
	tight.LockedMemory = 8 << 20
	fabric := gtest.NewFabric(t, tight)
	a := fabric.NewNode(options(false))
	roomy, err := fabric.AddPeer(ibmock.RoCEHost())
	require.NoError(t, err)
	b := gtest.NewNode(t, ucp.Options{Transports: []uct.Transport{ucp.RDMATransport(roomy)}})

	_, err = a.Context.Alloc(size, 0)
	require.ErrorIs(t, err, ucs.ErrLimit)
	require.Regexp(t, "^.*out of locked memory.*\n  fix: `ulimit -l`.*$", err.Error())

	mem, src := b.Alloc(size, readWrite), bytes.Repeat([]byte{1, 2, 3}, size/3)
	ep := a.Connect(b)
	require.NoError(t, a.Import(ep, mem).Put(t.Context(), 0, src))
	require.NoError(t, ep.Flush(t.Context()))
	require.True(t, bytes.Equal(src, mem.Bytes()))
	require.Zero(t, a.Worker.Stats().Staged)
	require.Zero(t, a.Worker.Stats().Emulated)
}

// A peer on the owner's host has a mapping, and must still go through the adapter.
func TestLocalAndRemoteAtomicsShareOneDomain(t *testing.T) {
	const rounds = 300
	fabric := gtest.NewFabric(t, ibmock.RoCEHost())
	shared := fabric.NewHost()
	local := func() *gtest.Node {
		return gtest.NewNode(t, ucp.Options{Transports: []uct.Transport{sm.Shm(), ucp.RDMATransport(shared)}})
	}
	owner, neighbour := local(), local()
	mem := owner.Alloc(8, readWrite)
	var running sync.WaitGroup
	for _, n := range []*gtest.Node{neighbour, fabric.NewNode(options(false)), fabric.NewNode(options(true, "UCX_TLS=ud"))} {
		remote := n.Import(n.Connect(owner), mem)
		if n == neighbour {
			for op, lane := range map[ucp.Op]string{ucp.OpPut: "shm/", ucp.OpAdd: "/mlx5_0:1"} {
				plan, err := remote.Explain(op, make([]byte, 8))
				require.NoError(t, err)
				require.Contains(t, plan.Lanes[0], lane)
			}
		}
		running.Go(func() {
			for range rounds {
				if _, err := remote.FetchAdd64(t.Context(), 0, 1); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	running.Wait()
	require.Equal(t, uint64(3*rounds), binary.NativeEndian.Uint64(mem.Bytes()))
}

func TestRDMAOperationsDoNotAllocate(t *testing.T) {
	for _, tls := range []string{"UCX_TLS=rc_v", "UCX_TLS=rc_x"} {
		t.Run(tls, func(t *testing.T) {
			fabric := gtest.NewFabric(t, ibmock.RoCEHost())
			a, b := fabric.NewNode(options(false, tls)), fabric.NewNode(options(false, tls))
			remote := a.Import(a.Connect(b), b.Alloc(1<<16, readWrite))
			requireNoAllocation(t, remote, a.Alloc(1<<16, 0).Bytes())
			requireNoAllocation(t, remote, make([]byte, 4096))
			require.Zero(t, testing.AllocsPerRun(100, func() {
				if _, err := remote.Atomic32(t.Context(), 4, ucp.OpXor, 1); err != nil {
					t.Error(err)
				}
			}))
		})
	}
}

func TestIdleUDEndpointsAreSmall(t *testing.T) {
	const count, batch = 10_000, 100
	fabric := gtest.NewFabric(t, ibmock.RoCEHost())
	a, b := fabric.NewNode(options(false, "UCX_TLS=ud")), fabric.NewNode(options(false, "UCX_TLS=ud"))
	before := liveHeap()
	for range count / batch {
		var futures [batch]ucp.Future[*ucp.Endpoint]
		for i := range futures {
			var err error
			futures[i], err = a.Worker.StartConnect(b.Worker.Address())
			require.NoError(t, err)
		}
		for _, future := range futures {
			_, err := future.Wait(t.Context())
			require.NoError(t, err)
		}
	}
	each := (liveHeap() - before) / (2 * count) // both ends are in this process
	t.Logf("%d bytes an endpoint", each)
	require.Less(t, each, 2048)
	require.Contains(t, a.Worker.TransportCounters(), "ud_mlx5/mlx5_0:1/rx_foreign_gid")
}

func TestTheAddressFollowsAGIDChange(t *testing.T) {
	fabric := gtest.NewFabric(t, ibmock.RoCEHost())
	a, b := fabric.NewNode(options(false)), fabric.NewNode(options(false))
	old, moved := b.Worker.Address(), netip.MustParseAddr("::ffff:198.18.0.222")
	require.NoError(t, b.Host.SetGID("mlx5_0", 1, ibmock.GID{Index: 3, GID: moved, Type: ibmock.TypeV2, Netdev: "eth0"}))
	require.Eventually(t, func() bool { return !bytes.Equal(old, b.Worker.Address()) }, time.Minute, time.Millisecond)
	require.NoError(t, a.Import(a.Connect(b), b.Alloc(8, readWrite)).Put(t.Context(), 0, []byte{1}))
}
