//go:build rdmalab

package native_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/internal/uctext/mlx5dv"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct/ib/internal/native"
	"github.com/ucxgo/ucxgo/uct/ib/internal/verbstest"
)

func TestLabVerbs(t *testing.T) {
	name, _ := os.Hostname()
	require.Equal(t, "rdma-lab", name, "run this with make test-rdma")
	side := func(device string) verbstest.Side {
		return verbstest.Side{Provider: native.New(), Device: device, GIDs: []int{1, 2}}
	}
	verbstest.Run(t, func(*testing.T) verbstest.Pair { return verbstest.Pair{A: side("rxe0"), B: side("rxe1")} })
}

func TestLabSoftRoCEHasNoRings(t *testing.T) {
	device, err := native.New().Open("rxe0", nil)
	require.NoError(t, err)
	defer func() { require.NoError(t, device.Close()) }()
	_, err = device.(mlx5dv.Direct).OpenRings()
	require.ErrorIs(t, err, ucs.ErrUnsupported)
	require.ErrorContains(t, err, "rxe0 is not an mlx5 device")
}
