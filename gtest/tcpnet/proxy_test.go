//go:build netns

package tcpnet_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucs"
)

func (g *guest) obeyAsService(ctx context.Context, n *note) (err error) {
	switch n.Verb {
	case "listen":
		g.listener, err = g.worker.Listen(n.Words[0])
	case "accept":
		g.ep, err = g.listener.Accept(ctx)
	case "dial":
		g.ep, err = g.worker.Dial(ctx, n.Words[0])
	case "path":
		n.Words = []string{g.ep.Info().Lanes[0].Path}
	case "close":
		err = g.ep.Close()
	case "shutdown":
		err = g.ep.Shutdown(ctx)
	case "forward":
		err = forward(n.Words[0], n.Words[1])
	default:
		err = fmt.Errorf("unknown order %q", n.Verb)
	}
	return err
}

// forward is a TCP proxy for the rest of the process's life.
func forward(from, to string) error {
	l, err := net.Listen("tcp", from)
	if err != nil {
		return err
	}
	pipe := func(to, from net.Conn) {
		_, _ = io.Copy(to, from) // until either side ends
		_ = to.Close()
	}
	go func() {
		for client, err := l.Accept(); err == nil; client, err = l.Accept() {
			if server, err := net.Dial("tcp", to); err == nil {
				go pipe(client, server)
				go pipe(server, client)
			}
		}
	}()
	return nil
}

const (
	proxyAddress = "10.1.0.2:8000"
	carried      = "the listener's connection"
)

// proxied has a proxy between a client and a server. The server has no route to the client.
func proxied(t *testing.T) (client, proxy, server *machine) {
	client, proxy = wired(t)
	server = newMachine(t)
	proxy.wire(server, "eth1", "10.2.0.1/24", "10.2.0.2/24")
	proxy.do("forward", proxyAddress, "10.2.0.2:8000")
	return client, proxy, server
}

func (m *machine) serve(variables ...string) {
	m.do("open worker", variables...)
	m.do("listen", ":8000")
}

func TestNetnsThroughAProxy(t *testing.T) {
	const port = "UCX_TCP_PORT_RANGE=7000"
	impostor := func(t *testing.T, client *machine) *machine {
		other := newMachine(t)
		client.wire(other, "eth1", "10.2.0.1/24", "10.2.0.2/24")
		return other
	}
	for name, c := range map[string]struct {
		prepare func(t *testing.T, client, server *machine)
		path    string
	}{
		"no route":       {func(*testing.T, *machine, *machine) {}, carried},
		"dropped":        {func(_ *testing.T, client, _ *machine) { client.ip("route add default via 10.1.0.2") }, carried},
		"refused":        {func(t *testing.T, client, _ *machine) { impostor(t, client) }, carried},
		"another worker": {func(t *testing.T, client, _ *machine) { impostor(t, client).open(port) }, carried},
		"our own":        {func(_ *testing.T, client, _ *machine) { client.bridge("10.2.0.2/24") }, carried},
		"a direct link":  {func(_ *testing.T, client, server *machine) { client.wire(server, "eth2", "10.3.0.1/24", "10.3.0.2/24") }, "10.3.0.2"},
	} {
		t.Run(name, func(t *testing.T) {
			client, _, server := proxied(t)
			c.prepare(t, client, server)
			server.serve(port, neverHurry)
			client.do("open worker", neverHurry)
			p, start := busyPair{client, server}, time.Now()
			client.Tell(note{Verb: "start traffic", Words: []string{proxyAddress}})
			server.Tell(note{Verb: "start traffic"})
			p.hear()
			t.Log("connected after", time.Since(start))
			require.Contains(t, client.do("path").Words[0], c.path)
			p.do("advance")
			p.end(0)
		})
	}
}

func TestNetnsTheEndOfAProxiedEndpoint(t *testing.T) {
	const broken = "the peer or a proxy has ended " + carried
	for _, event := range []string{"close", "crash", "proxy", "silence"} {
		t.Run(event, func(t *testing.T) {
			client, proxy, server := proxied(t)
			server.serve()
			client.do("open worker", "UCX_PEER_TIMEOUT=2s")
			client.do("dial", proxyAddress)
			server.do("accept")
			switch event {
			case "close":
				server.do("close")
				require.Contains(t, client.Ask(note{Verb: "await"}).Err, "the peer closed the endpoint")
			case "crash":
				server.Kill()
				require.Contains(t, client.Ask(note{Verb: "await"}).Err, broken)
			case "proxy":
				proxy.Signal(syscall.SIGKILL)
				require.Contains(t, client.Ask(note{Verb: "await"}).Err, broken)
				require.Contains(t, server.Ask(note{Verb: "await"}).Err, broken)
			case "silence":
				proxy.Stop()
				client.do("send")
				require.Contains(t, client.Ask(note{Verb: "shutdown"}).Err, ucs.ErrTimeout.Error())
			}
		})
	}
}

func TestNetnsAProxyRespectsNetDevices(t *testing.T) {
	client, _, server := proxied(t)
	client.do("open worker")
	server.serve("UCX_NET_DEVICES=lo")
	require.Contains(t, client.Ask(note{Verb: "dial", Words: []string{proxyAddress}}).Err, "on the server, and the connection's device in UCX_NET_DEVICES")

	// A forwarded port leads from the client's loopback to the server's, which is no network to keep off.
	client, server = newMachine(t), newMachine(t)
	client.wire(server, "eth0", "10.1.0.1/24", "10.1.0.2/24")
	server.bridge("172.17.0.1/16")
	server.serve("UCX_NET_DEVICES=docker0")
	server.do("forward", "10.1.0.2:8001", "127.0.0.1:8000")
	client.do("forward", "127.0.0.1:8000", "10.1.0.2:8001")
	client.do("open worker")
	client.do("dial", "127.0.0.1:8000")
	require.Contains(t, client.do("path").Words[0], carried)
}
