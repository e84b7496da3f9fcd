package job

import (
	"maps"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
)

// boundRank runs under a wrapper script, 20, whose launcher is 10.
func boundRank(more files) files {
	all := files{
		"proc/self/status":              "PPid:\t20\nNSpgid:\t20\t1\nCpus_allowed_list:\t9\n",
		"proc/20/status":                "PPid:\t10\nCpus_allowed_list:\t9\n",
		"proc/10/status":                "Cpus_allowed_list:\t0-3,8-11\n",
		"sys/devices/system/cpu/online": "0-15\n",
		"proc/self/cgroup":              "2:cpuset:/c\n1:cpu,cpuacct:/old\n0::/a/b\n",
	}
	maps.Copy(all, more)
	return all
}

func TestUsableCPUs(t *testing.T) {
	const cgroup = "sys/fs/cgroup/"
	for name, c := range map[string]struct {
		more   files
		usable int
		junk   string
	}{
		"bound":           {nil, 8, ""},
		"all on one CPU":  {files{"proc/10/status": "Cpus_allowed_list:\t9"}, 1, ""},
		"hidden launcher": {files{"proc/10/status": ""}, 16, ""},
		"parent's quota":  {files{cgroup + "a/b/cpu.max": "max 100000", cgroup + "a/cpu.max": "250000 100000", cgroup + "cpu.max": "4 1"}, 2, ""},
		"old quota":       {files{cgroup + "cpu/cpu.cfs_quota_us": "50", cgroup + "cpu/cpu.cfs_period_us": "100"}, 1, ""},
		"no old quota":    {files{cgroup + "cpu/old/cpu.cfs_quota_us": "-1"}, 8, ""},
		"wide quota":      {files{cgroup + "cpu.max": "64 1"}, 8, ""},
		"no period":       {files{cgroup + "cpu.max": "1 0"}, 8, "cpu.max"},
		"bad list":        {files{"proc/10/status": "Cpus_allowed_list:\t3-1"}, 16, "/proc/10/status"},
	} {
		j, err := read("", boundRank(c.more).fs())
		requireJunk(t, err, c.junk)
		require.Equal(t, []int{9}, j.CPUs.Allowed, name)
		require.Equal(t, c.usable, j.CPUs.Usable(), name)
	}
	require.Zero(t, CPUs{}.Usable(), "unknown")
}

func TestThisMachinesAffinity(t *testing.T) {
	j, err := Read(Options{Environ: []string{}})
	require.NoError(t, err)
	require.Len(t, j.CPUs.Allowed, runtime.NumCPU())
}

func TestDistances(t *testing.T) {
	const dir = "sys/devices/system/node/"
	j, err := read("", boundRank(files{
		dir + "online":        "0,2-3",
		dir + "node0/cpulist": "0-7", dir + "node0/distance": "10 32 32",
		dir + "node2/cpulist": "8-11", dir + "node2/distance": "32 10 12",
	}).fs())
	require.NoError(t, err)
	require.Equal(t, map[int]int{0: 32, 2: 10, 3: 12}, j.CPUs.Distance)
}

func TestReservedCores(t *testing.T) {
	for text, want := range map[string][2]string{
		"":                        {"?", ""},
		"corespec\nother 1":       {"?", ""},
		"corespec num_sys_cpus 0": {"0", ""},
		"corespec mask 3\ncorespec num_sys_cpus 2\n": {"2", ""},
		"corespec num_sys_cpus":                      {"?", "/proc/job"},
	} {
		j, err := read("", files{"proc/job": text}.fs())
		requireJunk(t, err, want[1])
		require.Equal(t, want[0], show(j.CPUs.Reserved), text)
	}
}
