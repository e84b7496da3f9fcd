package ucp_test

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

func bondedHost(ports int) ibmock.Description {
	d := ibmock.RoCEHost()
	d.Netdevs[0].BondPorts = ports
	return d
}

func ndrHost() ibmock.Description {
	d := ibmock.InfiniBandHost()
	d.Devices[0].Ports[0].Gbps = 400
	return d
}

func TestSeveralQueuePairsOnOnePort(t *testing.T) {
	const size, rails = 1 << 20, "UCX_MAX_RMA_RAILS=4"
	for name, c := range map[string]struct {
		host ibmock.Description
		env  []string
		want int
	}{
		"100 Gb/s":            {ibmock.InfiniBandHost(), []string{rails}, 1},
		"NDR":                 {ndrHost(), []string{rails}, 2},
		"NDR, one rail":       {ndrHost(), nil, 1},
		"NDR, one path":       {ndrHost(), []string{rails, "UCX_IB_NUM_PATHS=1"}, 1},
		"bond":                {bondedHost(4), []string{rails}, 4},
		"bond, fewer rails":   {bondedHost(4), []string{"UCX_MAX_RMA_RAILS=2"}, 2},
		"asked for":           {ibmock.RoCEHost(), []string{rails, "UCX_IB_NUM_PATHS=2"}, 2},
		"two on each of two":  {twoAdapters(), []string{rails, "UCX_IB_NUM_PATHS=2"}, 4},
		"more than the rails": {twoAdapters(), []string{"UCX_MAX_RMA_RAILS=2", "UCX_IB_NUM_PATHS=8"}, 2},
	} {
		t.Run(name, func(t *testing.T) {
			fabric := gtest.NewFabric(t, c.host)
			a, b := fabric.NewNode(options(false, c.env...)), fabric.NewNode(options(false))
			remote := a.Import(a.Connect(b), b.Alloc(size, readWrite))
			src, back := a.Alloc(size, 0).Bytes(), a.Alloc(size, 0).Bytes()
			for i := range src {
				src[i] = byte(i % 251)
			}
			type queuePair struct {
				gid    verbs.GID
				number uint32
			}
			written, ports := map[queuePair]int{}, map[verbs.GID]bool{}
			fabric.Tap(func(p ibmock.Packet) {
				if p.Type == verbs.RC && p.Op == verbs.OpWrite && len(p.Payload) > 0 {
					written[queuePair{p.SourceGID, p.SourceQP}] += len(p.Payload)
					ports[p.SourceGID] = true
				}
			})
			require.NoError(t, remote.Put(t.Context(), 0, src))
			fabric.Tap(nil)
			require.Len(t, ports, len(c.host.Devices), "other devices come first")
			require.Len(t, written, c.want)
			for _, n := range written {
				require.Equal(t, size/c.want, n)
			}
			require.NoError(t, remote.Get(t.Context(), 0, back))
			require.True(t, bytes.Equal(src, back))
		})
	}
}
