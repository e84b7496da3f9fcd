//go:build mlx5oracle

package oracle

import (
	"fmt"
	"io"
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/internal/uctext/mlx5dv"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct/ib/internal/native"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

func TestMain(m *testing.M) {
	if softnic() == nil {
		fmt.Fprintln(os.Stderr, "softnic is not loaded; run make test-mlx5")
		os.Exit(1)
	}
	softnic().passive = 1 // the tests write the completions
	m.Run()
}

// keep closes at the test's end what a constructor returned.
func keep[T io.Closer](object T, err error) func(testing.TB) T {
	return func(tb testing.TB) T {
		tb.Helper()
		require.NoError(tb, err)
		tb.Cleanup(func() { require.NoError(tb, object.Close()) })
		return object
	}
}

type device interface {
	verbs.Device
	mlx5dv.Direct
}

func open(tb testing.TB) device {
	tb.Helper()
	d, err := native.New().Open("mlx5_0", nil)
	require.NoError(tb, err, "this needs libmlx5, on Debian in ibverbs-providers")
	return keep(d.(device), nil)(tb)
}

func openRings(tb testing.TB, d mlx5dv.Direct) verbs.Queues {
	tb.Helper()
	queues, err := d.OpenRings()
	require.NoError(tb, err)
	return queues
}

func smallQP(cq verbs.CQ) verbs.QPInit {
	return verbs.QPInit{Type: verbs.RC, SendCQ: cq, RecvCQ: cq, QPLimits: verbs.QPLimits{Sends: 4, Receives: 4}}
}

func TestSignaturesAreRefused(t *testing.T) {
	for _, name := range []string{"MLX5_QP_SIGNATURE", "MLX5_SRQ_SIGNATURE"} {
		t.Run(name, func(t *testing.T) {
			d := open(t)
			queues := openRings(t, d)
			cq := keep(queues.CreateCQ(4, nil))(t)
			t.Setenv(name, "0") // libmlx5 ignores the value
			_, openErr := d.OpenRings()
			_, qpErr := queues.CreateQP(smallQP(cq))
			_, srqErr := queues.CreateSRQ(4)
			for _, err := range []error{openErr, qpErr, srqErr} {
				require.ErrorIs(t, err, ucs.ErrUnsupported)
				require.ErrorContains(t, err, name)
			}
			keep(d.CreateQP(smallQP(cq)))(t)
		})
	}
}

func TestOnlyDirectQPsGetDataInCompletions(t *testing.T) {
	d := open(t)
	rings := openRings(t, d)
	init := smallQP(keep(rings.CreateCQ(4, nil))(t))
	for _, c := range []struct {
		queues         verbs.Queues
		response, want int
	}{{d, 0, 0}, {d, 32, 0}, {rings, 0, scatterReceives}, {rings, 32, scatterReceives | scatterReplies}} {
		init.InlineResponse = c.response
		keep(c.queues.CreateQP(init))(t)
		require.Equal(t, c.want, int(softnic().qp_flags&(scatterReceives|scatterReplies)))
	}
}

func TestEachSendCQHasItsOwnRegister(t *testing.T) {
	d := open(t)
	queues := openRings(t, d)
	register := func(cq verbs.CQ) uint64 {
		rings, err := d.QPRings(keep(queues.CreateQP(smallQP(cq)))(t))
		require.NoError(t, err)
		return addressOf(rings.Doorbell.Memory)
	}
	a, b := keep(queues.CreateCQ(4, nil))(t), keep(queues.CreateCQ(4, nil))(t)
	first := register(a)
	require.Equal(t, first, register(a))
	require.NotEqual(t, first, register(b))

	_, err := d.QPRings(keep(d.CreateQP(smallQP(a)))(t))
	require.ErrorIs(t, err, syscall.EINVAL, "its register is libmlx5's")
	_, err = open(t).CQRing(a)
	require.ErrorIs(t, err, syscall.EINVAL)
}

func TestAdaptiveSLs(t *testing.T) {
	d := open(t)
	softnic().adaptive_sls = 0x8006
	for port, want := range map[int]uint16{1: 0x8006, 2: 0} {
		mask, err := d.AdaptiveSLs(port)
		require.NoError(t, err)
		require.Equal(t, want, mask)
	}
	defer func() { softnic().no_sl_mask, softnic().no_devx = 0, 0 }()
	softnic().no_sl_mask = 1
	_, err := d.AdaptiveSLs(1)
	require.ErrorIs(t, err, ucs.ErrUnsupported)
	softnic().no_devx = 1
	_, err = d.AdaptiveSLs(1)
	require.ErrorIs(t, err, syscall.EPERM)
}
