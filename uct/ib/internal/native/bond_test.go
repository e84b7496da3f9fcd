package native

import (
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucs/sysfs"
)

func TestBondPorts(t *testing.T) {
	fs := sysfs.New(fstest.MapFS{
		"sys/class/net/eth0/mtu":                  {Data: []byte("1500\n")},
		"sys/class/net/bond0/bonding/mode":        {Data: []byte("802.3ad 4\n")},
		"sys/class/net/bond0/bonding/slaves":      {Data: []byte("eth0 eth1\n")},
		"sys/class/net/bond0.100/lower_bond0/mtu": {Data: []byte("1500\n")},
		"sys/class/net/bond1/bonding/mode":        {Data: []byte("active-backup 1\n")},
		"sys/class/net/bond1/bonding/slaves":      {Data: []byte("eth2 eth3\n")},
	})
	require.Equal(t, 2, bondPorts(fs, "bond0", false))
	require.Equal(t, 2, bondPorts(fs, "bond0.100", true))
	require.Zero(t, bondPorts(fs, "bond1", false))
	require.Zero(t, bondPorts(fs, "eth0", false))
	require.Zero(t, bondPorts(fs, "absent", true))
}
