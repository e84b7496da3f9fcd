package gtest_test

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/ucs/config"
)

func TestPutToADeadHost(t *testing.T) {
	fabric := gtest.NewFabric(t, ibmock.RoCEHost())
	a, b := fabric.NewNode(ucp.Options{}), fabric.NewNode(ucp.Options{})
	mem := b.Alloc(4096, ucp.RemoteWrite)
	remote := a.Import(a.Connect(b), mem)
	require.NoError(t, remote.Put(t.Context(), 0, []byte("hello")))

	b.Host.Kill()
	require.ErrorIs(t, remote.Put(t.Context(), 0, []byte("again")), ucs.ErrPeerFailed)
}

func TestPutThroughFaults(t *testing.T) {
	fabric := gtest.NewFabric(t, ibmock.RoCEHost())
	a, b := fabric.NewNode(ucp.Options{}), fabric.NewNode(ucp.Options{})
	data := make([]byte, 1<<20)
	remote := a.Import(a.Connect(b), b.Alloc(len(data), ucp.RemoteWrite))
	before := fabric.Stats()

	fabric.SetFaults(ibmock.Faults{Loss: 0.2})
	require.NoError(t, remote.Put(t.Context(), 0, data))
	require.Greater(t, fabric.Stats().Dropped, before.Dropped)

	require.NoError(t, a.Host.PortDown("mlx5_0", 1))
	require.ErrorIs(t, remote.Put(t.Context(), 0, data), ucs.ErrPeerFailed)
}

func TestTheManualQuotesThisFile(t *testing.T) {
	page, err := os.ReadFile("../docs/ibmock.md")
	require.NoError(t, err)
	source, err := os.ReadFile("fabric_test.go")
	require.NoError(t, err)
	blocks := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllSubmatch(page, -1)
	require.NotEmpty(t, blocks)
	indents := regexp.MustCompile(`(?m)^\t+`)
	for _, block := range blocks {
		require.Contains(t, string(indents.ReplaceAll(source, nil)), string(indents.ReplaceAll(block[1], nil)))
	}
}

func TestNodesIgnoreTheMachinesSettings(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "ucx.conf"), []byte("UCX_IB_SL=none\n"), 0o600))
	t.Chdir(dir)
	t.Setenv("UCX_PEER_TIMEOUT", "soon")
	fabric := gtest.NewFabric(t, ibmock.RoCEHost())
	for _, settings := range []config.Options{{}, {Environ: []string{"UCX_TLS=rc"}}, {Files: []string{}}} {
		o := ucp.Options{Config: settings}
		_, err := ucp.NewContext(o)
		require.ErrorIs(t, err, ucs.ErrInvalid, "without the fixture, the file or the variable is read")
		fabric.NewNode(o).Connect(fabric.NewNode(o))
	}
}
