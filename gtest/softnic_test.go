//go:build rdmalab

package gtest_test

import (
	"encoding/binary"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucp"
)

// onSoftnic keeps a test away from real adapters.
func onSoftnic(t *testing.T) {
	t.Helper()
	require.NotEmpty(t, os.Getenv("SOFTNIC_STATE"), "run this with make test-softnic")
}

// command returns all that ucxgo prints, and checks its exit status.
func command(t *testing.T, status int, arguments string, env ...string) string {
	t.Helper()
	cmd := exec.Command(ucxgo, strings.Fields(arguments)...)
	cmd.Env = append(os.Environ(), env...)
	out, err := cmd.CombinedOutput()
	require.Equal(t, status, cmd.ProcessState.ExitCode(), "%v\n%s", err, out)
	return string(out)
}

// TestSoftnicSelfCheck runs once for each value of SOFTNIC_FAULT that gives wrong data, and without one.
func TestSoftnicSelfCheck(t *testing.T) {
	onSoftnic(t)
	const fallsBack = "mlx5_0 falls back to the verbs transports: its rings fail a self-check that verbs passes: RC: "
	reason, known := map[string]string{
		"none": "", "short-read": fallsBack + "a read of", "atomic-order": fallsBack + "a fetch-add of",
	}[os.Getenv("SOFTNIC_FAULT")]
	require.True(t, known, "SOFTNIC_FAULT must be none, short-read or atomic-order")
	lane := "rc_verbs/mlx5_0:1"
	if reason == "" {
		lane = "rc_mlx5/mlx5_0:1"
	}

	t.Run("library", func(t *testing.T) {
		log, warnings := observer.New(zap.WarnLevel)
		rdma := gtest.Env("UCX_TLS=ib")
		a, b := gtest.NewNode(t, ucp.Options{Config: rdma, Logger: zap.New(log)}), gtest.NewNode(t, ucp.Options{Config: rdma, Logger: zap.NewNop()})
		checkSmallReplies(t, a, b, lane)
		if reason == "" {
			require.Empty(t, warnings.All())
			return
		}
		require.Len(t, warnings.All(), 1)
		require.Contains(t, warnings.All()[0].Message, reason)
	})
	t.Run("info", func(t *testing.T) {
		used, dropped, _ := strings.Cut(command(t, 0, "info -d"), "Dropped:")
		require.Regexp(t, `rc_verbs +mlx5_0:1`, used)
		for _, name := range []string{"rc_mlx5", "ud_mlx5"} {
			if reason == "" {
				require.Contains(t, used, name)
				continue
			}
			require.NotContains(t, used, name)
			require.Regexp(t, name+` +mlx5_0:1 +`+reason, dropped)
			require.Regexp(t, `WARN.*`+reason, used)
		}
	})
	t.Run("doctor", func(t *testing.T) {
		out := command(t, 0, "doctor", "UCX_TLS=ib")
		require.Regexp(t, `ok +`+lane+` +messages, put, get and atomics verified between two processes`, out)
		if reason == "" {
			require.NotContains(t, out, "falls back")
			return
		}
		require.Regexp(t, `note +mlx5_0:1 +no rc_mlx5: `+reason, out)
	})
}

// checkSmallReplies runs the operations whose replies could arrive inside completions.
func checkSmallReplies(t *testing.T, a, b *gtest.Node, lane string) {
	const size, delta = 80, 0x0102030405060708
	want := make([]byte, size)
	for i := range want {
		want[i] = byte(i + 1)
	}
	mem := b.Alloc(size, readWrite)
	copy(mem.Bytes(), want)
	remote := a.Import(a.Connect(b), mem)
	for _, buffer := range [][]byte{make([]byte, size), a.Alloc(size, 0).Bytes()} {
		for n := 1; n <= size; n++ {
			got := buffer[:n]
			clear(got)
			plan, err := remote.Explain(ucp.OpGet, got)
			require.NoError(t, err)
			require.Equal(t, []string{lane}, plan.Lanes)
			require.NoError(t, remote.Get(t.Context(), 0, got))
			require.Equal(t, want[:n], got)
		}
	}
	first := binary.NativeEndian.Uint64(want)
	old, err := remote.FetchAdd64(t.Context(), 0, delta)
	require.NoError(t, err)
	require.Equal(t, first, old)
	old, err = remote.CompareSwap64(t.Context(), 0, first+delta, 0)
	require.NoError(t, err)
	require.Equal(t, first+delta, old)
}

func TestSoftnicWithoutDoorbellPages(t *testing.T) {
	onSoftnic(t)
	for _, pages := range []string{"SOFTNIC_UARS=0", "SOFTNIC_UARS=1"} { // the first serves CQs, and the next QPs
		for _, tls := range []string{"UCX_TLS=ib", "UCX_TLS=rc_verbs,shm"} {
			out := command(t, 1, "doctor", pages, tls)
			require.Regexp(t, `FAIL +\S*mlx5_0:1 .*no doorbell page \(UAR\) left.*\n +fix: use fewer workers`, out)
			require.NotContains(t, out, "ulimit")
		}
	}
}
