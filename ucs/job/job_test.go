package job

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucs"
)

type files map[string]string

func (f files) fs() fstest.MapFS {
	tree := fstest.MapFS{}
	for name, text := range f {
		tree[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return tree
}

func read(env string, tree fstest.MapFS) (*Job, error) {
	return Read(Options{Environ: append([]string{}, strings.Fields(env)...), FS: tree, Hostname: "n1.example.org"})
}

func show[T any](p *T) string {
	if p == nil {
		return "?"
	}
	return fmt.Sprint(*p)
}

func summary(j *Job) string {
	return fmt.Sprintf("%s[%s] %s/%s %s/%s", j.Launcher, j.ID, show(j.Rank), show(j.Size), show(j.LocalRank), show(j.RanksOnNode))
}

func ccm(version uint32) string {
	return string(binary.NativeEndian.AppendUint32(append(binary.NativeEndian.AppendUint32(nil, version), 7, 9, 9, 9), 0xfffffffe))
}

func requireJunk(t *testing.T, err error, name string) {
	t.Helper()
	if name == "" {
		require.NoError(t, err)
		return
	}
	require.ErrorIs(t, err, ucs.ErrInvalid)
	require.ErrorContains(t, err, name)
}

func TestLaunchers(t *testing.T) {
	const (
		pbs   = " PBS_JOBID=9.srv PBS_NODEFILE=/nodes "
		alps  = " ALPS_APP_ID=77 ALPS_APP_PE=3 "
		slurm = " SLURM_JOB_ID=42 SLURM_PROCID=6 SLURM_NTASKS=7 SLURM_LOCALID=0 SLURM_NODEID=3 SLURM_TASKS_PER_NODE=2(x3),1 "
		hydra = " PMI_RANK=9 PMI_SIZE=12 MPI_LOCALRANKID=1 MPI_LOCALNRANKS=4 "
		pals  = " PALS_APID=a-b PALS_RANKID=10 PALS_LOCAL_RANKID=2 PALS_LOCAL_SIZE=3 "
		ompi  = " PMIX_NAMESPACE=ns OMPI_COMM_WORLD_RANK=5 OMPI_COMM_WORLD_SIZE=16 OMPI_COMM_WORLD_LOCAL_RANK=5 OMPI_COMM_WORLD_LOCAL_SIZE=8 "
		torch = " TORCHELASTIC_RUN_ID=run RANK=3 WORLD_SIZE=4 LOCAL_RANK=1 LOCAL_WORLD_SIZE=2 "
		cred  = "tmp/ccm_alps_info"
	)
	nodes := files{"nodes": "n1\nN1.example.org\nn1.example.net\nn10\nn2\n"}
	for _, c := range []struct {
		name, env  string
		files      files
		want, junk string
	}{
		{"no job", "RANK=1 SLURM_JOB_ID=3 LOCAL_RANK=", nil, "[] ?/? ?/?", ""},
		{"pbs", pbs, nodes, "pbs[9.srv] ?/? ?/2", ""},
		{"pbs without its file", pbs, nil, "pbs[9.srv] ?/? ?/?", ""},
		{"pbs without us", pbs, files{"nodes": "n2"}, "pbs[9.srv] ?/? ?/?", ""},
		{"alps in pbs", pbs + alps, nodes, "alps[77] 3/? ?/?", ""},
		{"a fork in alps", alps + "PMI_FORK_RANK=4", nil, "alps[77] 4/? ?/?", ""},
		{"ccm in alps", pbs + alps, files{cred: ccm(1), "nodes": "n1 n1 n1"}, "ccm[9.srv] ?/? ?/3", ""},
		{"ccm's list", "HOME=/h SLURM_JOBID=8", files{cred: ccm(1), "h/.crayccm/ccm_nodelist.8": "n1"}, "ccm[8] ?/? ?/1", ""},
		{"ccm without a home", "", files{cred: ccm(1), ".crayccm/ccm_nodelist.sdb": "n1 n1"}, "ccm[] ?/? ?/2", ""},
		{"slurm in ccm", alps + slurm, files{cred: ccm(1)}, "slurm[42] 6/7 0/1", ""},
		{"a step", slurm + "SLURM_STEP_NUM_TASKS=8 SLURM_STEP_TASKS_PER_NODE=2(x4)", nil, "slurm[42] 6/8 0/2", ""},
		{"slurm's task ids", "SLURM_LOCALID=2 SLURM_GTIDS=4,5,6", nil, "slurm[] ?/? 2/3", ""},
		{"slurm imitates pals", slurm + "PALS_APID=1 PALS_RANKID=0", nil, "slurm[42] 6/7 0/1", ""},
		{"hydra in slurm", slurm + hydra, nil, "hydra[] 9/12 1/4", ""},
		{"pals in hydra", slurm + hydra + pals, nil, "pals[a-b] 10/12 2/3", ""},
		{"openmpi in pals", slurm + pals + ompi, nil, "openmpi[ns] 5/16 5/8", ""},
		{"torchrun in all", pbs + slurm + ompi + torch, nil, "torchrun[run] 3/4 1/2", ""},
		{"nothing is borrowed", slurm + "LOCAL_RANK=0 TORCHELASTIC_RUN_ID=none", nil, "torchrun[] ?/? 0/?", ""},
		{"slurm on a Cray", "SLURM_LOCALID=2 PALS_APID=4.1 PALS_RANKID=6 PALS_LOCAL_RANKID=2 PMI_SIZE=8 PMI_LOCAL_SIZE=4", nil, "pals[4.1] 6/8 2/4", ""},
		{"an older one", slurm + "PALS_APID=42.0 PALS_RANKID=6 PALS_LOCAL_RANKID=0", nil, "slurm[42] 6/7 0/1", ""},
		{"a wrapper", ompi + "LOCAL_RANK=5", nil, "openmpi[ns] 5/16 5/8", ""},
		{"a wrapper that shows one GPU", ompi + "LOCAL_RANK=0 RANK=5 WORLD_SIZE=16", nil, "openmpi[ns] 5/16 5/8", ""},
		{"a wrapper on a Cray", slurm + "PALS_LOCAL_RANKID=0 LOCAL_RANK=0", nil, "slurm[42] 6/7 0/1", ""},
		{"a script that forks", slurm + "LOCAL_RANK=0 RANK=0 WORLD_SIZE=28", nil, "torchrun[] 0/28 0/?", ""},
		{"and tells less", slurm + "LOCAL_RANK=3", nil, "torchrun[] ?/? 3/?", ""},
		{"junk under a wrapper", "SLURM_LOCALID=0 SLURM_NTASKS=x LOCAL_RANK=0", nil, "torchrun[] ?/? 0/?", ""},
		{"outer junk", ompi + "SLURM_LOCALID=x", nil, "openmpi[ns] 5/16 5/8", ""},

		{"a word", torch + "RANK=3x", nil, "torchrun[run] ?/4 1/2", `RANK="3x"`},
		{"a sign", slurm + hydra + "MPI_LOCALRANKID=-1", nil, "hydra[] 9/12 ?/4", "MPI_LOCALRANKID"},
		{"no ranks", pals + "PALS_LOCAL_SIZE=0", nil, "pals[a-b] 10/? 2/?", "PALS_LOCAL_SIZE"},
		{"too large", alps + "ALPS_APP_PE=4294967296", nil, "alps[77] ?/? ?/?", "ALPS_APP_PE"},
		{"past the size", ompi + "OMPI_COMM_WORLD_RANK=16", nil, "openmpi[ns] ?/? 5/8", "OMPI_COMM_WORLD_SIZE"},
		{"past the node", torch + "LOCAL_RANK=2", nil, "torchrun[run] 3/4 ?/?", "LOCAL_WORLD_SIZE"},
		{"a local rank past the size", "LOCAL_RANK=5 WORLD_SIZE=2", nil, "torchrun[] ?/? ?/?", "WORLD_SIZE"},
		{"past the list", slurm + "SLURM_NODEID=4", nil, "slurm[42] 6/7 0/?", "SLURM_NODEID"},
		{"no repeat", slurm + "SLURM_TASKS_PER_NODE=2(x0),1(x9)", nil, "slurm[42] 6/7 0/?", "SLURM_TASKS_PER_NODE"},
		{"junk after our node", slurm + "SLURM_TASKS_PER_NODE=1(x9),2(x3", nil, "slurm[42] 6/7 0/?", "SLURM_TASKS_PER_NODE"},
		{"bad task ids", "SLURM_LOCALID=0 SLURM_GTIDS=4,,6", nil, "slurm[] ?/? 0/?", "SLURM_GTIDS"},
		{"a long host", pbs, files{"nodes": "n1 " + strings.Repeat("n", 256)}, "pbs[9.srv] ?/? ?/?", "/nodes"},
		{"a directory", pbs, files{"nodes/n1": ""}, "pbs[9.srv] ?/? ?/?", "/nodes"},
		{"a short credential", alps, files{cred: ccm(1)[:11]}, "alps[77] 3/? ?/?", cred},
		{"a later version", "", files{cred: ccm(2)}, "[] ?/? ?/?", cred},
	} {
		t.Run(c.name, func(t *testing.T) {
			j, err := read(c.env, c.files.fs())
			requireJunk(t, err, c.junk)
			require.Equal(t, c.want, summary(j))
		})
	}
}

func TestCredentials(t *testing.T) {
	const gni = "PMI_GNI_PTAG=200:201 PMI_GNI_COOKIE=4000000000:5 "
	file := func(owner int, mode os.FileMode) fstest.MapFS {
		return fstest.MapFS{"tmp/ccm_alps_info": {Data: []byte(ccm(1)), Mode: mode, Sys: &syscall.Stat_t{Uid: uint32(owner)}}}
	}
	for _, c := range []struct {
		env        string
		tree       fstest.MapFS
		want, junk string
	}{
		{"", nil, "? ? []", ""},
		{gni + "SLINGSHOT_VNIS=9,65535", nil, "200 4000000000 [9 65535]", ""},
		{gni, file(0, 0o644), "7 4294967294 []", ""},
		{"", file(os.Geteuid(), 0o600), "7 4294967294 []", ""},
		{gni, file(os.Geteuid()+1, 0o644), "200 4000000000 []", "ccm_alps_info: its owner"},
		{"", file(0, 0o666), "? ? []", "ccm_alps_info: every user"},
		{gni + "PMI_GNI_PTAG=256", nil, "? 4000000000 []", "PMI_GNI_PTAG"},
		{"PMI_GNI_COOKIE=4000000000,5", nil, "? ? []", "PMI_GNI_COOKIE"},
		{"SLINGSHOT_VNIS=1:2", nil, "? ? []", "SLINGSHOT_VNIS"},
		{"SLINGSHOT_VNIS=1" + strings.Repeat(",1", MaxVNIs), nil, "? ? []", "SLINGSHOT_VNIS"},
	} {
		j, err := read(c.env, c.tree)
		requireJunk(t, err, c.junk)
		require.NotContains(t, fmt.Sprint(err), "4000000000")
		require.Equal(t, c.want, fmt.Sprint(show(j.Credentials.ProtectionTag), " ", show(j.Credentials.Cookie), " ", j.Credentials.VNIs))
	}
}

func TestAFIFOIsJunkAndDoesNotBlock(t *testing.T) {
	name := filepath.Join(t.TempDir(), "nodes")
	require.NoError(t, syscall.Mkfifo(name, 0o600))
	_, err := Read(Options{Environ: []string{"PBS_NODEFILE=" + name}})
	requireJunk(t, err, name)
}
