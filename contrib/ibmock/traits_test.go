package ibmock_test

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

func datagramEnds(t *testing.T, host string, gid int) (a, b *end) {
	_, ha, hb := twoHosts(t, sample(host))
	a, b = newEnd(t, ha, verbs.UD, gid), newEnd(t, hb, verbs.UD, gid)
	join(a, b, nil)
	return a, b
}

func TestEFATakesOnlyPlainDatagrams(t *testing.T) {
	a, _ := datagramEnds(t, "efa", 0)
	require.Equal(t, verbs.Success, a.run(verbs.OpSend, 8))
	for _, flags := range []verbs.SendFlags{0, verbs.Signaled | verbs.Solicited, verbs.Signaled | verbs.Fence} {
		a.sends[0].Flags = flags
		_, err := a.qp.PostSend(a.sends[:])
		require.ErrorIs(t, err, syscall.EINVAL)
	}
	_, err := a.device.CreateQP(verbs.QPInit{Type: verbs.RC, SendCQ: a.cq, RecvCQ: a.cq})
	require.ErrorIs(t, err, syscall.EOPNOTSUPP)
}

func TestBroadcomMisreportsTheSourceQP(t *testing.T) {
	a, b := datagramEnds(t, "broadcom", 1)
	b.receive(0, 100)
	a.post(verbs.OpSend, 0, 8)
	require.Equal(t, verbs.Success, b.wait())
	require.Equal(t, []uint32{0x90100, 0x80100}, []uint32{a.qp.Number(), b.polled[0].SourceQP})
}

func TestOmniPathIgnoresTheIOVALocally(t *testing.T) {
	const shift = 1 << 40
	a, _ := datagramEnds(t, "omni-path", 0)
	require.Zero(t, a.qp.Limits().Inline)
	a.mr = owned(t, must(a.device.Register(a.data, a.segment(0, 0).Address+shift, allRights)))
	require.Equal(t, verbs.Success, a.run(verbs.OpSend, 8))
	a.sends[0].Local[0].Address += shift
	must(a.qp.PostSend(a.sends[:]))
	require.Equal(t, verbs.LocalProtectionError, a.wait())
}

func TestADriverKeepsItsTraitsHoweverItIsTyped(t *testing.T) {
	d := sample("efa")
	for _, d.Devices[0].Driver = range []string{"EFA", " efa ", "Efa."} {
		_, h, _ := twoHosts(t, d)
		require.Equal(t, "efa", must(owned(t, must(h.Open("efa_0", nil))).Query()).Driver)
	}
}
