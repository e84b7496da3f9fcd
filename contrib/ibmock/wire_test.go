package ibmock_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

func TestMismatchedPortsDrop(t *testing.T) {
	tagged := ibmock.RoCEHost()
	tagged.Netdevs[0].VLAN = 5
	for name, c := range map[string]struct {
		peer         ibmock.Description
		ours, theirs int
		remove       int // the peer's entry of our version, if not 0
		dropped      bool
	}{
		"v1 to v1":           {peer: ibmock.RoCEHost(), ours: 2, theirs: 2},
		"v2 to another VLAN": {peer: tagged, ours: 3, theirs: 3},
		"v2 to v1":           {peer: ibmock.RoCEHost(), ours: 3, theirs: 2, remove: 3, dropped: true},
		"v1 to v2":           {peer: ibmock.RoCEHost(), ours: 2, theirs: 3, remove: 2, dropped: true},
		"v1 to another VLAN": {peer: tagged, ours: 2, theirs: 2, dropped: true},
		"RoCE to InfiniBand": {peer: ibmock.InfiniBandHost(), dropped: true},
	} {
		t.Run(name, func(t *testing.T) {
			f := owned(t, ibmock.NewFabric(ibmock.Options{}))
			ours, theirs := must(f.AddHost(ibmock.RoCEHost())), must(f.AddPeer(c.peer))
			if c.remove != 0 {
				require.NoError(t, theirs.RemoveGID("mlx5_0", 1, c.remove))
			}
			a, b := newEnd(t, ours, verbs.UD, c.ours), newEnd(t, theirs, verbs.UD, c.theirs)
			join(a, b, nil)
			var reasons []string
			f.Tap(func(p ibmock.Packet) { reasons = append(reasons, p.Dropped) })
			b.receive(0, 100)
			require.Equal(t, verbs.Success, a.run(verbs.OpSend, 8))
			f.Drain()
			require.Equal(t, !c.dropped, b.poll())
			require.Equal(t, []string{map[bool]string{true: "no port has the address"}[c.dropped]}, reasons)
		})
	}
}
