package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
)

const hosts = "../../contrib/ibmock/testdata/hosts/"

// portsOf returns the fields of each port that an info -d --json reports.
func portsOf(t *testing.T, line string) (ports map[string]map[string]json.RawMessage, text string) {
	t.Helper()
	text, _ = start(t, line).succeeds(t)
	var found struct{ Ports []map[string]json.RawMessage }
	require.NoError(t, json.Unmarshal([]byte(text), &found))
	ports = map[string]map[string]json.RawMessage{}
	for _, port := range found.Ports {
		var name string
		require.NoError(t, json.Unmarshal(port["name"], &name))
		ports[name] = port
	}
	return ports, text
}

func TestTheSampleHosts(t *testing.T) {
	data, err := os.ReadFile(hosts + "expected.json")
	require.NoError(t, err)
	var cases []struct {
		Host     string
		Env      map[string]string
		Ports    map[string]map[string]json.RawMessage
		Mentions []string
	}
	require.NoError(t, json.Unmarshal(data, &cases))
	require.NotEmpty(t, cases)
	for _, c := range cases {
		t.Run(c.Host, func(t *testing.T) {
			info := "info --mock "
			for name, value := range c.Env {
				info = name + "=" + value + " " + info
			}
			ports, text := portsOf(t, info+hosts+c.Host+".json -d --json")
			for name, fields := range c.Ports {
				require.Contains(t, ports, name)
				for field, want := range fields {
					requireField(t, field, want, ports[name][field])
				}
				assert.Equal(t, string(ports[name]["usable"]) == "true", string(ports[name]["reason"]) == `""`)
			}
			for _, mention := range c.Mentions {
				assert.Contains(t, text, mention)
			}

			snapshot, _ := start(t, info+hosts+c.Host+".json --snapshot").succeeds(t)
			file := filepath.Join(t.TempDir(), "host.json")
			require.NoError(t, os.WriteFile(file, []byte(snapshot), 0o600))
			replayed, _ := portsOf(t, info+file+" -d --json")
			assert.Equal(t, ports, replayed)
		})
	}
}

func requireField(t *testing.T, field string, want, got json.RawMessage) {
	t.Helper()
	if field != "gid_hash" {
		require.JSONEq(t, string(want), string(got), field)
		return
	}
	var wanted, have []string
	require.NoError(t, json.Unmarshal(want, &wanted))
	require.NoError(t, json.Unmarshal(got, &have))
	require.ElementsMatch(t, wanted, have)
}

func TestInfoShowsKeptAndSkippedGIDs(t *testing.T) {
	text, _ := start(t, "info -d --mock "+hosts+"hidden-foreign-gids.json").succeeds(t)
	assert.Regexp(t, `skipped +2,3 +2001:db8:3::a +its type cannot be read`, text)
	assert.Regexp(t, `kept +10,11 +2001:db8:3::b +RoCE v1, RoCE v2 net1`, text)
	assert.NotContains(t, text, "shm")
}

func TestInfoSaysWhyADeviceFellBack(t *testing.T) {
	for rings, why := range map[string]string{ibmock.RingsUnavailable: "", ibmock.RingsUnknownLayout: "unknown mlx5 layout"} {
		host := ibmock.RoCEHost()
		host.Devices[0].Rings = rings
		data, err := json.Marshal(host)
		require.NoError(t, err)
		file := filepath.Join(t.TempDir(), "host.json")
		require.NoError(t, os.WriteFile(file, data, 0o600))
		text, _ := start(t, "info -d --mock "+file).succeeds(t)
		assert.Regexp(t, `rc_mlx5.*mlx5_0 falls back to the verbs transports: .*`+why, text)
		_, notes := start(t, "perftest -l -t ucp_put_bw -n 10 -w 1 --mock "+file).succeeds(t)
		assert.Contains(t, notes, "rc_verbs")
	}
}

func TestAMockKnowsTheKeysOfOtherTransports(t *testing.T) {
	const others, mock = "UCX_TCP_NETDEVS=lo UCX_SHM_RING_SIZE=64K UCX_CMA_ALLOW_PTRACE=n ", " --mock " + hosts + "roce.json"
	for _, command := range []string{"info -d", "info -c", "doctor", "perftest -l -t ucp_get -n 10 -w 1"} {
		text, notes := start(t, others+command+mock).succeeds(t)
		assert.NotContains(t, text+notes, "unknown key", command)
	}
	assert.Contains(t, start(t, "UCX_TCP_NETDEV=lo doctor"+mock).fails(t, 1), "checks failed")
	_, notes := start(t, "UCX_TCP_NETDEV=lo info -d"+mock).succeeds(t)
	assert.Contains(t, notes, "did you mean UCX_TCP_NETDEVS")
}

func TestTheSLIsInherited(t *testing.T) {
	text, _ := start(t, "UCX_IB_SL=2 info -fc").succeeds(t)
	assert.Contains(t, text, "\nUCX_RC_VERBS_SL=2\n")
	assert.Contains(t, start(t, "UCX_IB_SL=16 info -c").fails(t, 1), "UCX_IB_SL")
}

func TestPerftestOnAMock(t *testing.T) {
	const run = "perftest -l --mock " + hosts + "roce.json -t ucp_put_bw -s 20k -n 100 -w 5 --verify"
	for tls, transport := range map[string]string{"rc_v": "rc_verbs", "ud_v": "ud_verbs", "rc_x": "rc_mlx5", "ud_x": "ud_mlx5"} {
		line, emulated := "UCX_TLS="+tls+" "+run, strings.HasPrefix(tls, "ud")
		if !emulated {
			line += " --zero-copy"
		}
		_, notes := start(t, line).succeeds(t)
		assert.Contains(t, notes, transport)
		assert.Equal(t, emulated, strings.Contains(notes, "emulated"), notes)
	}
	assert.Contains(t, start(t, "UCX_TLS=ud "+run+" --zero-copy").fails(t, 1), "no zero-copy path")
	assert.Contains(t, start(t, "perftest --spawn -t ucp_get --mock x.json").fails(t, 2), "--mock goes with -l")
	assert.Contains(t, start(t, "info -d --mock missing.json").fails(t, 1), "missing.json")
}
