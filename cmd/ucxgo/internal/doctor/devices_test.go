package doctor

import (
	"slices"
	"syscall"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/internal/cause"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs/config"
	"github.com/ucxgo/ucxgo/ucs/sysfs"
	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// blind lists no device, whatever its files show.
type blind struct {
	verbs.Provider
	files fstest.MapFS
	err   error
}

func (b blind) Devices() ([]string, error) { return nil, b.err }
func (b blind) Sysfs() sysfs.FS            { return sysfs.New(b.files) }

func TestADeviceThatOnlySysfsShows(t *testing.T) {
	files := []string{"sys/class/infiniband/mlx5_0/ports/1/state", "sys/class/infiniband_verbs/uverbs3/ibdev", "dev/infiniband/uverbs3"}
	noLibrary := cause.Errorf(cause.Library, "cannot use libibverbs.so.1").Fix("install rdma-core")
	for _, c := range []struct {
		files int
		err   error
		want  string // empty if healthy
	}{
		{0, noLibrary, ""},
		{0, syscall.ENOSYS, ""},
		{3, noLibrary, `library: cannot use libibverbs.so.1\n +fix: install rdma-core`},
		{1, syscall.ENOSYS, `device node: .*\n +fix: modprobe ib_uverbs`},
		{2, nil, `device node: /dev/infiniband/uverbs3 is missing`},
		{3, nil, `provider: .*\n +fix: .*ibverbs-providers`},
	} {
		devices := blind{files: fstest.MapFS{}, err: c.err}
		for _, name := range files[:c.files] {
			devices.files[name] = &fstest.MapFile{Data: []byte("mlx5_0\n")}
		}
		var failures []Finding
		Examine(t.Context(), Patient{Devices: devices, Options: ucp.Options{
			Transports: []uct.Transport{ucp.RDMATransport(devices)},
			Config:     config.Options{Environ: []string{}, Files: []string{}},
		}}, func(f Finding) { failures = append(failures, f) })
		failures = slices.DeleteFunc(failures, func(f Finding) bool { return f.Verdict != Failed })
		if c.want == "" {
			require.Empty(t, failures)
			continue
		}
		require.Len(t, failures, 1)
		require.Regexp(t, `^FAIL +mlx5_0 +`+c.want, failures[0].String())
	}
}
