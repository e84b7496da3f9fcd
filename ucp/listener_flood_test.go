package ucp_test

import (
	"encoding/binary"
	"fmt"
	"net"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucp/internal/wire"
)

func TestSilentConnectionsGetOnlyAShareOfTheDescriptors(t *testing.T) {
	const limit, flood = 256, 100
	// The limit is low only while the ports open, since the flood comes from this process too.
	var usual syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &usual))
	restore := func() { require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &usual)) }
	defer restore()
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: limit, Max: usual.Max}))
	server := newNode(t, false, "UCX_PEER_TIMEOUT=1h", "UCX_TCP_AF_PRIO=inet")
	l := listenUnix(t, server)
	restore()

	address, err := wire.ParseWorkerAddress(server.Worker.Address())
	require.NoError(t, err)
	type port struct {
		network, address string
		share            int32
	}
	ports := []port{{"unix", l.Addr().String(), limit / 4}}
	for _, e := range address.Entries {
		switch e.Name {
		case wire.NameChecksum("tcp"):
			ports = append(ports, port{"tcp", fmt.Sprint("127.0.0.1:", binary.BigEndian.Uint16(e.Interface)), limit / 8})
		case wire.OwnNameChecksum("shm"):
			ports = append(ports, port{"unixpacket", fmt.Sprintf("@ucxgo-shm-%x", e.Interface[1:]), limit / 16})
		}
	}
	require.Len(t, ports, 3)
	for _, p := range ports {
		var held atomic.Int32
		for range flood {
			conn, err := net.Dial(p.network, p.address)
			require.NoError(t, err)
			t.Cleanup(func() { require.NoError(t, conn.Close()) })
			held.Add(1)
			go func() {
				_, _ = conn.Read(make([]byte, 8)) // until it is refused or closed
				held.Add(-1)
			}()
		}
		require.Eventually(t, func() bool { return held.Load() <= p.share }, 20*time.Second, time.Millisecond, p.network)
	}
	near, _ := dialAndAccept(t, newNode(t, false), l)
	require.Equal(t, []string{"shm", "cma"}, transportsOf(near))
}
