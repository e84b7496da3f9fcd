package publiconly_test

import (
	"net"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/net/nettest"

	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/sm"
	"github.com/ucxgo/ucxgo/uct/tcp"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// newNode opens shm, cma and tcp. With h, their extensions are hidden.
func newNode(t *testing.T, tls string, emulate bool, h *hidden) *gtest.Node {
	t.Helper()
	transports := []uct.Transport{sm.Shm(), sm.CMA(), tcp.New()}
	if h != nil {
		for i, inner := range transports {
			transports[i] = transport{inner, h}
		}
	}
	return gtest.NewNode(t, ucp.Options{Transports: transports, AllowEmulation: emulate, Config: gtest.Env("UCX_TLS=" + tls)})
}

// eachSide runs a suite with the extensions hidden on both nodes, and then on each
// alone, since a node cannot know whether its peer uses them.
func eachSide(t *testing.T, tls string, r gtest.Route, suite func(*testing.T, func(*testing.T) gtest.Route)) {
	t.Helper()
	for name, sides := range map[string]struct{ initiator, target *hidden }{
		"both":      {new(hidden), new(hidden)},
		"initiator": {initiator: new(hidden)},
		"target":    {target: new(hidden)},
	} {
		t.Run(name, func(t *testing.T) {
			suite(t, func(t *testing.T) gtest.Route {
				r := r
				r.Initiator, r.Target = newNode(t, tls, r.Emulated, sides.initiator), newNode(t, tls, false, sides.target)
				return r
			})
		})
	}
}

func TestMessages(t *testing.T) {
	for tls, carrier := range map[string]string{"sm": "shm", "posix": "shm", "cma": "cma", "tcp": "tcp"} {
		t.Run(tls, func(t *testing.T) { eachSide(t, tls, gtest.Route{Transport: carrier}, gtest.Messages) })
	}
}

func TestRMA(t *testing.T) {
	for _, c := range []struct {
		name, tls string
		route     gtest.Route
	}{
		{"shm", "sm", gtest.Route{Transport: "shm"}},
		{"cma", "sm", gtest.Route{Transport: "cma", Heap: true}},
		{"emulated on shm", "posix", gtest.Route{Transport: "shm", Heap: true, Emulated: true}},
		{"emulated on tcp", "tcp", gtest.Route{Transport: "tcp", Emulated: true}},
	} {
		t.Run(c.name, func(t *testing.T) { eachSide(t, c.tls, c.route, gtest.RMA) })
	}
}

// connect returns both sides of a connection made through a listener.
func connect(t *testing.T, tls string, h *hidden) (client, server *ucp.Endpoint) {
	t.Helper()
	a, b := newNode(t, tls, false, h), newNode(t, tls, false, h)
	listener, err := b.Worker.Listen("127.0.0.1:0")
	require.NoError(t, err)
	client, err = a.Worker.Dial(t.Context(), listener.Addr().String())
	require.NoError(t, err)
	server, err = listener.Accept(t.Context())
	require.NoError(t, err)
	return client, server
}

func TestStreams(t *testing.T) {
	for _, tls := range []string{"sm", "tcp"} {
		t.Run(tls, func(t *testing.T) {
			nettest.TestConn(t, func() (net.Conn, net.Conn, func(), error) {
				client, server := connect(t, tls, new(hidden))
				a, b := client.Stream(), server.Stream()
				return a, b, func() { _, _ = a.Close(), b.Close() }, nil
			})
		})
	}
}

// The suites above would prove nothing if the extensions went around the wrappers.
func TestTheWrappersMeetEveryExtension(t *testing.T) {
	for _, tls := range []string{"posix", "cma"} {
		var h hidden
		connect(t, tls, &h)
		require.True(t, h.lender.Load(), tls)
	}
	var h hidden
	connect(t, "tcp", &h)
	require.True(t, h.splitter.Load())
	require.True(t, h.placer.Load())
}
