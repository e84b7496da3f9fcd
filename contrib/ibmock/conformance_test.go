package ibmock_test

import (
	"testing"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/internal/verbstest"
)

func TestVerbs(t *testing.T) {
	for name, c := range map[string]struct {
		host ibmock.Description
		gids []int
	}{
		"RoCE":       {host: ibmock.RoCEHost(), gids: []int{3, 0, 1, 2, 5}},
		"InfiniBand": {host: ibmock.InfiniBandHost(), gids: []int{0}},
	} {
		t.Run(name, func(t *testing.T) {
			verbstest.Run(t, func(t *testing.T) verbstest.Pair {
				_, a, b := twoHosts(t, c.host)
				return verbstest.Pair{
					A: verbstest.Side{Provider: a, Device: "mlx5_0", GIDs: c.gids},
					B: verbstest.Side{Provider: b, Device: "mlx5_0", GIDs: c.gids},
				}
			})
		})
	}
}
