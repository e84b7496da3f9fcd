//go:build rdmalab

// The rdma*_test.go files run inside scripts/rdma-lab, and TestHardware on any adapter: see docs/testing.md.

package gtest_test

import (
	"bytes"
	"os"
	"os/exec"
	"slices"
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

// link is two ports that reach each other, such as "rxe0:1", with the kind of
// transports to run between them, "verbs" or "mlx5", and further variables.
type link struct {
	from, to, kind string
	env            []string
}

var labLink = link{from: "rxe0:1", to: "rxe1:1", kind: "verbs"}

func TestLabTransport(t *testing.T) {
	inLab(t)
	labLink.checkTransports(t)
}

func TestLabRMA(t *testing.T) {
	inLab(t)
	labLink.checkRMA(t)
}

// TestHardware changes nothing on its machine, and sends only between the ports that it is given.
func TestHardware(t *testing.T) {
	ports, kinds := strings.Fields(os.Getenv("GTEST_DEVICES")), strings.Fields(os.Getenv("GTEST_KINDS"))
	require.Len(t, ports, 2, `name two ports that reach each other: make test-hardware DEVICES="mlx5_0:1 mlx5_1:1"`)
	require.NotEmpty(t, kinds, "KINDS is verbs, mlx5 or both")
	for _, kind := range kinds {
		l := link{ports[0], ports[1], kind, os.Environ()}
		t.Run(kind+"/Transport", l.checkTransports)
		t.Run(kind+"/RMA", l.checkRMA)
	}
}

func (l link) checkTransports(t *testing.T) {
	for _, name := range []string{"rc_" + l.kind, "ud_" + l.kind} {
		t.Run(name, func(t *testing.T) {
			gtest.Transport(t, func(*testing.T) gtest.Pair {
				side := func(port string) gtest.Side {
					return gtest.Side{Transport: ucp.RDMATransport(nil), Name: name, Device: port, Config: gtest.Env(l.env...)}
				}
				return gtest.Pair{A: side(l.from), B: side(l.to), Lossy: name == "ud_"+l.kind, Timeout: 9 * time.Second}
			})
		})
	}
}

func (l link) checkRMA(t *testing.T) {
	rc, ud := "rc_"+l.kind, "ud_"+l.kind
	for _, c := range []struct {
		name, tls, transport string
		heap, emulate        bool
	}{
		{"RC/Alloc", rc + "," + ud, rc, false, false},
		{"RC/Heap", rc + "," + ud, rc, true, false},
		{"RC/AllocWithEmulation", rc + "," + ud, rc, false, true},
		{"RC/HeapWithEmulation", rc + "," + ud, rc, true, true},
		{"UD", ud, ud, false, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			gtest.RMA(t, func(t *testing.T) gtest.Route {
				node := func(port string, emulate bool) *gtest.Node {
					env := slices.Concat(l.env, []string{"UCX_TLS=" + c.tls, "UCX_NET_DEVICES=" + port})
					return gtest.NewNode(t, ucp.Options{AllowEmulation: emulate, Config: gtest.Env(env...)})
				}
				return gtest.Route{
					Initiator: node(l.from, c.emulate), Target: node(l.to, false),
					Transport: c.transport, Heap: c.heap, Emulated: c.transport == ud,
				}
			})
		})
	}
}
