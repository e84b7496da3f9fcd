//go:build rdmalab

package native_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct/ib/internal/native"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

func TestLabVerbs(t *testing.T) {
	name, _ := os.Hostname()
	require.Equal(t, "rdma-lab", name, "run this with make test-rdma")
	side := func(device string) gtest.VerbsSide {
		return gtest.VerbsSide{Provider: native.New(), Device: device, GIDs: []int{1, 2}}
	}
	gtest.Verbs(t, func(*testing.T) gtest.VerbsPair { return gtest.VerbsPair{A: side("rxe0"), B: side("rxe1")} })
}

func TestLabSoftRoCEHasNoRings(t *testing.T) {
	device, err := native.New().Open("rxe0", nil)
	require.NoError(t, err)
	defer func() { require.NoError(t, device.Close()) }()
	_, err = device.(verbs.MLX5).OpenRings()
	require.ErrorIs(t, err, ucs.ErrUnsupported)
	require.ErrorContains(t, err, "rxe0 is not an mlx5 device")
}
