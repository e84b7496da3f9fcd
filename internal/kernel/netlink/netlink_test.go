package netlink

import (
	"net"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestAttributes(t *testing.T) {
	a := Attributes{
		7, 0, 1, 0, 'l', 'o', 0, 0, // padded
		10, 0, 2, 0x80, 6, 0, 1, 0, 100, 1, // nested, and last without padding
	}
	require.Equal(t, "lo", a.Text(1))
	require.Equal(t, 356, a.Get(2).Number(1))
	require.Nil(t, a.Get(3))
	for n := range a {
		require.Nil(t, a[:n].Get(2), "cut to %d bytes", n)
	}
	require.Nil(t, Attributes{0, 0, 1, 0}.Get(1), "a length of 0")
}

func TestLinksAreThoseOfPackageNet(t *testing.T) {
	want, err := net.Interfaces()
	require.NoError(t, err)
	links, err := Links()
	require.NoError(t, err)
	require.Len(t, links, len(want))
	for i, l := range links {
		require.Equal(t, want[i].Index, l.Link())
		require.Equal(t, want[i].Name, l.Text(unix.IFLA_IFNAME))
	}
}
