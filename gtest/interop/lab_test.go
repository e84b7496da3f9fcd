//go:build interop

package interop_test

import (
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
