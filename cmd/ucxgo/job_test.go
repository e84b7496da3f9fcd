package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
)

func TestInfoShowsTheJob(t *testing.T) {
	host := ibmock.RoCEHost()
	host.Devices[0].Limits = ibmock.Limits{MaxQP: 100, MaxCQ: 40}
	description, err := json.Marshal(host)
	require.NoError(t, err)
	file := filepath.Join(t.TempDir(), "host.json")
	require.NoError(t, os.WriteFile(file, description, 0o600))

	line := "LOCAL_RANK=0 LOCAL_WORLD_SIZE=4 RANK=8 SLINGSHOT_VNIS=5,6 UCX_TLS=ud_verbs info --job --mock " + file
	text, _ := start(t, line).succeeds(t)
	require.Regexp(t, `(?s)rank: +8\nsize: +unknown\n.*vnis: +5 6\n.*usable_cpus: +\d`, text)
	require.Contains(t, text, "queue pairs of mlx5_0: limit 100, share 25, used 1\n")

	text, _ = start(t, line+" --json").succeeds(t)
	var facts map[string]json.RawMessage
	require.NoError(t, json.Unmarshal([]byte(text), &facts))
	for name, want := range map[string]string{
		"launcher": `"torchrun"`, "job_id": "null", "rank": "8", "size": "null", "local_rank": "0", "ranks_on_node": "4",
		"cookie": "null", "vnis": "[5,6]",
		"devices": `[{"device": "mlx5_0", "kind": "queue pairs", "limit": 100, "share": 25, "used": 1},
			{"device": "mlx5_0", "kind": "completion queues", "limit": 40, "share": 10, "used": 1}]`,
	} {
		require.JSONEq(t, want, string(facts[name]), name)
	}
	require.Contains(t, start(t, "SLURM_LOCALID=x info --job").fails(t, 1), "SLURM_LOCALID")
	require.Contains(t, start(t, "info --job -d").fails(t, 2), "--job does not go with")
}
