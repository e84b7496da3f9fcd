//go:build rdmalab

// The rdma*_test.go files run inside scripts/rdma-lab: see docs/testing.md.

package gtest_test

import (
	"bytes"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucp"
)

const (
	overRC = "UCX_TLS=rc_verbs,ud_verbs"
	overUD = "UCX_TLS=ud_verbs"
	onRxe0 = "UCX_NET_DEVICES=rxe0:1"
	onRxe1 = "UCX_NET_DEVICES=rxe1:1"
)

// inLab keeps tests that change the network and send on it away from real machines.
func inLab(t *testing.T) {
	t.Helper()
	name, err := os.Hostname()
	require.NoError(t, err)
	require.Equal(t, "rdma-lab", name, "run this with make test-rdma")
}

// run runs commands, whose words hold no spaces, and returns what they printed.
func run(t *testing.T, commands ...string) string {
	t.Helper()
	inLab(t)
	var out, stderr bytes.Buffer
	for _, command := range commands {
		words := strings.Fields(command)
		cmd := exec.Command(words[0], words[1:]...)
		cmd.Stdout, cmd.Stderr = &out, &stderr
		require.NoError(t, cmd.Run(), "%s\n%s", command, &stderr)
	}
	return out.String()
}

// change runs a command now, and another that undoes it at the test's end.
func change(t *testing.T, do, undo string) {
	t.Helper()
	run(t, do)
	t.Cleanup(func() { run(t, undo) })
}

func labNode(t *testing.T, emulate bool, env ...string) *gtest.Node {
	inLab(t)
	return gtest.NewNode(t, ucp.Options{AllowEmulation: emulate, Config: gtest.Env(env...)})
}

func TestLabTransport(t *testing.T) {
	inLab(t)
	for _, name := range []string{"rc_verbs", "ud_verbs"} {
		t.Run(name, func(t *testing.T) {
			gtest.Transport(t, func(*testing.T) gtest.Pair {
				return gtest.Pair{
					A:     gtest.Side{Transport: ucp.RDMATransport(nil), Name: name, Device: "rxe0:1"},
					B:     gtest.Side{Transport: ucp.RDMATransport(nil), Name: name, Device: "rxe1:1"},
					Lossy: name == "ud_verbs", Timeout: 9 * time.Second,
				}
			})
		})
	}
}

func TestLabRMA(t *testing.T) {
	for _, c := range []struct {
		name, tls, transport string
		heap, emulate        bool
	}{
		{"RC/Alloc", overRC, "rc_verbs", false, false},
		{"RC/Heap", overRC, "rc_verbs", true, false},
		{"RC/AllocWithEmulation", overRC, "rc_verbs", false, true},
		{"RC/HeapWithEmulation", overRC, "rc_verbs", true, true},
		{"UD", overUD, "ud_verbs", false, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			gtest.RMA(t, func(t *testing.T) gtest.Route {
				return gtest.Route{
					Initiator: labNode(t, c.emulate, c.tls, onRxe0), Target: labNode(t, false, c.tls, onRxe1),
					Transport: c.transport, Heap: c.heap, Emulated: c.tls == overUD,
				}
			})
		})
	}
}
