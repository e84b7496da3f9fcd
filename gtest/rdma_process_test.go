//go:build rdmalab

package gtest_test

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/gtest/internal/child"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

func visitAcrossLab(t *testing.T, tls string, env ...string) *visit {
	inLab(t)
	return visitOwner(t, ucp.Options{AllowEmulation: tls == overUD, Config: gtest.Env(append(env, tls, onRxe0)...)}, tls, onRxe1)
}

func TestLabStoppedOwner(t *testing.T) { visitAcrossLab(t, overRC).checkOneSided(t) }

func TestLabClosedRegion(t *testing.T) {
	for _, tls := range []string{overRC, overUD} {
		v := visitAcrossLab(t, tls)
		v.checkRevoked(t, v.heap)
	}
}

func TestLabKilledOwner(t *testing.T) {
	const peerTimeout = 3 * time.Second
	for _, tls := range []string{overRC, overUD} {
		t.Run(tls, func(t *testing.T) {
			t.Parallel()
			v := visitAcrossLab(t, tls, "UCX_PEER_TIMEOUT="+peerTimeout.String())
			v.Stop()
			start := time.Now()
			v.Signal(syscall.SIGKILL)
			if tls == overUD { // RC notices even when idle
				_, err := v.heap.StartPut(0, []byte{1})
				require.NoError(t, err)
			}
			select {
			case <-v.ep.Done():
				require.GreaterOrEqual(t, time.Since(start), peerTimeout)
			case <-time.After(3 * peerTimeout):
				t.Fatal("the peer's death went unnoticed")
			}
			require.ErrorIs(t, v.heap.Put(t.Context(), 0, []byte{1}), ucs.ErrPeerFailed)
		})
	}
}

// The test runs itself again as nobody, since root has no such limit.
func TestLabBufferBeyondTheLockedMemoryLimit(t *testing.T) {
	const limit, size, variable = 8 << 20, 12 << 20, "GTEST_TARGET"
	if target := os.Getenv(variable); target != "" {
		var peer exports
		require.NoError(t, json.Unmarshal([]byte(target), &peer))
		require.NoError(t, unix.Setrlimit(unix.RLIMIT_MEMLOCK, &unix.Rlimit{Cur: limit, Max: limit}))
		node := labNode(t, false, overRC, onRxe0)
		ep, err := node.Worker.Connect(t.Context(), peer.Address)
		require.NoError(t, err)
		remote, err := ep.Import(t.Context(), peer.Alloc)
		require.NoError(t, err)

		src, dst := make([]byte, size), make([]byte, size)
		_, err = node.Context.Register(src, readWrite)
		require.ErrorIs(t, err, ucs.ErrLimit)
		rand.Read(src)
		require.NoError(t, remote.Put(t.Context(), 0, src))
		require.NoError(t, remote.Get(t.Context(), 0, dst))
		require.True(t, bytes.Equal(src, dst))
		stats := node.Worker.Stats()
		require.Zero(t, stats.Staged.Ops+stats.Emulated.Ops, "nothing is staged or emulated")
		return
	}
	node := labNode(t, false, overRC, onRxe1)
	mem := node.Alloc(size, readWrite)
	target, err := json.Marshal(exports{Address: node.Worker.Address(), Alloc: mem.Export()})
	require.NoError(t, err)
	require.NoError(t, child.Rerun(child.Options{
		Args: []string{"-test.timeout=1m", "-test.run=^" + t.Name() + "$"}, Env: []string{variable + "=" + string(target)},
		Attributes: syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}},
	}))
	require.NotEqual(t, make([]byte, 64), mem.Bytes()[size-64:])
}

func TestLabAReadOnlyFileIsCopied(t *testing.T) {
	want, path := bytes.Repeat([]byte("weights."), 8<<10), filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, want, 0o600))
	file, err := os.Open(path)
	require.NoError(t, err)
	mapped, err := unix.Mmap(int(file.Fd()), 0, len(want), unix.PROT_READ, unix.MAP_SHARED)
	require.NoError(t, errors.Join(err, file.Close()))
	t.Cleanup(func() { require.NoError(t, unix.Munmap(mapped)) })

	a, b := labNode(t, true, overRC, onRxe0), labNode(t, false, overRC, onRxe1)
	remote, got := a.Import(a.Connect(b), b.Alloc(len(want), readWrite)), make([]byte, len(want))
	require.NoError(t, remote.Put(t.Context(), 0, mapped))
	require.NoError(t, remote.Get(t.Context(), 0, got))
	require.True(t, bytes.Equal(want, got))
	require.ErrorIs(t, remote.Get(t.Context(), 0, mapped), ucs.ErrAccess)
	require.LessOrEqual(t, a.Worker.Stats().Emulated.Ops, uint64(1), "only the put is copied, if the kernel needs that")
}

func TestLabRegisterFile(t *testing.T) {
	const offset = 4099
	want := bytes.Repeat([]byte("weights."), 8<<10)
	fd, err := unix.MemfdCreate("test", unix.MFD_CLOEXEC)
	require.NoError(t, err)
	file := os.NewFile(uintptr(fd), "memfd")
	defer func() { require.NoError(t, file.Close()) }()
	require.NoError(t, file.Truncate(int64(offset+len(want))))

	a, b := labNode(t, false, overRC, onRxe0), labNode(t, false, overRC, onRxe1)
	memory, err := b.Context.RegisterFile(file, offset, len(want), readWrite)
	require.NoError(t, err)
	ep, got := a.Connect(b), make([]byte, len(want))
	remote := a.Import(ep, memory)
	require.NoError(t, errors.Join(remote.Put(t.Context(), 0, want), ep.Flush(t.Context())))
	_, err = file.ReadAt(got, offset)
	require.NoError(t, err)
	require.True(t, bytes.Equal(want, got))

	require.NoError(t, file.Truncate(0))
	clear(got)
	require.NoError(t, remote.Get(t.Context(), 0, got))
	require.True(t, bytes.Equal(want, got), "the adapter keeps the pages that it has pinned")
}
