package pathtest_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
)

func addressOf(t *testing.T, n *gtest.Node) *wire.WorkerAddress {
	address, err := wire.ParseCopy(n.Worker.Address(), wire.ParseWorkerAddress)
	require.NoError(t, err)
	return address
}

// entryOf returns the UD interface on one of a worker's adapters.
func entryOf(t *testing.T, address *wire.WorkerAddress, adapter int) *wire.Entry {
	var found []*wire.Entry
	for i := range address.Entries {
		if e := &address.Entries[i]; e.Name == wire.NameChecksum("ud_verbs") {
			found = append(found, e)
		}
	}
	require.Len(t, found, 2)
	if (found[0].Bandwidth < found[1].Bandwidth) != (adapter == 1) {
		return found[1]
	}
	return found[0]
}

// Separate fabrics may give two ports one address. ibmock's are unique, so the peer's address is
// edited: its wide port is on another fabric, and has the numbers of a port on ours.
func TestAnAnswerFromAnotherPortIsPassedOver(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"the peer's other port", "another worker"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, []port{{gbps: 400}}, deadEndFirst(1), deadEndFirst(0))
			const only = "UCX_TLS=rc_verbs,ud_verbs"
			a, b := s.node(0, 0, ucp.Options{}, only), s.node(1, 0, ucp.Options{}, only)
			address := addressOf(t, b)
			twin := entryOf(t, address, 1)
			if name == "another worker" {
				twin = entryOf(t, addressOf(t, s.node(2, 0, ucp.Options{}, only)), 0)
			}
			wide := entryOf(t, address, 0)
			// On InfiniBand the port is in the device address, which RC's entry shares.
			for i, was := 0, string(wide.Device); i < len(address.Entries); i++ {
				if e := &address.Entries[i]; string(e.Device) == was {
					e.Device = twin.Device
				}
			}
			wide.Interface = twin.Interface

			ep, err := a.Worker.Connect(t.Context(), address.Encode())
			require.NoError(t, err)
			narrow := [][2]place{{{0, 0}, {1, 1}}}
			require.Equal(t, narrow, s.message(ep, b))
			require.Equal(t, narrow, s.put(a, ep, b))
		})
	}
}
