//go:build cgo

package native

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucs"
)

func TestWithoutTheLibrary(t *testing.T) {
	for file, why := range map[string]string{"libabsent.so.1": "No such file", "libc.so.6": "lacks ibv_get_device_list"} {
		p := newProvider(file)
		_, listErr := p.Devices()
		_, openErr := p.Open("mlx5_0", nil)
		for _, err := range []error{listErr, openErr} {
			require.ErrorIs(t, err, ucs.ErrUnsupported)
			require.ErrorContains(t, err, why)
			require.ErrorContains(t, err, "install rdma-core")
		}
	}
}

func TestWithoutLibmlx5(t *testing.T) {
	for file, why := range map[string]string{"libabsent.so.1": "No such file", "libc.so.6": "lacks mlx5dv_is_supported"} {
		_, err := loadTable(file, true)
		require.ErrorIs(t, err, ucs.ErrUnsupported)
		require.ErrorContains(t, err, why)
		require.ErrorContains(t, err, "ibverbs-providers")
	}
}
