package tcp

import (
	"math"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestKeepaliveOutlastsThePeerTimeout(t *testing.T) {
	option := func(timeout time.Duration, level, name int) int {
		fd, err := newSocket(netip.MustParseAddr("127.0.0.1"), timeout)
		require.NoError(t, err)
		defer closeFD(fd)
		value, err := unix.GetsockoptInt(fd, level, name)
		require.NoError(t, err)
		return value
	}
	for timeout := 10 * time.Millisecond; timeout < 24*time.Hour; timeout += timeout / 5 {
		require.NotZero(t, option(timeout, unix.SOL_SOCKET, unix.SO_KEEPALIVE), timeout)
		idle := option(timeout, unix.IPPROTO_TCP, unix.TCP_KEEPIDLE)
		interval := option(timeout, unix.IPPROTO_TCP, unix.TCP_KEEPINTVL)
		probes := option(timeout, unix.IPPROTO_TCP, unix.TCP_KEEPCNT)
		require.GreaterOrEqual(t, time.Duration((probes-1)*interval)*time.Second, timeout, "from the first probe to the last")
		require.LessOrEqual(t, time.Duration(idle+probes*interval)*time.Second, timeout*3/2+3*time.Second, timeout)
	}
	require.Zero(t, option(math.MaxInt64, unix.SOL_SOCKET, unix.SO_KEEPALIVE))
}
