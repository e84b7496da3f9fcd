package ibmock_test

import (
	"testing"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/gtest"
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
			gtest.Verbs(t, func(t *testing.T) gtest.VerbsPair {
				_, a, b := twoHosts(t, c.host)
				return gtest.VerbsPair{
					A: gtest.VerbsSide{Provider: a, Device: "mlx5_0", GIDs: c.gids},
					B: gtest.VerbsSide{Provider: b, Device: "mlx5_0", GIDs: c.gids},
				}
			})
		})
	}
}
