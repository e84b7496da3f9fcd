package ucp_test

import (
	"fmt"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
	"github.com/ucxgo/ucxgo/uct/sm"
	"github.com/ucxgo/ucxgo/uct/tcp"
)

// unlisting is a host whose sysfs shows its devices, and whose libibverbs does not.
type unlisting struct {
	verbs.Provider
	err error
}

func (u unlisting) Devices() ([]string, error) { return nil, u.err }

// ailment changes a host with one RoCE port, mlx5_0:1.
type ailment func(*ibmock.Description)

func portDown(d *ibmock.Description) { d.Devices[0].Ports[0].State = "down" }

func ailingHost(t *testing.T, change ailment) verbs.Provider {
	t.Helper()
	model := ibmock.RoCEHost()
	if change != nil {
		change(&model)
	}
	return gtest.NewFabric(t, model).NewHost()
}

// observedNode has shm, tcp on loopback and the host's adapters. Its log holds the warnings.
func observedNode(t *testing.T, host verbs.Provider, env string) (*gtest.Node, *observer.ObservedLogs) {
	t.Helper()
	core, logs := observer.New(zap.WarnLevel)
	return gtest.NewNode(t, ucp.Options{
		Logger: zap.New(core), Config: gtest.Env(strings.Fields("UCX_TCP_NETDEVS=lo UCX_NET_DEVICES=all " + env)...),
		Transports: []uct.Transport{sm.Shm(), ucp.RDMATransport(host), tcp.New()},
	}), logs
}

func TestWhatIsNamedInVainDrawsOneWarning(t *testing.T) {
	const port = "UCX_NET_DEVICES=mlx5_0:1,lo "
	healthy, down := ailingHost(t, nil), ailingHost(t, portDown)
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer func() { require.NoError(t, taken.Close()) }()
	for _, c := range []struct {
		host      verbs.Provider
		env, want string // no warning if want is empty
	}{
		{healthy, port + "UCX_TLS=rc,sm,tcp", ""},
		{down, "", ""},
		{down, "UCX_NET_DEVICES=^mlx5_0 UCX_TLS=^dc", ""},
		{down, port + "UCX_TLS=shm", ""},
		{down, port, "UCX_NET_DEVICES names mlx5_0:1, .*: port state: the port is down; check the cable"},
		{down, port + "UCX_TLS=rc,ud,tcp", "names mlx5_0:1, .*: port state: "},
		{down, "UCX_TLS=rc,ud,tcp", "UCX_TLS names rc, ud, .*: port state: "},
		{ailingHost(t, func(d *ibmock.Description) { d.Devices[0].Ports[0].GIDs = nil }), "UCX_NET_DEVICES=MLX5_0,lo", "MLX5_0, .*: GID table: "},
		{unlisting{healthy, os.ErrNotExist}, port, "mlx5_0:1, .*: library: file does not exist"},
		{unlisting{healthy, nil}, port, "mlx5_0:1, .*: device node: .*modprobe"},
		{healthy, port + "UCX_TLS=tcp", "mlx5_0:1, .*: left out by UCX_TLS=tcp"},
		{healthy, port + "UCX_TLS=rc", "names lo, .*: left out by UCX_TLS=rc"},
		{healthy, "UCX_NET_DEVICES=lo UCX_TLS=rc,tcp", "names rc, .*: left out by UCX_NET_DEVICES=lo"},
		{healthy, "UCX_NET_DEVICES=mlx5_0:2,lo", `no transport found: \["mlx5_0:2"\]; there are .*"mlx5_0:1"`},
		{healthy, "UCX_NET_DEVICES=", `no transport found: \[""\]`},
		{healthy, "UCX_TCP_NETDEVS=lo,nowhere0", "UCX_TCP_NETDEVS names nowhere0, "},
		{healthy, port + fmt.Sprint("UCX_TCP_PORT_RANGE=", taken.Addr().(*net.TCPAddr).Port), "names lo, .*UCX_TCP_PORT_RANGE"},
		{healthy, "UCX_IB_GID_INDEX=9", "without mlx5_0:1, .*: GID table: .*UCX_IB_GID_INDEX=3"},
		{healthy, "UCX_TLS=dc,tcp", "names dc, .*: ucxgo lacks this transport; .*add rc"},
		{healthy, "UCX_TLS=rc,dc,cuda_copy", "names dc, cuda_copy, .*: ucxgo lacks this transport$"},
	} {
		node, logs := observedNode(t, c.host, c.env)
		_, err := node.Context.NewWorker(ucp.WorkerOptions{})
		require.NoError(t, err)
		if c.want == "" {
			require.Empty(t, logs.All(), c.env)
			continue
		}
		require.Len(t, logs.All(), 1, c.env)
		require.Regexp(t, c.want, logs.All()[0].Message, c.env)
	}
}

func TestAnErrorLeadsWithTheReasonThatMatters(t *testing.T) {
	for _, c := range []struct {
		ailment     ailment
		ours, peers string
		status      error
		lead, fix   string
	}{
		{nil, "UCX_TLS=dc", "UCX_TLS=rc", ucs.ErrUnreachable, "dc: ucxgo lacks this transport", "add rc to UCX_TLS"},
		{nil, "UCX_TLS=srd,shm", "UCX_TLS=rc", ucs.ErrUnreachable, "srd: ucxgo lacks this transport", "on EFA, add tcp to UCX_TLS"},
		{nil, "UCX_TLS=rc_verbs", "UCX_TLS=rc", ucs.ErrUnreachable, "needs another transport to carry its wireup", "add ud or tcp to UCX_TLS"},
		{nil, "UCX_TLS=rc", "UCX_TLS=tcp", ucs.ErrUnreachable, "does not offer rc_mlx5, rc_verbs, ud_mlx5, ud_verbs", "UCX_TLS"},
		{nil, "UCX_TLS=shm", "UCX_TLS=tcp", ucs.ErrUnreachable, "tcp: left out by UCX_TLS=shm", "UCX_TLS"},
		{nil, "UCX_TLS=rc UCX_IB_GID_INDEX=2", "UCX_TLS=rc", ucs.ErrUnreachable, "the RoCE versions differ", "UCX_IB_GID_INDEX"},
		{portDown, "UCX_TLS=shm,rc", "UCX_TLS=rc", ucs.ErrUnreachable, "mlx5_0:1: the port is down", "cable"},
		{portDown, "UCX_TLS=^shm", "", ucs.ErrNoZeroCopy, "mlx5_0:1: the port is down", "cable"},
		{nil, "UCX_TLS=dc,tcp", "", ucs.ErrNoZeroCopy, "dc: ucxgo lacks this transport", "add rc"},
		{nil, "UCX_TLS=^shm", "UCX_TLS=tcp", ucs.ErrNoZeroCopy, "the peer does not offer rc_mlx5, rc_verbs", "UCX_TLS"},
		{nil, "UCX_TLS=tcp", "", ucs.ErrNoZeroCopy, "tcp/lo: carries only messages", "UCX_TLS"},
		{nil, "UCX_TLS=shm,tcp", "", ucs.ErrNoZeroCopy, "shm/memory: memory from Register is not mapped, even inside an Alloc or a file", "Alloc"},
	} {
		peers := gtest.NewFabric(t, ibmock.RoCEHost())
		host := verbs.Provider(peers.NewHost())
		if c.ailment != nil {
			host = ailingHost(t, c.ailment)
		}
		a, _ := observedNode(t, host, c.ours)
		b, _ := observedNode(t, peers.NewHost(), c.peers)
		ep, err := a.Worker.Connect(t.Context(), b.Worker.Address())
		if err == nil {
			err = a.Import(ep, b.Register(make([]byte, 8), readWrite)).Put(t.Context(), 0, make([]byte, 8))
			require.NotErrorIs(t, err, ucs.ErrUnreachable, "the status of a reason is not the operation's")
		}
		require.ErrorIs(t, err, c.status, c.ours)
		lines := strings.Split(err.Error(), "\n")
		require.Regexp(t, c.lead+"$", lines[0], err)
		require.Regexp(t, "^  fix: .*"+c.fix, lines[1], err)
		require.LessOrEqual(t, len(lines[0]), 140, err)
		require.Equal(t, 1, strings.Count(err.Error(), c.lead), err)
	}
}
