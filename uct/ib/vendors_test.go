package ib_test

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

func sampleHost(t *testing.T, name string) ibmock.Description {
	d, err := ibmock.LoadHost("../../contrib/ibmock/testdata/hosts/" + name + ".json")
	require.NoError(t, err)
	return d
}

// addNode puts a twin of a host on the fabric, with a worker that may not emulate.
func addNode(t *testing.T, fabric *gtest.Fabric, d ibmock.Description, env ...string) *gtest.Node {
	host, err := fabric.AddPeer(d)
	require.NoError(t, err)
	node := gtest.NewNode(t, ucp.Options{Config: gtest.Env(env...), Transports: []uct.Transport{ucp.RDMATransport(host)}})
	node.Host = host
	return node
}

// exchange has each node connect to the other, and put, get and send at sizes that are
// inline, copied and registered.
func exchange(t *testing.T, a, b *gtest.Node) {
	const largest = 100 << 10
	ctx := t.Context()
	for _, sides := range [][2]*gtest.Node{{a, b}, {b, a}} {
		from, to := sides[0], sides[1]
		ep := from.Connect(to)
		remote := from.Import(ep, to.Alloc(largest, ucp.RemoteRead|ucp.RemoteWrite))
		back := from.Alloc(largest, ucp.RemoteRead).Bytes()
		for n, size := range []int{8, 3000, largest} {
			data := bytes.Repeat([]byte{byte(n + 1)}, size)
			require.NoError(t, remote.Put(ctx, 0, data))
			require.NoError(t, remote.Get(ctx, 0, back[:size]))
			require.True(t, bytes.Equal(data, back[:size]))

			got := make([]byte, size)
			sent := make(chan error, 1)
			go func() { sent <- ep.SendTag(ctx, 1, data) }()
			_, err := to.Worker.RecvTag(ctx, 1, ucp.ExactMask, got)
			require.NoError(t, err)
			require.NoError(t, <-sent)
			require.True(t, bytes.Equal(data, got))
		}
	}
}

func TestOtherVendorsHaveNativeRMA(t *testing.T) {
	for _, names := range [][2]string{
		{"no-srq", "no-srq"}, {"no-srq", "roce"}, {"broadcom", "broadcom"}, {"broadcom", "no-srq"}, {"omni-path", "omni-path"},
	} {
		t.Run(names[0]+" and "+names[1], func(t *testing.T) {
			fabric := gtest.NewFabric(t, ibmock.Description{})
			exchange(t, addNode(t, fabric, sampleHost(t, names[0])), addNode(t, fabric, sampleHost(t, names[1])))
		})
	}
}

func TestAnAdapterWithoutAtomicsIsNamed(t *testing.T) {
	fabric := gtest.NewFabric(t, sampleHost(t, "no-srq"))
	a, b := fabric.NewNode(ucp.Options{}), fabric.NewNode(ucp.Options{})
	_, err := a.Import(a.Connect(b), b.Alloc(8, ucp.RemoteRead|ucp.RemoteWrite)).FetchAdd64(t.Context(), 0, 1)
	require.ErrorIs(t, err, ucs.ErrNoZeroCopy)
	require.Regexp(t, "^.*irdma0:1.*the adapter has no atomics\n  fix: .*an adapter that has atomics", err.Error())
}

func TestEFAIsDroppedWithItsReason(t *testing.T) {
	host := gtest.NewFabric(t, sampleHost(t, "efa")).NewHost()
	found, err := ucp.Survey(ucp.Options{Config: gtest.Env(), Transports: []uct.Transport{ucp.RDMATransport(host)}})
	require.NoError(t, err)
	require.Empty(t, found.Resources)
	require.Len(t, found.Dropped, 4)
	for _, d := range found.Dropped {
		require.ErrorIs(t, d.Reason, ucs.ErrUnsupported)
		require.ErrorContains(t, d.Reason, "cannot send on EFA")
	}
}
