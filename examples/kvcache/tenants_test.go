package main

import (
	"bytes"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucs"
)

func TestTenantsOnAUnixSocket(t *testing.T) {
	path := filepath.Join(t.TempDir(), "s")
	server := startWith(t, "KVCACHE_TENANTS=blue=one, red=two\r\n", "serve", "-address", "unix:"+path)
	server.line("serving ")
	file, err := os.Stat(path)
	require.NoError(t, err)
	require.EqualValues(t, 0o666, file.Mode().Perm())

	ctx := bounded(t, patience)
	_, worker := open(t, isolated())
	join := func(token string) *session {
		s, err := dial(ctx, worker, "unix:"+path, token)
		require.NoError(t, err)
		return s
	}
	for _, token := range []string{"", "blue"} {
		_, err := dial(ctx, worker, "unix:"+path, token)
		require.ErrorIs(t, err, ucs.ErrRejected)
		require.ErrorContains(t, err, "KVCACHE_TOKEN")
	}

	blue, red := join("one"), join("two")
	ones, got := bytes.Repeat([]byte{1}, blockSize), make([]byte, blockSize)
	require.NoError(t, blue.write(ctx, []block{{0, ones}}, nil))
	require.NoError(t, join("one").read(ctx, []block{{0, got}}, nil))
	require.True(t, bytes.Equal(ones, got))
	require.NoError(t, red.read(ctx, []block{{0, got}}, nil))
	require.True(t, bytes.Equal(make([]byte, blockSize), got), "each tenant has its own blocks")
	require.Subset(t, bytes.Split(server.get("/metrics"), []byte("\n")),
		[][]byte{[]byte("ucx_rejected_total 2"), []byte("ucx_endpoints 3"), []byte("ucx_registered_bytes 536870912")})

	require.NoError(t, red.ep.SendActive(ctx, 99, nil, nil))
	<-red.ep.Done()
	require.NoError(t, blue.ep.Err(), "a bad client is dropped alone")
	require.NoError(t, server.cmd.Process.Signal(syscall.SIGTERM))
	<-blue.ep.Done()
	require.ErrorIs(t, blue.ep.Err(), ucs.ErrPeerClosed)
	require.NoError(t, server.cmd.Wait())
	require.NoFileExists(t, path)
}

func TestBadTenants(t *testing.T) {
	node, _ := open(t, isolated("UCX_TLS=shm"))
	for _, list := range []string{"blue", "blue=", "=one", "blue=one,red=one"} {
		_, err := newTenants(node, list)
		require.ErrorContains(t, err, "NAME=TOKEN", list)
	}
}
