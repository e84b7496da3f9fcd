package main

import (
	"context"
	"flag"
	"fmt"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs/config"
	"github.com/ucxgo/ucxgo/uct"
)

var hosts = flag.Int("hosts", 12, "how many ibmock hosts take part")

// reservePort keeps a loopback port from being handed to others. The socket does
// not listen, so rank 0 can bind beside it.
func reservePort(t *testing.T) string {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, unix.Close(fd)) })
	require.NoError(t, unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1))
	require.NoError(t, unix.Bind(fd, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	bound, err := unix.Getsockname(fd)
	require.NoError(t, err)
	return net.JoinHostPort("127.0.0.1", fmt.Sprint(bound.(*unix.SockaddrInet4).Port))
}

// launch runs a rank on each of n hosts, with srun's variables and rank 0 last.
func launch(t *testing.T, n int, model ibmock.Description, block uint) string {
	fabric := ibmock.NewFabric(ibmock.Options{})
	defer func() { require.NoError(t, fabric.Close()) }()
	ctx, cancel := context.WithTimeout(t.Context(), 4*time.Minute)
	defer cancel()
	root := reservePort(t)
	var stdout strings.Builder
	var ranks sync.WaitGroup
	for rank := n - 1; rank >= 0; rank-- {
		host, err := fabric.AddPeer(model)
		require.NoError(t, err)
		o := ucp.Options{Transports: []uct.Transport{ucp.RDMATransport(host)}, Config: config.Options{
			Files: []string{},
			Environ: strings.Fields(fmt.Sprintf("UCX_PEER_TIMEOUT=2m SLURM_LOCALID=0 SLURM_PROCID=%[1]d SLURM_NODEID=%[1]d "+
				"SLURM_NTASKS=%[2]d SLURM_TASKS_PER_NODE=1(x%[2]d)", rank, n)),
		}}
		ranks.Go(func() {
			if err := run(ctx, o, root, block, &stdout); err != nil {
				t.Error(err)
				cancel()
			}
		})
	}
	ranks.Wait()
	return stdout.String()
}

func TestOverRC(t *testing.T) {
	n := *hosts
	require.Equal(t, fmt.Sprintf("%d ranks verified all blocks of 1000 bytes, %d over rc_mlx5\n", n, n*(n-1)),
		launch(t, n, ibmock.RoCEHost(), 1000))
}

func TestTooFewQueuePairsForRC(t *testing.T) {
	n, model := *hosts, ibmock.InfiniBandHost()
	model.Devices[0].Limits.MaxQP = n / 2
	require.Regexp(t, fmt.Sprintf(`^%d ranks verified .* \d+ over ud_mlx5\n$`, n), launch(t, n, model, 1000))
}

func TestOtherShapes(t *testing.T) {
	assert.Equal(t, "1 ranks verified all blocks of 8 bytes\n", launch(t, 1, ibmock.RoCEHost(), 8))
	assert.Contains(t, launch(t, 2, ibmock.RoCEHost(), 0), "2 over rc_mlx5")
	assert.Contains(t, launch(t, 3, ibmock.RoCEHost(), 1<<20), "6 over rc_mlx5")
}

func TestWithoutALauncher(t *testing.T) {
	err := run(t.Context(), ucp.Options{Config: config.Options{Environ: []string{}}}, reservePort(t), 8, nil)
	require.ErrorContains(t, err, "start this with mpirun")
}

func TestRootAddress(t *testing.T) {
	for in, want := range map[[3]string]string{
		{"a:1", "b", "2"}:     "a:1",
		{"", "node", "29500"}: "node:29501",
		{"", "::1", "29500"}:  "[::1]:29501",
		{"a", "", ""}:         "",
		{"", "", "29500"}:     "",
		{"", "node", ""}:      "",
		{"", "node", "65535"}: "",
	} {
		got, err := rootAddress(in[0], in[1], in[2])
		if want == "" {
			require.Error(t, err, in)
		} else {
			require.NoError(t, err)
			require.Equal(t, want, got)
		}
	}
}
