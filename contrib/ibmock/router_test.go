package ibmock_test

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

func TestRouters(t *testing.T) {
	const nearFLID, farFLID = 0x3001, 0x3002
	near, far := sample("routed-subnet"), sample("routed-subnet")
	far.Devices[0].Ports[0].GIDs = []ibmock.GID{
		{GID: netip.MustParseAddr("fec0:0:0:2:2:c903:1:2")}, {Index: 1, GID: netip.MustParseAddr("fec0:0:3002:2:14:500:0:2")},
	}
	for name, c := range map[string]struct {
		path    func(*verbs.AHAttr)
		arrives bool
	}{
		"by FLID":           {func(p *verbs.AHAttr) { p.LID, p.HopLimit = farFLID, 2 }, true},
		"by LID":            {func(p *verbs.AHAttr) { p.HopLimit = 2 }, false},
		"with no hop left":  {func(p *verbs.AHAttr) { p.LID, p.HopLimit = farFLID, 1 }, false},
		"without a GRH":     {func(p *verbs.AHAttr) { p.LID, p.HopLimit, p.Global = farFLID, 2, false }, false},
		"from the port GID": {func(p *verbs.AHAttr) { p.LID, p.HopLimit, p.GIDIndex = farFLID, 2, 0 }, false},
	} {
		f := owned(t, ibmock.NewFabric(ibmock.Options{}))
		a, b := newEnd(t, must(f.AddHost(near)), verbs.UD, 1), newEnd(t, must(f.AddHost(far)), verbs.UD, 1)
		join(b, a, nil)
		c.path(&a.attr.Path)
		a.ah = owned(t, must(a.device.CreateAH(a.attr.Path)))
		b.receive(0, 100)
		require.Equal(t, verbs.Success, a.run(verbs.OpSend, 8))
		f.Drain()
		require.Equal(t, c.arrives, b.poll(), name)
		if c.arrives {
			require.EqualValues(t, nearFLID, b.polled[0].SourceLID)
		}
	}
}
