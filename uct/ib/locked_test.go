package ib_test

import (
	"bytes"
	"fmt"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucp"
)

// railHost has the usual limit on locked memory, and an adapter in each of the given subnets.
func railHost(maxSRQ int, subnets ...int) ibmock.Description {
	d := ibmock.Description{LockedMemory: 8 << 20}
	for i, subnet := range subnets {
		gid := netip.MustParseAddr(fmt.Sprintf("fec0:0:0:%x::1", subnet))
		d.Devices = append(d.Devices, ibmock.Device{
			Name: fmt.Sprint("mlx5_", i), Driver: "mlx5", Limits: ibmock.Limits{MaxSRQ: maxSRQ},
			Ports: []ibmock.Port{{LinkLayer: "infiniband", Gbps: 400, GIDs: []ibmock.GID{{GID: gid}}}},
		})
	}
	return d
}

// The worst case: each port has a peer that only it reaches, so all their queues are made.
func TestTheUsualLockedMemoryHoldsAllPorts(t *testing.T) {
	for _, c := range []struct{ ports, maxSRQ int }{{2, 0}, {3, 0}, {4, 0}, {8, 0}, {8, -1}} {
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			subnets := []int{1, 2, 3, 4, 5, 6, 7, 8}[:c.ports]
			logs, seen := observer.New(zap.WarnLevel)
			fabric := gtest.NewFabric(t, railHost(c.maxSRQ, subnets...))
			a := fabric.NewNode(ucp.Options{Logger: zap.New(logs)})
			var remotes []*ucp.Remote
			for _, subnet := range subnets {
				d := railHost(c.maxSRQ, subnet)
				d.LockedMemory = 0
				b := addNode(t, fabric, d)
				remotes = append(remotes, a.Import(a.Connect(b), b.Alloc(3<<20, ucp.RemoteRead|ucp.RemoteWrite)))
			}
			data, back := bytes.Repeat([]byte("twelve bytes"), 1<<18), make([]byte, 3<<20)
			for _, remote := range remotes {
				clear(back)
				require.NoError(t, remote.Put(t.Context(), 0, data))
				require.NoError(t, remote.Get(t.Context(), 0, back))
				require.True(t, bytes.Equal(data, back))
			}
			a.Alloc(2<<20, ucp.RemoteRead|ucp.RemoteWrite)
			require.Empty(t, seen.All())
		})
	}
}

func TestTwoHostsWithEightPortsAndTheUsualLockedMemory(t *testing.T) {
	const size = 1 << 20
	ctx := t.Context()
	fabric := gtest.NewFabric(t, railHost(0, 1, 2, 3, 4, 5, 6, 7, 8))
	nodes := [2]*gtest.Node{}
	for i := range nodes { // their ranks prefer different adapters
		nodes[i] = fabric.NewNode(ucp.Options{Config: gtest.Env("LOCAL_WORLD_SIZE=8", fmt.Sprint("LOCAL_RANK=", 5*i))})
	}
	exchange(t, nodes[0], nodes[1])
	for i, from := range nodes {
		to := nodes[1-i]
		target, source := to.Alloc(size, ucp.RemoteRead|ucp.RemoteWrite), bytes.Repeat([]byte{byte(i + 1)}, size)
		ep := from.Connect(to)
		remote := from.Import(ep, target)
		require.NoError(t, remote.Put(ctx, 0, source))
		old, err := remote.FetchAdd64(ctx, 0, 0)
		require.NoError(t, err)
		require.Equal(t, uint64(i+1)*0x0101010101010101, old)
		require.NoError(t, ep.Flush(ctx))
		require.True(t, bytes.Equal(source, target.Bytes()))

		message, got := bytes.Repeat(source, 16), make([]byte, 16*size)
		receive, err := to.Worker.StartRecvTag(2, ucp.ExactMask, got)
		require.NoError(t, err)
		require.NoError(t, ep.SendTag(ctx, 2, message))
		_, err = receive.Wait(ctx)
		require.NoError(t, err)
		require.True(t, bytes.Equal(message, got))
	}
}
