package verbstest_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/uct/ib/internal/verbstest"
)

func TestMock(t *testing.T) {
	for name, c := range map[string]struct {
		host ibmock.Description
		gids []int
	}{
		"RoCE":       {host: ibmock.RoCEHost(), gids: []int{3, 0, 1, 2, 5}},
		"InfiniBand": {host: ibmock.InfiniBandHost(), gids: []int{0}},
	} {
		t.Run(name, func(t *testing.T) {
			verbstest.Run(t, func(t *testing.T) verbstest.Pair {
				fabric := ibmock.NewFabric(ibmock.Options{Seed: 1})
				t.Cleanup(func() { require.NoError(t, fabric.Close()) })
				a, err := fabric.AddHost(c.host)
				require.NoError(t, err)
				b, err := fabric.AddPeer(c.host)
				require.NoError(t, err)
				return verbstest.Pair{
					A: verbstest.Side{Provider: a, Device: "mlx5_0", GIDs: c.gids},
					B: verbstest.Side{Provider: b, Device: "mlx5_0", GIDs: c.gids},
				}
			})
		})
	}
}
