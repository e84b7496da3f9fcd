package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"io"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/ucs/config"
	"github.com/ucxgo/ucxgo/uct"
)

// isolated returns options that read no ucx.conf, and no environment but env.
func isolated(env ...string) ucp.Options {
	return ucp.Options{Config: config.Options{Environ: append([]string{}, env...), Files: []string{}}}
}

// mockHosts returns the options of two hosts that have only RoCE between them.
func mockHosts(t *testing.T) (hosts [2]ucp.Options) {
	fabric := ibmock.NewFabric(ibmock.Options{})
	t.Cleanup(func() { require.NoError(t, fabric.Close()) })
	for i := range hosts {
		host, err := fabric.AddPeer(ibmock.RoCEHost())
		require.NoError(t, err)
		hosts[i] = isolated()
		hosts[i].Transports = []uct.Transport{ucp.RDMATransport(host)}
	}
	return hosts
}

func open(t *testing.T, o ucp.Options) (*ucp.Context, *ucp.Worker) {
	node, err := ucp.NewContext(configure(o, ""))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, node.Close()) })
	worker, err := node.NewWorker(ucp.WorkerOptions{})
	require.NoError(t, err)
	return node, worker
}

// testServer is a server in this process.
type testServer struct {
	address string
	stop    func()
}

func serve(t *testing.T, o ucp.Options, address string, landed func(note, blocks []byte)) testServer {
	node, worker := open(t, o)
	all, err := newTenants(node, "")
	require.NoError(t, err)
	s, err := newServer(worker, address, all)
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		assert.NoError(t, s.serve(ctx, func(owner *tenant, note []byte) { landed(note, owner.blocks.Bytes()) }))
	})
	stop := func() {
		cancel()
		running.Wait()
		require.NoError(t, node.Close())
	}
	t.Cleanup(stop)
	return testServer{s.listener.Addr().String(), stop}
}

func ignore(_, _ []byte) {}

func bounded(t *testing.T, limit time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), limit)
	t.Cleanup(cancel)
	return ctx
}

func TestBenchOnIbmock(t *testing.T) {
	hosts := mockHosts(t)
	server := serve(t, hosts[0], anyPort, ignore)
	node, worker := open(t, hosts[1])
	var report strings.Builder
	l := load{goroutines: 8, batch: 4, timeout: patience} // one round each
	require.NoError(t, l.run(t.Context(), node, newClient(worker, server.address, ""), &report))
	require.Regexp(t, `^wrote, read and verified 32 blocks over rc_mlx5/\S+: \d+ MB/s, reconnects: 0\n$`, report.String())
	require.EqualValues(t, 2*32*blockSize, worker.Stats().ZeroCopy.Bytes)
}

func TestANoticeFollowsItsBlocksAndARestartLosesThem(t *testing.T) {
	hosts, ctx := mockHosts(t), bounded(t, patience)
	const last = serverBlocks - 1
	seen := make(chan []byte, 1)
	server := serve(t, hosts[0], anyPort, func(note, blocks []byte) {
		seen <- bytes.Join([][]byte{note, blocks[last*blockSize:], blocks[:blockSize]}, nil)
	})
	holder, err := net.Dial("tcp", server.address) // as in survive
	require.NoError(t, err)
	defer func() { require.NoError(t, holder.Close()) }()
	_, worker := open(t, hosts[1])
	c, data := newClient(worker, server.address, ""), make([]byte, 2*blockSize)
	rand.Read(data)
	blocks := []block{{last, data[:blockSize]}, {0, data[blockSize:]}}

	for _, bad := range []block{{-1, blocks[0].data}, {last + 1, blocks[0].data}, {0, data}} {
		require.ErrorIs(t, c.do(ctx, func(s *session) error { return s.write(ctx, []block{bad}, nil) }), ucs.ErrInvalid)
	}
	require.NoError(t, c.do(ctx, func(s *session) error { return s.write(ctx, blocks, []byte("note")) }))
	select {
	case got := <-seen:
		require.True(t, bytes.Equal(append([]byte("note"), data...), got))
	case <-ctx.Done():
		t.Fatal("no notice came")
	}

	server.stop()
	read := func(ctx context.Context) error {
		return c.do(ctx, func(s *session) error { return s.read(ctx, blocks, nil) })
	}
	require.ErrorIs(t, read(bounded(t, 50*time.Millisecond)), context.DeadlineExceeded)
	serve(t, hosts[0], server.address, ignore)
	require.NoError(t, read(ctx))
	require.True(t, bytes.Equal(make([]byte, len(data)), data))
	require.Equal(t, 2, c.sessions)
}

func TestBenchSeesAWrongByte(t *testing.T) {
	server := serve(t, isolated("UCX_TLS=shm"), anyPort, ignore)
	node, worker := open(t, isolated("UCX_TLS=shm"))
	tester, err := newTester(node, load{goroutines: 1, batch: 2, timeout: patience}, 0)
	require.NoError(t, err)
	tester.in[1].data = tester.in[0].data // one block lands on the other
	require.ErrorIs(t, tester.round(t.Context(), newClient(worker, server.address, "")), errMismatch)
}

func TestWhatWaitingCannotCureIsNotRetried(t *testing.T) {
	o := isolated("UCX_TLS=shm")
	o.Secret = []byte("right")
	args := []string{"bench", "-address", serve(t, o, anyPort, ignore).address}
	wrongSecret, otherFabric := o, mockHosts(t)[0]
	wrongSecret.Secret, otherFabric.Secret = []byte("wrong"), o.Secret
	for want, o := range map[error]ucp.Options{ucs.ErrRejected: wrongSecret, ucs.ErrUnreachable: otherFabric} {
		err := run(t.Context(), args, o, io.Discard)
		require.ErrorIs(t, err, want)
		require.NotErrorIs(t, err, context.DeadlineExceeded)
	}
}

func TestTheOptionStringCannotEnableEmulation(t *testing.T) {
	hosts := mockHosts(t)
	args := []string{
		"bench", "-address", serve(t, hosts[0], anyPort, ignore).address,
		"-time", "0", "-goroutines", "1", "-batch", "1", "-ucx", "TLS=ud,PROTO_EMULATION_ENABLE=y",
	}
	require.ErrorIs(t, run(t.Context(), args, hosts[1], io.Discard), ucs.ErrNoZeroCopy)

	hosts[1].AllowEmulation = true // so it was only the rule that stood in the way
	var report strings.Builder
	require.NoError(t, run(t.Context(), args, hosts[1], &report))
	require.Contains(t, report.String(), "over ud_")
}

func TestTCPIsOffByDefault(t *testing.T) {
	found, err := ucp.Survey(configure(isolated("UCX_NET_DEVICES=lo"), ""))
	require.NoError(t, err)
	require.NotEmpty(t, found.Resources)
	for _, r := range found.Resources {
		require.NotEqual(t, "tcp", r.Name)
	}
}
