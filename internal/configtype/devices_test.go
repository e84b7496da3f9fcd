package configtype

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestDeviceList(t *testing.T) {
	const all = "mlx5_0:1 mlx5_0:2 mlx5_1:1 mlx5_10:1 eth0"
	for text, want := range map[string]struct{ allowed, unmatched string }{
		"all":           {all, ""},
		"mlx5_0:1,ETH0": {"mlx5_0:1 eth0", ""},
		"mlx5_0":        {"mlx5_0:1 mlx5_0:2", ""},
		"mlx5_1,eth":    {"mlx5_1:1", "eth"},
		"mlx5_[0-2]:1":  {"mlx5_0:1 mlx5_1:1", "mlx5_2:1"},
		"^mlx5_0,ib0":   {"mlx5_1:1 mlx5_10:1 eth0", "ib0"},
	} {
		list := parse(t, Devices(), text)
		allowed := slices.DeleteFunc(strings.Fields(all), func(d string) bool { return !list.Allows(d) })
		assert.Equal(t, want.allowed, strings.Join(allowed, " "), text)
		assert.Equal(t, want.unmatched, strings.Join(list.Unmatched(strings.Fields(all)), " "), text)
	}
}
