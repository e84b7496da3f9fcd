package unixsock_test

import (
	"context"
	"encoding/hex"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

// A child process sends its address and a key, has its memory read, and is killed.
func TestTwoProcesses(t *testing.T) {
	const parentVariable, addressTag, keyTag = "UNIXSOCK_TEST_PARENT", 1, 2
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if parent := os.Getenv(parentVariable); parent != "" {
		n := gtest.NewNode(t, options("UCX_TLS=unix", "UCX_UNIX_DIR="+os.Getenv("UCX_UNIX_DIR")))
		address, err := hex.DecodeString(parent)
		require.NoError(t, err)
		ep, err := n.Worker.Connect(ctx, address)
		require.NoError(t, err)
		require.NoError(t, ep.SendTag(ctx, addressTag, n.Worker.Address()))
		require.NoError(t, ep.SendTag(ctx, keyTag, n.Register([]byte("the child's"), ucp.RemoteRead).Export()))
		<-ep.Done()
		return
	}

	dir := "UCX_UNIX_DIR=" + t.TempDir()
	o := options("UCX_TLS=unix", dir)
	o.AllowEmulation = true
	n := gtest.NewNode(t, o)
	child := exec.CommandContext(ctx, os.Args[0], "-test.run=^TestTwoProcesses$")
	child.Env = append(os.Environ(), dir, parentVariable+"="+hex.EncodeToString(n.Worker.Address()))
	child.Stdout, child.Stderr = os.Stderr, os.Stderr
	require.NoError(t, child.Start())
	t.Cleanup(func() { _ = child.Wait() })

	receive := func(tag uint64) []byte {
		buf := make([]byte, 4096)
		info, err := n.Worker.RecvTag(ctx, tag, ucp.ExactMask, buf)
		require.NoError(t, err)
		return buf[:info.Length]
	}
	ep, err := n.Worker.Connect(ctx, receive(addressTag))
	require.NoError(t, err)
	remote, err := ep.Import(ctx, receive(keyTag))
	require.NoError(t, err)
	got := make([]byte, remote.Len())
	require.NoError(t, remote.Get(ctx, 0, got))
	require.Equal(t, "the child's", string(got))

	require.NoError(t, child.Process.Kill())
	select {
	case <-ep.Done():
	case <-ctx.Done():
	}
	require.ErrorIs(t, ep.Err(), ucs.ErrPeerFailed)
}
