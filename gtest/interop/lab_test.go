//go:build interop

package interop_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucp"
)

// lab puts Go and C on devices of the Soft-RoCE guest, whose links then carry no tcp.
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
	byAddress(t, n, goFirst, ucp.CErrorModeNone, 2)
	byAddress(t, n, cFirst, ucp.CErrorModePeer, 1)
}

func TestLabRC(t *testing.T) {
	n := lab(t, "rc_verbs", "rxe0:1", "rxe1:1")
	byAddress(t, n, goAlone, ucp.CErrorModePeer, 1)
	byAddress(t, n, crossing, ucp.CErrorModeNone, 2)
	byAddress(t, n, cAlone, ucp.CErrorModePeer, 1)
}

func TestLabTwoDevices(t *testing.T) {
	n := lab(t, "rc_verbs", "rxe0:1,rxe1:1", "rxe0:1,rxe1:1")
	byAddress(t, n, goAlone, ucp.CErrorModeNone, 1)
	byAddress(t, n, cFirst, ucp.CErrorModeNone, 1)
}
