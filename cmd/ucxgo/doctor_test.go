package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
)

const (
	sampleHosts = "../../contrib/ibmock/testdata/hosts/"
	native      = ` +messages, put, get and atomics verified .*; RMA without emulation\n`
	noAtomics   = ` +messages, put and get verified .*; RMA without emulation\n`
	emulated    = ` +messages verified .*; RMA only by emulation\n`
)

// diagnose runs a line, whose output must match want. The exit status must be 1
// if want has a FAIL, and 0 if not.
func diagnose(t *testing.T, line, want string) string {
	t.Helper()
	p := start(t, line)
	if strings.Contains(want, "FAIL") {
		assert.Contains(t, p.fails(t, 1), "of the checks failed")
		assert.NotContains(t, p.stdout.String(), "healthy")
	} else {
		stdout, stderr := p.succeeds(t)
		assert.Contains(t, stdout, "This machine is healthy.")
		assert.NotContains(t, stdout, "FAIL")
		assert.Empty(t, stderr)
	}
	assert.Regexp(t, want, p.stdout.String(), line)
	return p.stdout.String()
}

func TestDoctorOnEverySampleHost(t *testing.T) {
	both := func(port, index string) string {
		return port + ` +active, .* at index ` + index + `,(?s:.*)rc_verbs/` + port + native + `(?s:.*)ud_verbs/` + port + emulated
	}
	verdicts := map[string]string{
		"blocked-sls":          both("mlx5_0:1", "0"),
		"broadcom":             both("bnxt_re0:1", "1"),
		"dead-entry":           both("mlx5_0:1", "5"),
		"efa":                  `note +efa_0:1 +ucxgo cannot send on EFA.*; use tcp\nFAIL +transports +none is usable`,
		"empty-table":          `FAIL +mlx5_0:1 +GID table: .*\n +fix: give .* an IP address\n$`,
		"hidden-foreign-gids":  both("mlx5_0:1", "11"),
		"holes":                both("mlx5_0:1", "7"),
		"ipv6-only":            both("mlx5_0:1", "3"),
		"no-srq":               `rc_verbs/irdma0:1 +messages, put and get verified .*; RMA without emulation`,
		"no-type-files":        both("mlx4_0:1", "1"),
		"omni-path":            both("hfi1_0:1", "0"),
		"one-device-denied":    `FAIL +mlx5_0 +device node: .*\n +fix: .*/dev/infiniband.*\nok +` + both("mlx5_1:1", "3"),
		"roce":                 `rc_mlx5/mlx5_0:1` + native + `.*\nok +ud_mlx5/mlx5_0:1` + emulated,
		"roce-v1-vlan":         both("mlx4_0:1", "1"),
		"routed-subnet":        both("mlx5_0:1", "0"),
		"unspecified-link":     `pkey index 0\nnote +cloud_0:1 +no rc_verbs.*\nok +ud_verbs/cloud_0:1` + emulated,
		"visible-foreign-gids": both("rxe0:1", "4"),
	}
	files, err := filepath.Glob(sampleHosts + "*.json")
	require.NoError(t, err)
	require.Len(t, files, len(verdicts)+1, "each but expected.json needs a verdict")
	for host, want := range verdicts {
		t.Run(host, func(t *testing.T) {
			t.Parallel()
			diagnose(t, "doctor --mock "+sampleHosts+host+".json", want)
		})
	}
}

func TestDoctorOnSettings(t *testing.T) {
	for _, c := range []struct{ env, host, want string }{
		{"UCX_IB_GID_INDEX=2", "hidden-foreign-gids", `FAIL .* GID table: .*\n +fix: .*UCX_IB_GID_INDEX=11`},
		{"UCX_IB_SL=2", "roce-v1-vlan", `ok +settings.*\nFAIL .* service level: .*\n +fix: set UCX_IB_GID_INDEX=2`},
		{"UCX_IB_SL=2 UCX_IB_GID_INDEX=2", "roce-v1-vlan", `at index 2,`},
		{"UCX_IB_SL=9 UCX_PEER_TIMEOUT=50ms", "blocked-sls", `FAIL +rc_verbs.* transfer: .*SL 9.*\n +fix: .*UCX_IB_SL`},
		{"UCX_IB_AR_ENABLE=y", "blocked-sls", `FAIL .* service level: .*\n +fix: set UCX_IB_AR_ENABLE`},
		{"UCX_IB_PKEY=0x9", "blocked-sls", `FAIL .* partition: .*0x8005.*\n +fix: set UCX_IB_PKEY`},
		{"UCX_NET_DEVICES=mlx5_1", "one-device-denied", `note +mlx5_0:1 +left out`},
		{"UCX_TLS=tcp", "roce", `note +mlx5_0 +left out`},
		{"UCX_TLS=ud_v,cuda_copy", "roce", `^note +settings .*cuda_copy.*lacks`},
		{"UCX_TLS=ud_v UCX_RC_RETRY_COUNT=9", "roce", `^FAIL +settings .*using 7`},
		{"UCX_NET_DEVICES=mlx5_9", "roce", `FAIL +settings .*mlx5_9(?s:.*)FAIL +transports +none is usable`},
		{"UCX_TSL=rc UCX_WARN_UNUSED_ENV_VARS=n", "roce", `FAIL +settings .*did you mean UCX_TLS`},
		{"UCX_TLS=rc,shmem", "roce", `FAIL +settings .*shmem`},
		{`UCX_TLS=\rc_verbs`, "roce", `FAIL +rc_verbs.*wireup`},
		{"UCX_IB_SL=16", "roce", `^FAIL +settings .*UCX_IB_SL.*\n +fix: .*\n$`},
		{"UCX_ATOMIC_MODE=device", "unspecified-link", `FAIL +settings .*has no effect`},
		{"UCX_MEMTYPE_CACHE=n", "holes", `note +settings .*UCX_MEMTYPE_CACHE`},
		{"UCX_NUM_PPN=131072", "roce", `FAIL +mlx5_0:1 +share: .*share 1,.*\n +fix: start fewer.*\nFAIL +rc_.*\n +fix: start fewer`},
		{"LOCAL_RANK=x", "roce", `^FAIL +job .*LOCAL_RANK="x".*\n +fix: .*\nok +settings`},
		{"UCX_PROTO_EMULATION_ENABLE=y", "unspecified-link", `ok +settings`},
	} {
		t.Run(c.env, func(t *testing.T) {
			t.Parallel()
			diagnose(t, c.env+" doctor --mock "+sampleHosts+c.host+".json", c.want)
		})
	}
}

func TestDoctorOnOtherHosts(t *testing.T) {
	for want, change := range map[string]func(*ibmock.Description){
		`ok +RDMA +this machine has no RDMA device`:  func(d *ibmock.Description) { d.Devices = []ibmock.Device{} },
		`FAIL .* port state: .*\n +fix: .*cable`:     func(d *ibmock.Description) { d.Devices[0].Ports[0].State = "down" },
		`FAIL .* port state: .*\n +fix: .*manager`:   func(d *ibmock.Description) { d.Devices[0].Ports[0].State = "init" },
		`FAIL .* partition: .*in no partition`:       func(d *ibmock.Description) { d.Devices[0].Ports[0].PKeys = []ibmock.Hex{0} },
		`FAIL .* locked memory: .*\n +fix: .*ulimit`: func(d *ibmock.Description) { d.LockedMemory = 8 << 20 },
		`FAIL .* locked memory: `:                    func(d *ibmock.Description) { d.LockedMemory = 4 << 10 },
		`note .* no rc_mlx5: .*falls back`:           func(d *ibmock.Description) { d.Devices[0].Rings = ibmock.RingsUnavailable },

		`ok +settings(?s:.*)note .* no rc_mlx5: .*self-check(?s:.*)rc_verbs/mlx5_0:1` + native: func(d *ibmock.Description) {
			d.Devices[0].Rings = ibmock.RingsAtomicOrder
		},
	} {
		host := ibmock.InfiniBandHost()
		change(&host)
		text, err := json.Marshal(host)
		require.NoError(t, err)
		file := filepath.Join(t.TempDir(), "host.json")
		require.NoError(t, os.WriteFile(file, text, 0o600))
		diagnose(t, "doctor --mock "+file, want)
	}
}

func TestDoctorOnThisMachine(t *testing.T) {
	out := diagnose(t, "UCX_NET_DEVICES=lo UCX_CMA_ALLOW_PTRACE=y doctor",
		`self/memory`+native+`ok +shm/memory`+noAtomics+`ok +cma/memory`+noAtomics+`ok +tcp/lo`+emulated)
	assert.Equal(t, 3, strings.Count(out, "between two processes"))
	assert.Contains(t, start(t, "UCX_NET_DEVICES=lo doctor --timeout 1ns").fails(t, 1), "within --timeout")
	assert.Contains(t, start(t, "doctor --timeout 0").fails(t, 2), "must be positive")
}

// The kernel keeps a user out of a process whose program that user cannot read.
func TestDoctorFindsCMADenied(t *testing.T) {
	program, err := os.ReadFile(binary)
	require.NoError(t, err)
	dir := t.TempDir()
	require.NoError(t, os.Chmod(dir, 0o755))
	require.NoError(t, os.Chmod(filepath.Dir(dir), 0o755))
	cmd := exec.CommandContext(t.Context(), filepath.Join(dir, "ucxgo"), "doctor")
	require.NoError(t, os.WriteFile(cmd.Path, program, 0o111))
	cmd.Env = []string{"UCX_TLS=shm,cma", "GORACE=atexit_sleep_ms=0"}
	if os.Geteuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	}
	out, err := cmd.CombinedOutput()
	require.Equal(t, 1, cmd.ProcessState.ExitCode(), "%v: %s", err, out)
	assert.Regexp(t, `ok +shm/memory`+noAtomics+`FAIL +cma/memory +cma permission: .*\n +fix: set UCX_CMA_ALLOW_PTRACE=y`, string(out))
	t.Logf("%s", out)
}
