//go:build interop

package interop_test

import (
	"io"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

// byListener runs the suite in both roles and modes. The client closes first.
func byListener(t *testing.T, n network, goHost, cHost string, connected func(*testing.T)) {
	for mode, name := range modeNames {
		t.Run("GoDials/"+name, func(t *testing.T) {
			p := startPeer(t, n, append(modeFlags(mode), "-p", "-s", cHost+":0")...)
			s := newSide(p, n, options(n), mode)
			ep, err := s.worker.Dial(s.ctx, cHost+":"+p.line("LISTENING "))
			s.NoError(err)
			session := s.greet(ep)
			connected(t)
			session.exercise(true)
			s.NoError(ep.Stream().Close())
			p.passes()
		})
		t.Run("CDials/"+name, func(t *testing.T) {
			s := newSide(&cPeer{t: t}, n, options(n), ucp.CErrorModePeer-mode) // which must not matter
			l, err := s.worker.Listen(goHost + ":0")
			s.NoError(err)
			p := startPeer(t, n, append(modeFlags(mode), "-a", "-s", l.Addr().String())...)
			s.ctx = p.ctx
			ep, err := l.Accept(s.ctx)
			s.NoError(err)
			session := s.greeted()
			s.Same(ep, session.ep)
			connected(t)
			session.exercise(false)
			_, err = ep.Stream().Read(make([]byte, 1))
			s.Equal(io.EOF, err)
			p.passes()
		})
	}
}

func TestListener(t *testing.T) {
	nothing := func(*testing.T) {}
	t.Run("Loopback", func(t *testing.T) { byListener(t, loopback, "127.0.0.1", "127.0.0.1", nothing) })
	t.Run("SharedDevices", func(t *testing.T) {
		n := sameHost(t)
		n.largest = 70000
		byListener(t, n, "198.19.0.1", "198.19.1.1", nothing)
	})
	t.Run("TwoLinks", func(t *testing.T) {
		n := remoteHost(t, 2)
		n.largest = 70000
		byListener(t, n, "198.18.1.1", "198.18.1.2", nothing)
	})
	// C moves to a better device of its own in the same subnet.
	t.Run("ReplacedLane", func(t *testing.T) {
		n := remoteHost(t, 2)
		n.largest = 70000
		run(t, nil, "ip link set go0 mtu 600")
		run(t, n.launch, "ip link set c0 mtu 600")
		run(t, n.launch, "ip address flush dev c1")
		run(t, n.launch, "ip address add 198.18.0.3/24 dev c1")
		byListener(t, n, "198.18.0.1", "198.18.0.2", func(t *testing.T) {
			sockets, err := os.ReadFile("/proc/net/tcp")
			require.NoError(t, err)
			require.Regexp(t, ` 030012C6:\w+ 01 `, string(sockets), "no connection to 198.18.0.3")
		})
	})
}

func TestListenerWithoutAllowCPeers(t *testing.T) {
	worker := gtest.NewNode(t, ucp.Options{}).Worker
	l, err := worker.Listen("127.0.0.1:0")
	require.NoError(t, err)
	client := startPeer(t, loopback, "-a", "-s", l.Addr().String())
	<-client.exited
	require.Contains(t, client.output(), "rejected by remote peer")

	server := startPeer(t, loopback, "-p", "-s", "127.0.0.1:0")
	_, err = worker.Dial(t.Context(), "127.0.0.1:"+server.line("LISTENING "))
	require.ErrorIs(t, err, ucs.ErrRejected)
	require.ErrorContains(t, err, "AllowCPeers")
}
