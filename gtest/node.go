package gtest

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs/config"
	"github.com/ucxgo/ucxgo/uct"
)

// patience bounds each test's waits. Emulated machines are slow.
const patience = 2 * time.Minute

// Env returns settings such as "UCX_TLS=shm", apart from those of the process
// and of any ucx.conf.
func Env(variables ...string) config.Options {
	return config.Options{Environ: append([]string{}, variables...), Files: []string{}}
}

// Node is a context with one worker, which the test's end closes. Its methods fail
// the test on an error, so call them on the test's own goroutine.
type Node struct {
	Context *ucp.Context
	Worker  *ucp.Worker
	Host    *ibmock.Host // if a [Fabric] made the node
	tb      testing.TB
}

// isolate makes nil mean none, where it would mean this machine's.
func isolate(o *config.Options) {
	o.Environ, o.Files = append([]string{}, o.Environ...), append([]string{}, o.Files...)
}

// confine keeps tcp off the machine's networks, unless the test chooses devices.
func confine(o *ucp.Options) {
	chooses := func(variable string) bool {
		return strings.HasPrefix(variable, "UCX_NET_DEVICES=") || strings.HasPrefix(variable, "UCX_TCP_NETDEVS=")
	}
	isTCP := func(t uct.Transport) bool { return slices.Contains(t.Names(), "tcp") }
	if (o.Transports == nil || slices.ContainsFunc(o.Transports, isTCP)) && !slices.ContainsFunc(o.Config.Environ, chooses) {
		o.Config.Environ = append(o.Config.Environ, "UCX_TCP_NETDEVS=lo")
	}
}

// NewNode opens a node. It reads no variable or ucx.conf but those in o.Config.
// Unless UCX_NET_DEVICES or UCX_TCP_NETDEVS there says otherwise, tcp stays on loopback.
func NewNode(tb testing.TB, o ucp.Options) *Node {
	tb.Helper()
	isolate(&o.Config)
	confine(&o)
	c, err := ucp.NewContext(o)
	require.NoError(tb, err)
	tb.Cleanup(func() { require.NoError(tb, c.Close()) })
	w, err := c.NewWorker(ucp.WorkerOptions{})
	require.NoError(tb, err)
	return &Node{Context: c, Worker: w, tb: tb}
}

func bounded(tb testing.TB) context.Context {
	tb.Helper()
	ctx, cancel := context.WithTimeout(tb.Context(), patience)
	tb.Cleanup(cancel)
	return ctx
}

// Connect makes an endpoint to peer, whose worker needs no call of its own.
func (n *Node) Connect(peer *Node) *ucp.Endpoint {
	n.tb.Helper()
	ep, err := n.Worker.Connect(bounded(n.tb), peer.Worker.Address())
	require.NoError(n.tb, err)
	return ep
}

// Alloc is [ucp.Context.Alloc].
func (n *Node) Alloc(size int, access ucp.Access) *ucp.Memory {
	n.tb.Helper()
	mem, err := n.Context.Alloc(size, access)
	require.NoError(n.tb, err)
	return mem
}

// Register is [ucp.Context.Register].
func (n *Node) Register(buf []byte, access ucp.Access) *ucp.Memory {
	n.tb.Helper()
	mem, err := n.Context.Register(buf, access)
	require.NoError(n.tb, err)
	return mem
}

// Import makes a peer's memory reachable through ep.
func (n *Node) Import(ep *ucp.Endpoint, mem *ucp.Memory) *ucp.Remote {
	n.tb.Helper()
	remote, err := ep.Import(bounded(n.tb), mem.Export())
	require.NoError(n.tb, err)
	return remote
}
