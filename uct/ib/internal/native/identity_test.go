package native

import (
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucs/sysfs"
)

func TestDriverOf(t *testing.T) {
	fs := sysfs.New(fstest.MapFS{
		"sys/class/infiniband/rocep1s0/device/uevent": {Data: []byte("DRIVER=mlx5_core\nPCI_CLASS=20000\n")},
		"sys/class/infiniband/rdmap0s6/device/uevent": {Data: []byte("PCI_CLASS=20000\nDRIVER=efa\n")},
		"sys/class/infiniband/qib0/device/uevent":     {Data: []byte("DRIVER=ib_qib\n")},
		"sys/class/infiniband/soft/device/uevent":     {Data: []byte("DRIVER=mlx5_core\n")},
		"sys/class/infiniband/soft/node_desc":         {Data: []byte("rxe\n")},
	})
	for device, want := range map[string]string{"rocep1s0": "mlx5", "rdmap0s6": "efa", "qib0": "qib", "soft": "rxe", "absent": ""} {
		require.Equal(t, want, driverOf(fs, device), device)
	}
}

func TestBandwidth(t *testing.T) {
	require.InDelta(t, 12.5e9, bandwidth(2, 32), 1, "4x EDR")
	require.InDelta(t, 25e9, bandwidth(16, 128), 1, "2x NDR")
	require.InDelta(t, 0.25e9, bandwidth(0, 0), 1)
}
