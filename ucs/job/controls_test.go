package job

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestControls(t *testing.T) {
	runtime.LockOSThread()
	c := controls(t.TempDir())
	for _, control := range []struct {
		use        func() error
		file, text string
	}{
		{c.markHelperThread, fmt.Sprintf("proc/self/task/%d/task_is_app", syscall.Gettid()), "0"},
		{func() error { return c.applyAffinity(false) }, "proc/job", "disable_affinity_apply"},
		{func() error { return c.useUnassignedCPUs(true) }, "proc/job", "enable_affinity_unassigned_cpus"},
	} {
		file := filepath.Join(string(c), control.file)
		require.NoError(t, control.use(), "another kernel")
		require.NoFileExists(t, file)

		require.NoError(t, os.MkdirAll(file, 0o700))
		require.ErrorIs(t, control.use(), syscall.EISDIR)
		require.NoError(t, os.Remove(file))

		require.NoError(t, os.WriteFile(file, nil, 0o600))
		require.NoError(t, control.use())
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		require.Equal(t, control.text, string(text))
		require.NoError(t, os.Remove(file))
	}
}
