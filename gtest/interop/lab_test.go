//go:build interop

package interop_test

import (
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucp"
)

// lab puts Go and C on devices of the Soft-RoCE guest.
func lab(t *testing.T, transport, goDevices, cDevices string) network {
	require.True(t, inLab(), "run this with make test-interop")
	n := network{
		goEnv: []string{"UCX_NET_DEVICES=" + goDevices}, cEnv: []string{"UCX_NET_DEVICES=" + cDevices},
		transport: transport, native: transport == "rc_verbs", largest: 70000,
	}
	if !n.native {
		n.goEnv = append(n.goEnv, "UCX_TLS=ud_verbs")
	}
	return n
}

func TestLabUD(t *testing.T) {
	n := lab(t, "ud_verbs", "rxe0:1", "rxe1:1")
	byAddress(t, n, goFirst, ucp.CErrorModeNone, 1)
	byAddress(t, n, cFirst, ucp.CErrorModePeer, 1)
}

func TestLabRC(t *testing.T) {
	n := lab(t, "rc_verbs", "rxe0:1", "rxe1:1")
	byAddress(t, n, goAlone, ucp.CErrorModePeer, 1)
	byAddress(t, n, crossing, ucp.CErrorModeNone, 2)
	n.goEnv = append(n.goEnv, withThreshold)
	byAddress(t, n, cAlone, ucp.CErrorModePeer, 1)
}

// Go has relaxed ordering. Then it has no SRQ either, and C has only IPv6.
func TestLabUnusualHosts(t *testing.T) {
	n := lab(t, "rc_verbs", "rxe0:1", "rxe1:1")
	n.goEnv = append(n.goEnv, "UCX_IB_PCI_RELAXED_ORDERING=y", "UCX_IB_NUM_PATHS=2")
	byAddress(t, n, goFirst, ucp.CErrorModePeer, 1)
	n.goEnv, n.cEnv = append(n.goEnv, "UCX_RC_USE_SRQ=n"), append(n.cEnv, "UCX_IB_GID_INDEX=2")
	byAddress(t, n, goAlone, ucp.CErrorModePeer, 1)
}

// Both sides have both adapters, and tcp on three devices.
func TestLabAllDevices(t *testing.T) {
	n := lab(t, "rc_verbs", "all", "all")
	byAddress(t, n, goFirst, ucp.CErrorModeNone, 1)
	byAddress(t, n, cFirst, ucp.CErrorModePeer, 1)
}

func TestLabHeldBack(t *testing.T) {
	for _, transport := range []string{"rc_verbs", "ud_verbs"} {
		t.Run(transport, func(t *testing.T) { heldBack(t, lab(t, transport, "rxe0:1", "rxe1:1"), 2000, 2*time.Second) })
	}
}

// secondRail adds the adapters near and far, which reach only each other. They are in the subnet
// of rxe0 and rxe1, and both libraries list them after those.
func secondRail(t *testing.T) {
	batch := func(tool, commands string) {
		cmd := exec.Command(tool, "-b", "-")
		cmd.Stdin = strings.NewReader(commands + "\n")
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", out)
	}
	// The rules keep the packets off the loopback link.
	batch("ip", `link add near mtu 4200 up type veth peer far mtu 4200
		link set far up
		address add 192.0.2.5/24 dev near metric 9
		address add 192.0.2.6/24 dev far metric 9
		rule add pref 20 oif near to 192.0.2.2 lookup main
		rule add pref 20 oif near to 192.0.2.6 lookup main
		rule add pref 20 oif far to 192.0.2.1 lookup main
		rule add pref 20 oif far to 192.0.2.5 lookup main
		rule add pref 20 oif lab0 to 192.0.2.6 lookup main
		rule add pref 20 oif lab1 to 192.0.2.5 lookup main`)
	t.Cleanup(func() { batch("ip", "link del near"+strings.Repeat("\nrule del pref 20", 6)) })
	batch("rdma", "link add near type rxe netdev near\nlink add far type rxe netdev far")
}

func TestLabTwoRails(t *testing.T) {
	secondRail(t)
	t.Run("OurFirstPortIsDead", func(t *testing.T) {
		n := lab(t, "rc_verbs", "rxe0:1,near:1,lo", "far:1,lo")
		n.goEnv, n.largest, n.late = append(n.goEnv, endlessTimeout), 8, true
		byAddress(t, n, goAlone, ucp.CErrorModePeer, 1)
	})
	// C would answer from that, whichever port of ours it is told of.
	t.Run("CsFirstPortIsDead", func(t *testing.T) {
		n := lab(t, "tcp", "", "rxe1:1,far:1,lo")
		n.goEnv, n.largest = []string{"UCX_NET_DEVICES=near:1,lo", endlessTimeout}, 8
		byAddress(t, n, goAlone, ucp.CErrorModePeer, 1)
	})
	t.Run("EachPortReachesOne", func(t *testing.T) {
		n := lab(t, "rc_verbs", "near:1,rxe0:1", "rxe1:1,far:1")
		n.goEnv, n.largest = append(n.goEnv, endlessTimeout), 70000
		byAddress(t, n, goAlone, ucp.CErrorModeNone, 1)
	})
}
