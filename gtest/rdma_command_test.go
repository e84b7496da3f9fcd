//go:build rdmalab

package gtest_test

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// ucxgo is the command, which make test-rdma and test-softnic build beside the tests.
var ucxgo = filepath.Dir(os.Args[0]) + "/ucxgo"

type labPort struct {
	Name, Reason string
	Usable       bool
	GIDIndex     int      `json:"gid_index"`
	PKeyIndex    int      `json:"pkey_index"`
	GIDHash      []string `json:"gid_hash"`
	Warnings     []string
}

// ports runs a command that ends in ucxgo's info, and returns rxe0's and rxe1's ports.
func ports(t *testing.T, info string) []labPort {
	var found struct{ Ports []labPort }
	require.NoError(t, json.Unmarshal([]byte(run(t, info+" -d --json")), &found))
	require.Len(t, found.Ports, 2)
	require.True(t, found.Ports[0].Usable, found.Ports[0].Reason)
	return found.Ports
}

// replayed is ports, after checking that a snapshot gives the same on ibmock.
func replayed(t *testing.T, info string) []labPort {
	snapshot := filepath.Join(t.TempDir(), "host.json")
	require.NoError(t, os.WriteFile(snapshot, []byte(run(t, info+" --snapshot")), 0o600))
	found := ports(t, info)
	require.Equal(t, found, ports(t, ucxgo+" info --mock "+snapshot))
	return found
}

// gidIndex waits until rxe0's table has an address.
func gidIndex(t *testing.T, address string) (index int) {
	want := netip.MustParseAddr(address)
	require.Eventually(t, func() bool {
		for index = range 16 {
			text, _ := os.ReadFile(fmt.Sprintf("/sys/class/infiniband/rxe0/ports/1/gids/%d", index))
			if gid, _ := netip.ParseAddr(strings.TrimSpace(string(text))); gid.Unmap() == want {
				return true
			}
		}
		return false
	}, 10*time.Second, 10*time.Millisecond, "no GID for %s", address)
	return index
}

var hostGIDs = []string{"fe80::ff:fe00:1", "::ffff:192.0.2.1", "2001:db8::1"}

func TestLabInfo(t *testing.T) {
	port := replayed(t, ucxgo+" info")[0]
	require.Equal(t, "rxe0:1", port.Name)
	require.Equal(t, gidIndex(t, "192.0.2.1"), port.GIDIndex)
	require.ElementsMatch(t, hostGIDs, port.GIDHash)
	text := run(t, ucxgo+" info -d")
	for _, want := range []string{"rc_verbs", "ud_verbs", "rxe0:1", "rxe1:1"} {
		require.Contains(t, text, want)
	}
}

func TestLabForeignGIDs(t *testing.T) {
	const foreign, types = "::ffff:198.51.100.7", "/sys/class/infiniband/rxe0/ports/1/gid_attrs/types/"
	change(t, "ip netns add pod", "ip netns del pod")
	change(t, "ip link add link lab0 name net1 netns pod type macvlan", "ip -n pod link del net1")
	run(t, "ip -n pod address add 198.51.100.7/24 dev net1", "ip -n pod link set net1 up")
	index := gidIndex(t, "198.51.100.7")

	// Neither of these mounts sysfs anew, so it goes on showing the host's links.
	host, pod, bare := ucxgo+" info", "nsenter --net=/run/netns/pod "+ucxgo+" info", "unshare --net "+ucxgo+" info"
	require.ElementsMatch(t, hostGIDs, ports(t, host)[0].GIDHash)
	inside := replayed(t, pod)[0]
	require.Equal(t, index, inside.GIDIndex)
	require.Contains(t, inside.GIDHash, foreign)
	require.NotContains(t, inside.GIDHash, hostGIDs[1])
	require.Contains(t, ports(t, bare)[0].GIDHash, foreign, "with no address of its own, all valid entries count")

	// An empty slot's type gives EINVAL, as a foreign one's does on drivers that hide it.
	change(t, fmt.Sprint("mount --bind ", types, "1000 ", types, index), fmt.Sprint("umount ", types, index))
	hidden := replayed(t, bare)[0]
	require.NotContains(t, hidden.GIDHash, foreign)
	require.Subset(t, hidden.GIDHash, hostGIDs)
}

func TestLabPerftest(t *testing.T) {
	inLab(t)
	for _, test := range []string{"ucp_put_bw -s 64K", "ucp_get -s 64K --memory heap", "ucp_put_lat", "ucp_fadd"} {
		cmd := exec.Command(ucxgo, strings.Fields("perftest --spawn --verify --zero-copy -f -n 50 -w 5 -t "+test)...)
		cmd.Env = []string{overRC}
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s: %s", test, out)
		require.Contains(t, string(out), "rc_verbs")
		require.NotContains(t, string(out), "emulated")
	}
}
