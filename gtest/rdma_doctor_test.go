//go:build rdmalab

package gtest_test

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// ailing runs a command that ends in ucxgo's doctor, which must find a fault.
func ailing(t *testing.T, command string) string {
	inLab(t)
	words := strings.Fields(command)
	cmd := exec.Command(words[0], words[1:]...)
	out, _ := cmd.CombinedOutput()
	t.Logf("%s", out)
	require.Equal(t, 1, cmd.ProcessState.ExitCode())
	return string(out)
}

func TestLabDoctor(t *testing.T) {
	doctor := ucxgo + " doctor"
	const asUser = "prlimit --memlock=8388608 setpriv --reuid 65534 --regid 65534 --clear-groups env -i "

	t.Run("healthy", func(t *testing.T) {
		out := run(t, doctor)
		for _, lane := range []string{"cma/memory", "rc_verbs/rxe0:1", "rc_verbs/rxe1:1"} {
			require.Regexp(t, `ok +`+lane+` .*between two processes; RMA without emulation`, out)
		}
		require.Regexp(t, `ok +ud_verbs/rxe1:1 .*only by emulation`, out)
		require.Regexp(t, `note +tcp/lab0 .*only on lo`, out)
	})
	t.Run("no node", func(t *testing.T) {
		change(t, "mv /dev/infiniband/uverbs0 /dev/uverbs0", "mv /dev/uverbs0 /dev/infiniband/uverbs0")
		require.Regexp(t, `FAIL +rxe0 +device node: /dev/infiniband/uverbs0 is missing\n.*\nok +rxe1:1`,
			ailing(t, "env "+overUD+" "+doctor))
		require.Regexp(t, `WARN.* names rxe0:1, which cannot be used: device node: `, run(t, "env UCX_LOG_FILE=stdout UCX_NET_DEVICES=rxe0:1,lo "+ucxgo+" info -d"))
	})
	t.Run("a program without RDMA", func(t *testing.T) {
		require.Contains(t, run(t, "env UCX_LOG_FILE=stdout UCX_NET_DEVICES=rxe0:1 "+ucxgo+" info -d --mock contrib/ibmock/testdata/hosts/roce.json"),
			"this program has no transport for rxe0:1")
	})
	t.Run("no provider", func(t *testing.T) {
		change(t, "mount -t tmpfs none /etc/libibverbs.d", "umount /etc/libibverbs.d")
		require.Regexp(t, `FAIL +rxe0 +provider: `, ailing(t, "env "+overUD+" "+doctor))
	})
	t.Run("a user's limits", func(t *testing.T) {
		const scope = "sysctl kernel.yama.ptrace_scope="
		change(t, scope+"1", scope+strings.TrimSpace(run(t, "sysctl -n kernel.yama.ptrace_scope")))
		public := filepath.Join("/dev/shm", "ucxgo") // the user may not get into the work tree
		change(t, "cp "+ucxgo+" "+public, "rm "+public)
		out := ailing(t, asUser+"UCX_TLS=cma,rc_verbs,ud_verbs "+onRxe0+" "+public+" doctor")
		require.Regexp(t, `FAIL +rxe0:1 +locked memory: .*\n +fix: .ulimit -l. is 8192 KiB`, out)
		require.Regexp(t, `FAIL +cma/memory +cma permission: `, out)
		require.Contains(t, run(t, asUser+"UCX_TLS=cma UCX_CMA_ALLOW_PTRACE=y "+public+" doctor"), "healthy")
	})
}
