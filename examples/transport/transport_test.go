package unixsock_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/unixsock"

	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

func TestConformance(t *testing.T) { gtest.Transport(t, gtest.SameHost(unixsock.New())) }

func options(settings ...string) ucp.Options {
	return ucp.Options{Transports: append(ucp.DefaultTransports(), unixsock.New()), Config: gtest.Env(settings...)}
}

func route(t *testing.T) gtest.Route {
	o := options("UCX_TLS=unix")
	o.AllowEmulation = true
	return gtest.Route{Initiator: gtest.NewNode(t, o), Target: gtest.NewNode(t, o), Transport: "unix", Emulated: true}
}

func TestMessages(t *testing.T) { gtest.Messages(t, route) }
func TestRMA(t *testing.T)      { gtest.RMA(t, route) }

func TestRMANeedsEmulation(t *testing.T) {
	a, b := gtest.NewNode(t, options("UCX_TLS=unix")), gtest.NewNode(t, options("UCX_TLS=unix"))
	mem := b.Alloc(8, ucp.RemoteWrite)
	require.ErrorIs(t, a.Import(a.Connect(b), mem).Put(t.Context(), 0, []byte("refused!")), ucs.ErrNoZeroCopy)
	require.Equal(t, make([]byte, 8), mem.Bytes())
}

func TestChoiceOfTransport(t *testing.T) {
	for list, want := range map[string]string{
		"all": "shm/memory", "unix": "unix/socket", "cma,unix": "unix/socket", "^shm,tcp": "unix/socket", "^unix,sm": "tcp/lo",
	} {
		a, b := gtest.NewNode(t, options("UCX_TLS="+list)), gtest.NewNode(t, options("UCX_TLS="+list))
		plan, err := a.Connect(b).ExplainSend(nil)
		require.NoError(t, err)
		require.Equal(t, []string{want}, plan.Lanes, "UCX_TLS=%s", list)
	}
}

func TestDirectory(t *testing.T) {
	dir := t.TempDir()
	here, elsewhere := gtest.NewNode(t, options("UCX_TLS=unix", "UCX_UNIX_DIR="+dir)), gtest.NewNode(t, options("UCX_TLS=unix"))
	_, err := here.Worker.Connect(t.Context(), elsewhere.Worker.Address())
	require.ErrorIs(t, err, ucs.ErrUnreachable)
	require.ErrorContains(t, err, "does not share our UCX_UNIX_DIR")

	sockets, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Len(t, sockets, 1)
	require.NoError(t, here.Worker.Close())
	require.NoFileExists(t, filepath.Join(dir, sockets[0].Name()))

	long := filepath.Join(dir, strings.Repeat("x", 100))
	require.NoError(t, os.Mkdir(long, 0o700))
	for bad, advice := range map[string]string{dir + "/missing": "set UCX_UNIX_DIR", long: "UCX_UNIX_DIR must be a short path"} {
		found, err := ucp.Survey(options("UCX_TLS=unix", "UCX_UNIX_DIR="+bad))
		require.NoError(t, err)
		require.Empty(t, found.Resources)
		require.ErrorContains(t, found.Dropped[len(found.Dropped)-1].Reason, advice)
	}
}
