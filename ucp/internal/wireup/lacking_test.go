package wireup

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
)

func TestAPlanNamesWhatOnlyACPeerHas(t *testing.T) {
	explain := func(offered ...string) error {
		peer := new(wire.WorkerAddress)
		for _, name := range offered {
			peer.Entries = append(peer.Entries, wire.Entry{Name: wire.NameChecksum(name)})
		}
		return newPlan(nil, peer, noHistory).Absent.Explain(ucs.ErrUnreachable, "")
	}
	require.Regexp(t, `^peer unreachable: dc_mlx5, posix: .* lacks .*\n  fix: add rc or tcp to the peer's UCX_TLS$`, explain("posix", "dc_mlx5"))
	require.Equal(t, ucs.ErrUnreachable, explain("posix", "dc_mlx5", "tcp"), "with tcp there, the fault is elsewhere")
}
