//go:build interop

package interop_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucp"
)

// The ports that make test-interop gives softnic.
const infiniBand, roce = "mlx5_0:1", "mlx5_0:2"

// quickStart spares C most of the time that it takes to start, and is not on the data path.
const quickStart = "UCX_MEM_MMAP_HOOK_MODE=reloc"

func onSoftnic() bool { return os.Getenv("SOFTNIC_STATE") != "" }

// softnic has both sides on default settings, with two exceptions for C. softnic's firmware makes
// no queues for DEVX. And C keeps to one port, since it gives all ports of a PCI function one address.
func softnic(t *testing.T, transport, cPort string) network {
	require.True(t, onSoftnic(), "run this with make test-interop")
	n := network{transport: transport, native: strings.HasPrefix(transport, "rc_"), largest: 300000}
	n.cEnv = []string{"UCX_IB_MLX5_DEVX=n", "UCX_NET_DEVICES=lo," + cPort, quickStart}
	for _, name := range []string{"LD_PRELOAD", "SOFTNIC_STATE", "SOFTNIC_LINKS"} {
		n.cEnv = append(n.cEnv, name+"="+os.Getenv(name))
	}
	return n
}

func (n network) withGo(env ...string) network {
	n.goEnv = append(n.goEnv[:len(n.goEnv):len(n.goEnv)], env...)
	return n
}

func (n network) withC(env ...string) network {
	n.cEnv = append(n.cEnv[:len(n.cEnv):len(n.cEnv)], env...)
	return n
}

func TestSoftnicRC(t *testing.T) {
	n := softnic(t, "rc_mlx5", infiniBand)
	byAddress(t, n, goAlone, ucp.CErrorModePeer, 1)
	byAddress(t, n, goFirst, ucp.CErrorModeNone, 1)
	byAddress(t, n, crossing, ucp.CErrorModePeer, 2)
	byAddress(t, softnic(t, "rc_mlx5", roce), cFirst, ucp.CErrorModeNone, 1)
	n.largest = 3 << 20
	byAddress(t, n.withGo("UCX_TLS=rc_mlx5,tcp"), cAlone, ucp.CErrorModePeer, 1)
}

func TestSoftnicUD(t *testing.T) {
	byAddress(t, softnic(t, "ud_mlx5", infiniBand).withGo("UCX_TLS=ud"), goFirst, ucp.CErrorModeNone, 1)
	byAddress(t, softnic(t, "ud_mlx5", roce).withGo("UCX_TLS=ud"), cFirst, ucp.CErrorModePeer, 1)
}

func TestSoftnicOneSideHasOnlyVerbs(t *testing.T) {
	n := softnic(t, "rc_verbs", infiniBand)
	byAddress(t, n.withC("UCX_TLS=rc_v"), goFirst, ucp.CErrorModePeer, 1)
	byAddress(t, n.withGo("UCX_TLS=rc_v"), cFirst, ucp.CErrorModeNone, 1)
}

// Each side needs many grants of credit.
func TestSoftnicCredits(t *testing.T) {
	n := softnic(t, "rc_mlx5", roce).withGo("UCX_RC_FC_WND_SIZE=8")
	heldBack(t, n, 2000, 200*time.Millisecond)
	byAddress(t, n, goAlone, ucp.CErrorModeNone, 1)
}
